// The runtime's sources under ThreadSanitizer, which cannot be mixed with the sanitizers of the build.
#include "common.h"

#include <glob.h>
#include <stdio.h>

// Some kernels spread a process over more addresses than ThreadSanitizer expects, unless that is turned off.
static Outcome run_sanitized(const char *program) {
  return RUN("setarch", "-R", "true").status == 0 ? RUN("setarch", "-R", program) : RUN(program);
}

static bool can_sanitize(void) {
  write_file("empty.c", "int main(void) { return 0; }\n");
  return RUN("cc", "-fsanitize=thread", "empty.c", "-o", "empty").status == 0 && run_sanitized("./empty").status == 0;
}

static void build_application(void) {
  static const char *const start[] = {"cc",
                                      "-fsanitize=thread",
                                      "-g1",
                                      "-D_GNU_SOURCE",
                                      "-I" SOURCE_DIR "/include",
                                      "-I" SOURCE_DIR "/runtime",
                                      "-I" SOURCE_DIR "/runtime/platform/linux",
                                      "-I" SOURCE_DIR "/runtime/platform/x86",
                                      FIXTURES "races.c"};
  LIST(const char *) words = {0};
  for (int w = 0; w < COUNT_OF(start); w++)
    PUSH(test_arena(), words, start[w]);
  glob_t sources;
  ck_assert_int_eq(glob(SOURCE_DIR "/runtime/{.,core,fit,ranks,cpu,cuda,cuda/fit,checkpoint,common,platform,platform/"
                                   "linux,platform/posix,platform/x86}/*.c",
                        GLOB_BRACE, NULL, &sources),
                   0);
  for (size_t s = 0; s < sources.gl_pathc; s++)
    PUSH(test_arena(), words, sources.gl_pathv[s]);
  PUSH(test_arena(), words, "-ljansson");
  PUSH(test_arena(), words, NULL);
  succeeded(run_command(words.items));
  globfree(&sources);
}

START_TEST(a_learner_and_its_actors_run_at_once) {
  if (!can_sanitize()) {
    puts("SKIPPED: ThreadSanitizer is not installed, or cannot start here");
    return;
  }
  MUST_RUN(NNCC, FIXTURES "learner.c", "-o", "learner.so");
  write_file("wide.c", "#include <nncc/model.h>\n" // with work enough to wake an instance's workers
                       "NN_FUNCTION(square) {\n"
                       "  nn_tensor x = nn_state(\"x\", nn_zeros(384, 384));\n"
                       "  nn_assign(\"x\", nn_matmul(x, x));\n"
                       "}\n");
  MUST_RUN(NNCC, "wide.c");
  build_application();
  ck_assert_str_eq(succeeded(run_sanitized("./a.out")), "finished\n"); // after a report the status is not 0
}
END_TEST

void add_races_tests(TCase *tests) { tcase_add_test(tests, a_learner_and_its_actors_run_at_once); }
