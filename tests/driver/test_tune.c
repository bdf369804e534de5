// -tune and its cache. What wins a race is a matter of chance, so nothing here depends on that.
#include "fixtures.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define SMALL_PRODUCT "NN_FUNCTION(run) { nn_output(\"y\", nn_linear(\"fc\", nn_input(\"x\", NN_F32, 13, 5), 70)); }\n"

static bool came_from_cache(Outcome outcome) {
  succeeded(outcome);
  expect_contains(outcome.err, "nncc: tuned");
  return strstr(outcome.err, "tuned earlier: ");
}

static const char *only_entry(const char *folder) {
  glob_t found;
  ck_assert_int_eq(glob(arena_format(test_arena(), "%s/*.tuning", folder), 0, NULL, &found), 0);
  const char *path = arena_format(test_arena(), "%s", found.gl_pathv[0]);
  globfree(&found);
  ck_assert_str_eq(listing(folder), arena_format(test_arena(), "%s ", strrchr(path, '/') + 1));
  return path;
}

START_TEST(tuned_code_is_right_and_a_warm_cache_gives_the_same_bytes) {
  write_model("m.c", TRAINING_LAYERS);
  Outcome cold = RUN(NNCC, "m.c", "-tune=deep/cache", "-verify=2", "-o", "cold.so");
  Outcome warm = RUN(NNCC, "m.c", "-tune=deep/cache", "-o", "warm.so");
  ck_assert(!came_from_cache(cold));
  ck_assert(came_from_cache(warm));
  ck_assert_str_eq(strstr(cold.err, "tuned:") + strlen("tuned:"), strstr(warm.err, "earlier:") + strlen("earlier:"));
  MUST_RUN("cmp", "cold.so", "warm.so");
  only_entry("deep/cache");
}

START_TEST(the_key_is_the_program_its_flags_and_the_threads) {
  setenv("NNCC_THREADS", "1", true);
  write_model("m.c", SCALING_MODEL);
  ck_assert(!came_from_cache(RUN(NNCC, "m.c", "-tune=cache")));
  write_model("moved.c", "// A comment.\n" SCALING_MODEL);
  ck_assert(came_from_cache(RUN(NNCC, "moved.c", "-tune=cache", "-o", "other.a")));
  const char *const flags[] = {"-DFACTOR=3", "-O0", "-gemm=native", "-mcpu=x86-64-v3"};
  for (int i = 0; i < COUNT_OF(flags); i++)
    ck_assert(!came_from_cache(RUN(NNCC, "m.c", "-tune=cache", flags[i])));
  setenv("NNCC_THREADS", "2", true);
  ck_assert(!came_from_cache(RUN(NNCC, "m.c", "-tune=cache")));
}

START_TEST(another_build_of_nncc_tunes_again) {
  write_model("m.c", SCALING_MODEL);
  MUST_RUN("sh", "-c", "mkdir bin && cp \"$0\" bin && ln -s \"$1\" include", NNCC, SOURCE_DIR "/include");
  ck_assert(!came_from_cache(RUN(NNCC, "m.c", "-tune=cache")));
  ck_assert(came_from_cache(RUN("bin/nncc", "m.c", "-tune=cache")));
  MUST_RUN("sh", "-c", "echo >> bin/nncc");
  ck_assert(!came_from_cache(RUN("bin/nncc", "m.c", "-tune=cache")));
}

// Shell commands, with the entry in $0 and another program's in $1.
static const char *const damage[] = {": > \"$0\"", "truncate -s -1 \"$0\"", "echo >> \"$0\"", "cp \"$1\" \"$0\"",
                                     "printf '\\377' | dd of=\"$0\" bs=1 seek=47 conv=notrunc"};

START_TEST(a_damaged_entry_is_replaced) {
  write_model("m.c", SCALING_MODEL);
  MUST_RUN(NNCC, "m.c", "-tune=other", "-DFACTOR=3");
  MUST_RUN(NNCC, "m.c", "-tune=cache");
  MUST_RUN("sh", "-c", damage[_i], only_entry("cache"), only_entry("other"));
  ck_assert(!came_from_cache(RUN(NNCC, "m.c", "-tune=cache")));
  ck_assert(came_from_cache(RUN(NNCC, "m.c", "-tune=cache")));
  ck_assert_float_eq(factor_of("./m.so", "m"), 2);
}

START_TEST(the_cache_is_under_xdg_cache_home_or_else_home) {
  write_model("m.c", SCALING_MODEL);
  char here[PATH_MAX];
  ck_assert_ptr_nonnull(getcwd(here, sizeof(here)));
  setenv("HOME", here, true);
  unsetenv("XDG_CACHE_HOME");
  MUST_RUN(NNCC, "m.c", "-tune");
  only_entry(".cache/nncc/tuning");
  setenv("XDG_CACHE_HOME", arena_format(test_arena(), "%s/xdg", here), true);
  MUST_RUN(NNCC, "m.c", "-tune");
  only_entry("xdg/nncc/tuning");
}

START_TEST(a_cache_that_cannot_be_written_is_only_a_warning) {
  write_model("m.c", SCALING_MODEL);
  Outcome outcome = RUN(NNCC, "m.c", "-tune=m.c/cache");
  ck_assert(!came_from_cache(outcome));
  expect_contains(outcome.err, "warning: -tune cannot write its cache in ");
  ck_assert_float_eq(factor_of("./m.so", "m"), 2);
}

START_TEST(it_tunes_the_best_code_that_runs_here_and_needs_no_openblas) {
  write_model("m.c", SMALL_PRODUCT);
  hide_openblas();
  setenv("NNCC_DISABLE_CPU_FEATURES", "avx512f", true);
  Outcome outcome = RUN(NNCC, "m.c", "-tune=cache", "-mcpu=x86-64-v3,x86-64-v4", "-verify=2");
  succeeded(outcome);
  expect_contains(outcome.err, "for x86-64-v3 on ");
  expect_lacks(outcome.err, "absent");
}

START_TEST(code_that_cannot_run_here_is_refused) {
  write_model("m.c", SCALING_MODEL);
  setenv("NNCC_DISABLE_CPU_FEATURES", "avx512f", true);
  expect_failure(RUN(NNCC, "m.c", "-tune=cache", "-mcpu=x86-64-v4"), "-tune cannot run the code here: ");
  ck_assert_str_eq(listing("."), "m.c ");
}

// The simulator's clock counts instructions, so there a race has a known winner.
#define ON_GPU(setting, ...)                                                                                           \
  RUN("env", "LD_LIBRARY_PATH=" BUILD_DIR "/sim", setting, NNCC, "m.c", "-target=nvptx", __VA_ARGS__)

static long long instructions_of(const char *artifact) {
  const char *profile = MUST_RUN("env", "LD_LIBRARY_PATH=" BUILD_DIR "/sim", BUILD_DIR "/bin/nncc-bench", "--profile",
                                 "--runs=1", artifact);
  expect_contains(profile, "instructions=");
  return strtoll(strstr(profile, "instructions=") + strlen("instructions="), NULL, 10);
}

START_TEST(a_gpu_keeps_what_its_events_find_faster) {
  write_model("m.c", SMALL_PRODUCT);
  Outcome cold = ON_GPU("NNCC_SIM_DEVICES=1", "-tune=cache", "-verify=1", "-o", "cold.so");
  ck_assert(!came_from_cache(cold));
  expect_contains(cold.err, "changed the code for sm_80, by the simulator's count of instructions");
  ck_assert(came_from_cache(ON_GPU("NNCC_THREADS=3", "-tune=cache", "-o", "warm.so")));
  MUST_RUN("cmp", "cold.so", "warm.so");
  MUST_RUN(NNCC, "m.c", "-target=nvptx", "-o", "untuned.so");
  ck_assert_int_lt(instructions_of("cold.so"), instructions_of("untuned.so"));
  expect_failure(ON_GPU("NNCC_SIM_DEVICES=0", "-tune=cache"), "on this machine's GPU, and there is no GPU");
}

START_TEST(a_knob_takes_an_alternative_without_timing) {
  write_model("m.c", SMALL_PRODUCT);
  expect_contains(MUST_RUN(NNCC, "m.c", "-target=nvptx", "-report"), "a persistent kernel");
  expect_lacks(MUST_RUN(NNCC, "m.c", "-target=nvptx", "-report", "-knob", "persistent=1"), "a persistent kernel");
  const char *usual = MUST_RUN(NNCC, "m.c", "-target=nvptx", "-emit=schedule");
  ck_assert_str_eq(MUST_RUN(NNCC, "m.c", "-target=nvptx", "-emit=schedule", "-knob", "tile=0"), usual);
  ck_assert_str_ne(MUST_RUN(NNCC, "m.c", "-target=nvptx", "-emit=schedule", "-knob", "tile=1"), usual);
  expect_failure(RUN(NNCC, "m.c", "-target=nvptx", "-knob", "colour=1"), "family, splits");
  expect_failure(RUN(NNCC, "m.c", "-target=nvptx", "-knob", "tile"), "-knob takes NAME=RANK");
  expect_failure(RUN(NNCC, "m.c", "-target=nvptx", "-knob", "tile=1", "-tune=cache"), "give only one");
  expect_failure(RUN(NNCC, "m.c", "-knob", "tile=1"), "-target x86 has no -knob");
}

void add_tune_tests(TCase *tests) {
  tcase_add_test(tests, tuned_code_is_right_and_a_warm_cache_gives_the_same_bytes);
  tcase_add_test(tests, the_key_is_the_program_its_flags_and_the_threads);
  tcase_add_test(tests, another_build_of_nncc_tunes_again);
  tcase_add_loop_test(tests, a_damaged_entry_is_replaced, 0, COUNT_OF(damage));
  tcase_add_test(tests, the_cache_is_under_xdg_cache_home_or_else_home);
  tcase_add_test(tests, a_cache_that_cannot_be_written_is_only_a_warning);
  tcase_add_test(tests, it_tunes_the_best_code_that_runs_here_and_needs_no_openblas);
  tcase_add_test(tests, code_that_cannot_run_here_is_refused);
  tcase_add_test(tests, a_gpu_keeps_what_its_events_find_faster);
  tcase_add_test(tests, a_knob_takes_an_alternative_without_timing);
}
