// The folder of ./dev gpu-check, on the simulator. Scripts stand in for compute-sanitizer, PyTorch and JAX.
#include "bench.h"

#include <stdio.h>
#include <sys/stat.h>

#define PACK SOURCE_DIR "/bench/gpu_check/pack.py"
#define FOLDER "a new place"
#define CHECK_WITH(setting, ...)                                                                                       \
  RUN("env", "--split-string=" PYTHON_SANITIZER, SIMULATOR, "OUT=", setting, FOLDER "/run", "--sanitizer=./sanitizer", \
      __VA_ARGS__)
#define CHECK(...) CHECK_WITH("NNCC_SIM_DEVICES=2", __VA_ARGS__)

// Its arguments are --tool NAME, four more of its own, and the command.
static void write_sanitizer(const char *script) {
  write_file("sanitizer", arena_format(test_arena(), "#!/bin/sh\necho '========= COMPUTE-SANITIZER'\n%s\n", script));
  ck_assert_int_eq(chmod("sanitizer", 0700), 0);
}

static void write_peers(const char *torch, const char *jax) {
  write_file(FOLDER "/peers/torch_gpu_peer.py", torch);
  write_file(FOLDER "/peers/jax_gpu_peer.py", jax);
}

#define ABSENT_PEER "raise SystemExit('no such package')\n"
#define PEER_TAKING(milliseconds)                                                                                      \
  "import sys\nprint('{\"version\": \"Stand-in 1\"}')\n"                                                               \
  "for line in sys.stdin:\n  print('{\"name\": \"%s\", \"train_ms\": " milliseconds "}' % line.split()[0])\n"

static void pack(void) {
  MUST_RUN(PACK, BUILD_DIR, "packed", "--token-sizes", "linreg", "tanh_mlp", "tanh_mlp-f16", "products-tf32");
  ck_assert_int_eq(rename("packed", FOLDER), 0);
  write_peers(ABSENT_PEER, ABSENT_PEER);
}

static void a_sound_folder_passes(void) {
  expect_contains(MUST_RUN("ldd", FOLDER "/bin/nncc-bench"), FOLDER "/bin/../lib/libnncc_runtime.so.2");
  write_sanitizer("shift 6 && \"$@\" && echo '========= ERROR SUMMARY: 0 errors'");
  const char *printed = succeeded(CHECK("--device=1", "linreg", "products-tf32")),
             *report = read_file(FOLDER "/report.md");
  expect_contains(printed, report);
  expect_matches(report, "GPU 1: Simulated GPU 1.*no figure here is a GPU's speed"
                         ".*passed: control: .*passed: linreg: sm_90 follows x86-64-v3 in 13 comparisons"
                         ".*passed: microbenchmarks.*\\| launch_cycles [^\n]* [0-9]+ \\| +ran \\|"
                         ".*skipped: cuBLAS.*passed: products-tf32.*skipped: JAX: [^\n]*no such package"
                         ".*\\| linreg +\\| +ran \\| +- \\|.*Raced 1 alternatives"
                         ".*passed: memcheck.*passed: initcheck.*passed: synccheck.*passed: racecheck"
                         ".*\n9 passed, 0 failed, 4 skipped");
  ck_assert_ptr_null(strstr(report, "What to change"));
  expect_contains(read_file(FOLDER "/log.txt"), "train_step, nncc_fit: within");
  expect_contains(read_file(FOLDER "/results.jsonl"), "\"subject\": \"whole run of linreg\"");
  expect_contains(
      MUST_RUN("env", SIMULATOR, FOLDER "/libexec/compare-artifacts", "--instances=3", FOLDER "/control/nvptx.so", "0"),
      "3 instances of sm_90 have the same bits");
}

static void sixteen_bits_have_their_own_control(void) {
  expect_matches(succeeded(CHECK("correctness", "tanh_mlp-f16")),
                 "passed: control-f16: gradients that are 10% off are noticed.*passed: tanh_mlp-f16: sm_90 follows");
  expect_contains(read_file(FOLDER "/correctness/log.txt"), "nvptx/tanh_mlp-f16.so 0 --16-bit");
}

// Under another name, the simulator passes for a card, and a slow one.
static void a_card_gets_ratios_and_advice(void) {
  MUST_RUN("sh", "-c", "mkdir card && sed 's/Simulated GPU/Pretended GPU/' \"$0\" > card/libcuda.so.1",
           BUILD_DIR "/sim/libcuda.so.1");
  write_peers(PEER_TAKING("0.002"), PEER_TAKING("0.001"));
  succeeded(CHECK_WITH("LD_LIBRARY_PATH=card", "workloads", "tanh_mlp"));
  expect_matches(read_file(FOLDER "/workloads/report.md"),
                 "JAX is Stand-in 1.*\\| tanh_mlp +\\| +[0-9.]+ \\| +0.00200 \\| 0.00100 \\|[^\n]* 0\\.[0-9]+x \\|"
                 ".*What to change:\n- tanh_mlp needs to be [0-9.]+x as fast: a step is one launch [^\n]*tanh_mlp.c");
}

static void what_cannot_run_is_skipped(void) {
  write_sanitizer("echo '========= Error: Device not supported. Please refer to the manual'; exit 99");
  write_peers("import sys\nprint('{\"version\": \"Stand-in 1\"}')\nfor line in sys.stdin:\n  sys.exit('no capture')\n",
              PEER_TAKING("1.25"));
  succeeded(CHECK_WITH("OUT=out/here", "sanitizer", "workloads", "linreg"));
  expect_matches(read_file("out/here/workloads-sanitizer/report.md"),
                 "skipped: linreg in CUDA graphs: no capture.*\\| linreg +\\| +ran \\| +- \\| +ran \\|"
                 ".*skipped: compute-sanitizer: it cannot watch this GPU.* 0 failed");
}

static void failures_are_listed_and_stop_nothing(void) {
  MUST_RUN("cp", FOLDER "/control/x86.so", FOLDER "/x86/tanh_mlp.so");
  MUST_RUN("cp", FOLDER "/control/x86.so", FOLDER "/control/nvptx.so");
  write_sanitizer("case $2$8 in racecheck*linreg*) echo '========= Error: Race reported'; exit 99; esac");
  Outcome outcome = CHECK("correctness", "sanitizer", "tanh_mlp", "linreg");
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
  Outcome outcome = CHECK("--seconds=3", "linreg");
  expect_matches(outcome.out, "FAILED: [^\n]*: ran out of time.*## Summary of sanitizer");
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
  expect_error(RUN(PACK, BUILD_DIR, "other", "absent"), 1, "unknown model 'absent'");
}

// One folder serves all, since compiling it is most of the time; each part leaves it more damaged.
START_TEST(the_script_judges_a_folder_that_has_moved) {
  pack();
  a_sound_folder_passes();
  sixteen_bits_have_their_own_control();
  mistakes_are_named();
  a_card_gets_ratios_and_advice();
  what_cannot_run_is_skipped();
  failures_are_listed_and_stop_nothing();
  the_time_budget_is_kept();
}
END_TEST

void add_gpu_check_tests(TCase *tests) { tcase_add_test(tests, the_script_judges_a_folder_that_has_moved); }
