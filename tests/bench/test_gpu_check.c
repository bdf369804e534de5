// The folder of ./dev gpu-check, on the simulator. Scripts stand in for compute-sanitizer and PyTorch.
#include "bench.h"

#include <stdio.h>
#include <sys/stat.h>

#define PACK SOURCE_DIR "/bench/gpu_check/pack"
#define FOLDER "a new place"
#define CHECK_WITH(setting, ...)                                                                                       \
  RUN("env", SIMULATOR, "OUT=", setting, FOLDER "/run", "--sanitizer=./sanitizer", __VA_ARGS__)
#define CHECK(...) CHECK_WITH("NNCC_SIM_DEVICES=2", __VA_ARGS__)

// Its arguments are --tool NAME, four more of its own, and the command.
static void write_sanitizer(const char *script) {
  write_file("sanitizer", arena_format(test_arena(), "#!/bin/sh\necho '========= COMPUTE-SANITIZER'\n%s\n", script));
  ck_assert_int_eq(chmod("sanitizer", 0700), 0);
}

static void pack(void) {
  MUST_RUN(PACK, BUILD_DIR, "packed", "linreg", "tanh_mlp");
  MUST_RUN("gzip", "packed/nvptx/linreg.so"); // as in a folder that is short of room
  ck_assert_int_eq(rename("packed", FOLDER), 0);
  write_file(FOLDER "/peers/torch_peer.py", "raise SystemExit('no torch here')\n");
}

static void a_sound_folder_passes(void) {
  expect_contains(MUST_RUN("ldd", FOLDER "/bin/nncc-bench"), FOLDER "/bin/../lib/libnncc_runtime.so.2");
  write_sanitizer("shift 6 && \"$@\" && echo '========= ERROR SUMMARY: 0 errors'");
  const char *printed = succeeded(CHECK("--device=1", "linreg")), *report = read_file(FOLDER "/report.md");
  expect_contains(printed, report);
  expect_matches(report, "GPU 1: Simulated GPU 1.*NOT GPU speeds"
                         ".*passed: control: .*passed: linreg: sm_90 follows x86-64-v[34] in 13 comparisons"
                         ".*skipped: PyTorch: [^\n]*no torch here.*\\| linreg +\\| +[0-9.]+ \\| +- \\|"
                         ".*passed: memcheck.*passed: initcheck.*passed: synccheck.*passed: racecheck"
                         ".*\n7 passed, 0 failed, 1 skipped");
  expect_contains(read_file(FOLDER "/log.txt"), "train_step, nncc_fit: within");
}

static void sixteen_bits_have_their_own_control(void) {
  expect_matches(succeeded(CHECK("tanh_mlp-f16")),
                 "passed: control-f16: gradients that are 10% off are noticed"
                 ".*passed: tanh_mlp-f16: sm_80 follows.*\\| tanh_mlp-f16 +\\| +[0-9.]+ \\|");
  expect_contains(read_file(FOLDER "/log.txt"), "nvptx/tanh_mlp-f16.so 0 --16-bit");
}

static void what_cannot_run_is_skipped(void) {
  write_sanitizer("echo '========= Error: Device not supported. Please refer to the manual'; exit 99");
  write_file(FOLDER "/peers/torch_peer.py", "import sys\nprint('{\"version\": \"Stand-in 1\"}')\n"
                                            "for line in sys.stdin:\n"
                                            "  print('{\"name\": \"%s\", \"train_ms\": 1.25}' % line.split()[0])\n");
  succeeded(CHECK_WITH("OUT=out/here", "linreg"));
  expect_matches(read_file("out/here/report.md"),
                 "passed: PyTorch: Stand-in 1.*\\| +1\\.25 \\| +- \\|.*\\| +1250 \\| +- \\|"
                 ".*skipped: compute-sanitizer: it cannot watch this GPU.* 0 failed, 1 skipped");
}

static void failures_are_listed_and_stop_nothing(void) {
  MUST_RUN("cp", FOLDER "/control/x86.so", FOLDER "/x86/tanh_mlp.so");
  MUST_RUN("cp", FOLDER "/control/x86.so", FOLDER "/control/nvptx.so");
  write_sanitizer("case $2$8 in racecheck*linreg*) echo '========= Error: Race reported'; exit 99; esac");
  Outcome outcome = CHECK("tanh_mlp", "linreg");
  expect_matches(outcome.out, "FAILED: control: two different models agreed"
                              ".*FAILED: tanh_mlp: train_step, a full batch: fc.*passed: linreg"
                              ".*FAILED: racecheck of linreg: Error: Race reported"
                              ".*Failed: control; tanh_mlp; racecheck of linreg\\.");
  ck_assert_int_eq(outcome.status, 1);
}

// Every program hangs for longer than a test may take.
static void the_time_budget_is_kept(void) {
  write_sanitizer("sleep 1000");
  MUST_RUN("cp", "sanitizer", FOLDER "/libexec/compare-artifacts");
  write_file(FOLDER "/bin/nncc-bench",
             "#!/bin/sh\n[ $1 != --list-devices ] || exec echo 'GPU 0: Simulated'\nsleep 1000\n");
  Outcome outcome = CHECK("--seconds=4", "linreg");
  expect_matches(outcome.out, "FAILED: [^\n]*: ran out of time.*## Summary");
  ck_assert_int_eq(outcome.status, 1);
}

static void mistakes_are_named(void) {
  Outcome outcome = CHECK("--device=2");
  expect_contains(outcome.out, "FAILED: GPU 2: there is no such GPU; this machine has 2");
  ck_assert_int_eq(outcome.status, 1);
  expect_matches(CHECK_WITH("NNCC_SIM_DEVICES=0", "linreg").out, "FAILED: GPU 0: .*0 passed, 1 failed");
  expect_error(CHECK("mnist"), 2, "unknown model 'mnist'");
  expect_error(CHECK("--seconds=soon"), 2, "takes a whole number");
  expect_error(RUN(PACK, BUILD_DIR, FOLDER), 1, "exists already");
  expect_error(RUN(PACK, BUILD_DIR, "other", "absent"), 1, "there is no models/absent.c");
}

// One folder serves all, since compiling it is most of the time; each part leaves it more damaged.
START_TEST(the_script_judges_a_folder_that_has_moved) {
  pack();
  a_sound_folder_passes();
  sixteen_bits_have_their_own_control();
  mistakes_are_named();
  what_cannot_run_is_skipped();
  failures_are_listed_and_stop_nothing();
  the_time_budget_is_kept();
}
END_TEST

void add_gpu_check_tests(TCase *tests) { tcase_add_test(tests, the_script_judges_a_folder_that_has_moved); }
