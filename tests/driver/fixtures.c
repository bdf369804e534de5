#include "fixtures.h"

#include <dirent.h>
#include <dlfcn.h>
#include <nncc/runtime.h>
#include <stdlib.h>
#include <unistd.h>

void write_model(const char *path, const char *text) {
  write_file(path, arena_format(test_arena(), "#include <nncc/model.h>\n%s\n", text));
}

float factor_of(const char *artifact, const char *prefix) {
  const char *path = arena_format(test_arena(), "./%s", artifact);
  nncc_model *model = NULL;
  ck_assert_msg(nncc_open(path, NULL, &model) == NNCC_OK, "%s", nncc_error());
  void *library = dlopen(path, RTLD_NOW);
  ck_assert_ptr_nonnull(library);
  nncc_status (*run)(nncc_model *, const float *, float *) =
      dlsym(library, arena_format(test_arena(), "%s_run", prefix));
  ck_assert_msg(run, "%s lacks %s_run", artifact, prefix);
  float x = 1, y = 0;
  ck_assert_int_eq(run(model, &x, &y), NNCC_OK);
  nncc_close(model);
  dlclose(library);
  return y;
}

void hide_openblas(void) {
  write_file("cc.sh", "for word; do shift; [ \"$word\" = -lopenblas ] && word=-labsent; set -- \"$@\" \"$word\"; done\n"
                      "exec cc \"$@\"\n");
  setenv("CC", "sh cc.sh", true);
}

bool exists(const char *path) { return access(path, F_OK) == 0; }

const char *listing(const char *folder) {
  struct dirent **entries = NULL;
  int count = scandir(folder, &entries, NULL, alphasort);
  ck_assert_int_ge(count, 0);
  const char *text = "";
  for (int i = 0; i < count; i++) {
    if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
      text = arena_format(test_arena(), "%s%s ", text, entries[i]->d_name);
    free(entries[i]);
  }
  free(entries);
  return text;
}

void expect_failure(Outcome outcome, const char *part) {
  ck_assert_msg(outcome.status == 1, "exit status %d:\n%.3000s", outcome.status, outcome.err);
  expect_contains(outcome.err, part);
  expect_lacks(outcome.err, "Sanitizer");
}

void expect_lacks(const char *text, const char *part) {
  ck_assert_msg(!strstr(text, part), "did not expect \"%s\" in:\n%.3000s", part, text);
}
