#include "driver/tools.h"

#include "driver/argument_order.h"
#include "driver/c_errors.h"
#include "driver/files.h"

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void add_words(Arena *arena, Words *command, const char *text) {
  char *rest = NULL;
  for (char *word = strtok_r(arena_format(arena, "%s", text), " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
    PUSH(arena, *command, word);
}

// The text is a program's path, or words such as "ccache gcc".
static Words parse_tool(Arena *arena, const char *text) {
  Words command = {0};
  if (strchr(text, '/') && access(text, X_OK) == 0)
    PUSH(arena, command, text);
  else
    add_words(arena, &command, text);
  return command;
}

static Words find_tool(Arena *arena, const char *variable, const char *fallback) {
  const char *value = getenv(variable);
  Words command = parse_tool(arena, value ? value : "");
  return command.count ? command : parse_tool(arena, fallback);
}

static Words find_linker(Arena *arena, const Target *platform) {
  return platform == this_machine() ? find_tool(arena, "CC", "cc")
                                    : find_tool(arena, "TARGET_CC", platform->c_compiler);
}

// True if the tool succeeds.
static bool attempt(FILE *out, FILE *errors, Arena *arena, Words command, const char *purpose) {
  PUSH(arena, command, NULL);
  const char *tool = command.items[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
  pid_t child = 0;
  int status = 0, error = posix_spawnp(&child, tool, &actions, NULL, (char *const *)command.items, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    fatal("cannot run %s to %s: %s", tool, purpose, strerror(error));
  return waitpid(child, &status, 0) == child && status == 0;
}

static void run_into(FILE *out, Arena *arena, Words command, const char *purpose) {
  if (!attempt(out, stderr, arena, command, purpose))
    fatal("%s could not %s", command.items[0], purpose);
}

static void run(Arena *arena, Words command, const char *purpose) { run_into(stdout, arena, command, purpose); }

static void add_output(Arena *arena, Words *command, const char *path) {
  PUSH(arena, *command, "-o");
  PUSH(arena, *command, path);
}

// A C compiler takes these first characters for a flag, a file of flags and the system root.
static const char *plain_path(Arena *arena, const char *path) {
  return strspn(path, "-@=") ? path_in(arena, ".", path) : path;
}

static const char *find_own_prefix(Arena *arena) {
  char program[PATH_MAX];
  if (!realpath("/proc/self/exe", program))
    fatal("cannot find where nncc is installed: /proc/self/exe: %s", strerror(errno));
  return folder_of(arena, folder_of(arena, program));
}

static const char *find_own_headers(Arena *arena) {
  const char *folder = path_in(arena, find_own_prefix(arena), "include");
  if (access(path_in(arena, folder, "nncc/model.h"), R_OK) != 0)
    fatal("cannot read %s/nncc/model.h, which is installed with nncc: %s", folder, strerror(errno));
  return folder;
}

static void add_search_flags(Arena *arena, Words *command, const Options *options) {
  FOR_EACH (define, options->defines)
    PUSH(arena, *command, arena_format(arena, "-D%s", define));
  FOR_EACH (folder, options->folders)
    PUSH(arena, *command, arena_format(arena, "-I%s", plain_path(arena, folder)));
  PUSH(arena, *command, arena_format(arena, "-I%s", find_own_headers(arena)));
}

// -O1 lets nn_constant learn the size of the object behind a pointer.
#define MODEL_FLAGS "-fPIC -O1 "

// Older compilers only warn of these, and the model then crashes, or fails to load, far from the mistake.
#define STRICT_FLAGS                                                                                                   \
  "-Werror=implicit-function-declaration -Werror=implicit-int -Werror=int-conversion "                                 \
  "-Werror=incompatible-pointer-types -Werror=return-type "

static Words command_for(Arena *arena, const Options *options, const char *flags, const char *source,
                         const char *output) {
  Words command = find_tool(arena, "CC", "cc");
  add_words(arena, &command, flags);
  add_search_flags(arena, &command, options);
  PUSH(arena, command, plain_path(arena, source));
  add_output(arena, &command, output);
  return command;
}

static const char *read_text(Arena *arena, const char *path) {
  FILE *file = fopen(path, "re");
  struct stat status;
  if (!file || fstat(fileno(file), &status) != 0)
    fatal("cannot read %s: %s", path, strerror(errno));
  char *text = arena_allocate(arena, (size_t)status.st_size + 1);
  if (fread(text, 1, (size_t)status.st_size, file) != (size_t)status.st_size)
    fatal("cannot read all of %s", path);
  fclose(file);
  return text;
}

// True if the tool succeeds. Its messages go through a file beside `prepared`.
static bool attempt_quietly(Arena *arena, Words command, const char *purpose, const char *prepared,
                            const char **messages) {
  const char *path = arena_format(arena, "%s.txt", prepared);
  FILE *file = create_file(path);
  bool succeeds = attempt(stdout, file, arena, command, purpose);
  close_file(file, path);
  *messages = read_text(arena, path);
  return succeeds;
}

// Ends the process, unless it finds nothing to say.
static void explain_failure(Arena *arena, const Options *options, const char *source, const char *prepared,
                            const char *purpose) {
  const char *messages = NULL;
  setenv("LC_ALL", "C", true);
  if (!attempt_quietly(arena, command_for(arena, options, "-fPIC -E -w", source, prepared), purpose, prepared,
                       &messages)) {
    explain_macro_error(arena, messages, read_text(arena, path_in(arena, find_own_headers(arena), "nncc/model.h")));
    return;
  }
  const char *text = read_text(arena, prepared);
  FILE *file = create_file(prepared);
  Spread spread = write_spread(arena, text, file);
  close_file(file, prepared);
  Words command = command_for(arena, options, STRICT_FLAGS "-S", prepared, arena_format(arena, "%s.s", prepared));
  attempt_quietly(arena, command, purpose, prepared, &messages);
  explain_c_error(arena, messages, &spread);
}

// The messages come from the source as it was written. What then runs has its arguments in order.
static void prepare_source(const Options *options, const char *source, const char *prepared) {
  Arena *arena = arena_create();
  const char *purpose = arena_format(arena, "compile %s", source), *messages = NULL;
  Words check = command_for(arena, options, STRICT_FLAGS "-S -fPIC", source, prepared);
  bool is_valid = attempt_quietly(arena, check, purpose, prepared, &messages);
  if (!is_valid && concerns_language(arena, messages))
    explain_failure(arena, options, source, prepared, purpose);
  fputs(messages, stderr);
  if (!is_valid)
    fatal("%s could not %s", check.items[0], purpose);
  run(arena, command_for(arena, options, MODEL_FLAGS "-E -w", source, prepared), purpose);
  const char *text = read_text(arena, prepared);
  FILE *file = create_file(prepared);
  order_arguments(arena, text, file);
  close_file(file, prepared);
  arena_destroy(arena);
}

void compile_model(Arena *arena, const Options *options, const char *library) {
  Words command = find_tool(arena, "CC", "cc");
  // -Bsymbolic: a model's own `step` or `random` must not resolve to the C library's.
  add_words(arena, &command, MODEL_FLAGS "-w -shared -Wl,-Bsymbolic");
  for (int s = 0; s < options->sources.count; s++) {
    const char *prepared = arena_format(arena, "%s.%d.i", library, s);
    prepare_source(options, options->sources.items[s], prepared);
    PUSH(arena, command, prepared);
  }
  PUSH(arena, command, "-lm");
  add_output(arena, &command, library);
  run(arena, command, arena_format(arena, "compile %s", options->sources.items[0]));
}

// C compilers escape a path's spaces but not its colons. The rule's own colon is the first one before white space.
static void escape_colons(FILE *rules, FILE *file) {
  bool is_target = true;
  for (int previous = 0, byte = getc(rules), next; byte != EOF; previous = byte, byte = next) {
    next = getc(rules);
    if (byte == ':' && is_target && (next == ' ' || next == '\n'))
      is_target = false;
    else if (byte == ':' && previous != '\\')
      putc('\\', file);
    is_target |= byte == '\n' && previous != '\\';
    putc(byte, file);
  }
}

// A run of its own: with -MD and several sources, each one's rule would overwrite the last.
void write_depfile(Arena *arena, const Options *options) {
  Words command = find_tool(arena, "CC", "cc");
  add_words(arena, &command, "-fPIC -w -M -MP -MQ"); // -MP: a header that has gone is no error to Make
  PUSH(arena, command, options->output);
  add_search_flags(arena, &command, options);
  FOR_EACH (source, options->sources)
    PUSH(arena, command, plain_path(arena, source));
  FILE *file = create_file(options->depfile), *rules = tmpfile();
  if (!rules)
    fatal("cannot write a temporary file for %s: %s", options->depfile, strerror(errno));
  run_into(rules, arena, command, arena_format(arena, "write %s", options->depfile));
  if (fseek(rules, 0, SEEK_SET) != 0)
    fatal("cannot read the rules for %s: %s", options->depfile, strerror(errno));
  escape_colons(rules, file);
  fclose(rules);
  close_file(file, options->depfile);
}

static const char *with_advice(Arena *arena, const Target *platform, const char *purpose) {
  if (platform == this_machine())
    return purpose;
  return arena_format(arena, "%s for %s ($TARGET_CC and $TARGET_AR name its tools)", purpose, platform->triple);
}

static Words begin_link(Arena *arena, const Target *platform, PathList objects) {
  Words command = find_linker(arena, platform);
  FOR_EACH (object, objects)
    PUSH(arena, command, object);
  return command;
}

static void finish_link(Arena *arena, Words command, Libraries needed, const char *output, const char *purpose) {
  FOR_EACH (other, needed) {
    PUSH(arena, command, arena_format(arena, "-l%s", other->link_name));
    purpose =
        arena_format(arena, "%s with %s; install it (Debian: %s), name its folder in LIBRARY_PATH, or use -gemm native",
                     purpose, other->name, other->package);
  }
  add_output(arena, &command, output);
  run(arena, command, purpose);
}

void link_shared_library(Arena *arena, const Target *platform, PathList objects, Libraries needed,
                         const char *library) {
  Words command = begin_link(arena, platform, objects);
  add_words(arena, &command, platform->system->shared_flags);
  finish_link(arena, command, needed, library, with_advice(arena, platform, "link the artifact"));
}

// The server finds the program by the entry that a shared library would export.
void link_server(Arena *arena, const Target *platform, PathList objects, Libraries needed, const char *folder,
                 const char *program) {
  Words command = begin_link(arena, platform, objects);
  folder = folder ? folder : arena_format(arena, "%s/lib/%s", find_own_prefix(arena), platform->triple);
  PUSH(arena, command, arena_format(arena, "-L%s", folder));
  add_words(arena, &command, platform->board_flags ? platform->board_flags : "");
  add_words(arena, &command, "-l:libnncc_server.a -l:libnncc_runtime.a");
  add_words(arena, &command, platform->system->program_flags);
  const char *purpose = arena_format(arena, "link a program with the runtime in %s", folder);
  finish_link(arena, command, needed, program, with_advice(arena, platform, purpose));
}

Words emulator_command(Arena *arena, const char *emulator, const char *program) {
  Words command = parse_tool(arena, emulator);
  PUSH(arena, command, program);
  return command;
}

bool can_link(Arena *arena, const Library *library, const char *folder) {
  Words command = find_tool(arena, "CC", "cc");
  add_words(arena, &command, arena_format(arena, "-shared -nostartfiles -l%s", library->link_name));
  add_output(arena, &command, path_in(arena, folder, "empty.so"));
  FILE *messages = create_file(path_in(arena, folder, "messages.txt"));
  bool can = attempt(messages, messages, arena, command, arena_format(arena, "look for %s", library->name));
  fclose(messages);
  return can;
}

void create_archive(Arena *arena, const Target *platform, const char *object, const char *archive) {
  Words command =
      platform == this_machine() ? find_tool(arena, "AR", "ar") : find_tool(arena, "TARGET_AR", platform->archiver);
  PUSH(arena, command, "rcsD"); // D: no dates or owners, so the same model gives the same bytes
  PUSH(arena, command, archive);
  PUSH(arena, command, object);
  run(arena, command, with_advice(arena, platform, "archive the artifact"));
}
