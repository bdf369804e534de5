// AArch64 as a host: nncc itself, its tools and the CUDA back end, from the build in build-arm-host/.
#include "project.h"

#include <stdlib.h>

#define ARM_BUILD BUILD_DIR "/../build-arm-host"
#define FOR_ARM "-target", "aarch64-linux-gnu"

START_TEST(nncc_runs_there_and_plans_as_it_does_here) {
  const char *model = SOURCE_DIR "/models/conv_ae.c";
  const char *report = MUST_RUN(NNCC, model, FOR_ARM, "-report", "-o", "m.o");
  setenv("CC", "aarch64-linux-gnu-gcc", 1);
  expect_contains(MUST_RUN_THERE(ARM_BUILD "/bin/nncc", model, "-mcpu", "generic", "-report", "-o", "m.o"), report);
  expect_contains(MUST_RUN_THERE(ARM_BUILD "/bin/nncc", FIXTURES "/net.c", "-verify=2"), "The armv8-a code matches");
}

START_TEST(the_tools_train_and_time_a_model) {
  MUST_RUN(NNCC, SOURCE_DIR "/models/mlp_small.c", FOR_ARM);
  write_file("x.csv", "0,0\n0,1\n1,0\n1,1\n");
  write_file("y.csv", "0\n1\n1\n0\n");
  MUST_RUN_THERE(ARM_BUILD "/bin/nncc-run", "fit", "mlp_small.so", "--input", "x=x.csv", "--input", "y=y.csv",
                 "--epochs", "200", "--save", "xor.safetensors");
  expect_contains(MUST_RUN_THERE(ARM_BUILD "/bin/nncc-bench", "--functions", "--runs=1", "mlp_small.so"), "train_step");

  Outcome refused = RUN(BUILD_DIR "/bin/nncc-run", "info", "mlp_small.so");
  expect_contains(refused.err, "is not a library for x86-64 Linux, but for AArch64 Linux");
  MUST_RUN(NNCC, SOURCE_DIR "/models/mlp_small.c");
  const char *scores = MUST_RUN(BUILD_DIR "/bin/nncc-run", "call", "mlp_small.so", "train_step", "--input", "x=x.csv",
                                "--input", "y=y.csv", "--load", "xor.safetensors");
  ck_assert_double_lt(strtod(strstr(scores, "loss") + strlen("loss:"), NULL), 0.01);
}

START_TEST(bf16_products_are_chosen_at_load) {
  const char *emulator =
      arena_format(test_arena(), "%s -cpu %s", tested_platform()->emulator, _i ? "max" : "neoverse-n1");
  const char *report =
      MUST_RUN(NNCC, FIXTURES "/net.c", FOR_ARM, "-precision", "bf16", "-verify=1", "-emulator", emulator);
  expect_contains(report, _i ? "The armv8-a+bf16 code matches" : "The armv8-a code matches");
}

START_TEST(a_jetson_runs_gpu_code) {
  const char *emulator =
      arena_format(test_arena(), "%s -E LD_LIBRARY_PATH=" ARM_BUILD "/sim", tested_platform()->emulator);
  expect_contains(MUST_RUN(NNCC, SOURCE_DIR "/models/mlp_small.c", "-target", "nvptx", "-host", "aarch64-linux-gnu",
                           "-verify=2", "-emulator", emulator),
                  "The sm_80 code matches");
}

void add_arm_tests(TCase *tests) {
  tcase_add_test(tests, nncc_runs_there_and_plans_as_it_does_here);
  tcase_add_test(tests, the_tools_train_and_time_a_model);
  tcase_add_loop_test(tests, bf16_products_are_chosen_at_load, 0, 2);
  tcase_add_test(tests, a_jetson_runs_gpu_code);
}
