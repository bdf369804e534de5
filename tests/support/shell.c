#include "support/shell.h"

#include "support/diagnostic.h"

#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *root;

Arena *test_arena(void) {
  static Arena *arena;
  if (!arena)
    arena = arena_create();
  return arena;
}

static const char *create_folder_in(const char *parent) {
  char *path = arena_format(test_arena(), "%s/nncc-test-XXXXXX", parent);
  if (!mkdtemp(path))
    fatal("cannot create a folder in %s", parent);
  return path;
}

void create_test_root(void) {
  const char *temporary = getenv("TMPDIR");
  root = create_folder_in(temporary ? temporary : "/tmp");
}

void enter_test_folder(void) { ck_assert_int_eq(chdir(create_folder_in(root)), 0); }

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

void remove_test_root(void) { nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS); }

void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  ck_assert_msg(file, "cannot write %s", path);
  fputs(text, file);
  ck_assert_int_eq(fclose(file), 0);
}

const char *read_file(const char *path) {
  FILE *file = fopen(path, "r");
  ck_assert_msg(file, "cannot read %s", path);
  fseek(file, 0, SEEK_END);
  size_t bytes = (size_t)ftell(file);
  fseek(file, 0, SEEK_SET);
  char *text = arena_allocate(test_arena(), bytes + 1);
  ck_assert_uint_eq(fread(text, 1, bytes, file), bytes);
  fclose(file);
  return text;
}

// A file, since each test has a process of its own.
static const char *skips_path(void) { return arena_format(test_arena(), "%s/skipped", root); }

void skip_for_want_of(const char *what) {
  FILE *file = fopen(skips_path(), "a");
  ck_assert_ptr_nonnull(file);
  fprintf(file, "SKIPPED: %s, for want of %s\n", tcase_name(), what);
  ck_assert_int_eq(fclose(file), 0);
}

bool report_skips(void) {
  FILE *file = fopen(skips_path(), "r");
  if (!file)
    return false;
  for (int c; (c = fgetc(file)) != EOF;)
    putchar(c);
  fclose(file);
  return true;
}

Outcome run_command(const char *const *words) {
  const char *out = arena_format(test_arena(), "%s/%d.out", root, getpid());
  const char *err = arena_format(test_arena(), "%s/%d.err", root, getpid());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  int error = posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ);
  posix_spawn_file_actions_destroy(&actions);
  ck_assert_msg(error == 0, "cannot run %s: %s", words[0], strerror(error));
  int status = 0;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  return (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(out), read_file(err)};
}

const char *succeeded(Outcome outcome) {
  ck_assert_msg(outcome.status == 0, "exit status %d:\n%.1500s\n%.1500s", outcome.status, outcome.err, outcome.out);
  return outcome.out;
}

void expect_contains(const char *text, const char *part) {
  ck_assert_msg(strstr(text, part), "expected \"%s\" in:\n%.3000s", part, text);
}

const char *read_declarations(const char *path) {
  const char *start = strstr(read_file(path), "// Buffers are"), *end = start ? strstr(start, "// Variables") : NULL;
  ck_assert_ptr_nonnull(end);
  return arena_format(test_arena(), "%.*s", (int)(end - start), start);
}
