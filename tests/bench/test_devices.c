// nncc-bench on simulated GPUs.
#include "bench.h"

#include <stdio.h>

#define WITH(setting, ...) RUN("env", SIMULATOR, "NNCC_SIM_DEVICES=3", setting, NNCC_BENCH, __VA_ARGS__)
#define SHORT_RUN "--runs=1", "--warmup-epochs=0", "--epochs=3"
#define ON_THREE(...) WITH("NNCC_SIM_DEVICES=3", SHORT_RUN, __VA_ARGS__)

static const char *compile_for_gpu(void) {
  ck_assert_int_eq(rename(compile_workload("tanh_mlp", "-target=nvptx"), "gpu.so"), 0);
  return "gpu.so";
}

START_TEST(the_gpus_are_listed) {
  ck_assert_str_eq(succeeded(WITH("NNCC_SIM_DEVICES=2", "--list-devices")),
                   "GPU 0: Simulated GPU 0\nGPU 1: Simulated GPU 1\n");
  expect_error(WITH("NNCC_SIM_DEVICES=0", "--list-devices"), 1, "GPU");
}
END_TEST

START_TEST(a_record_names_its_gpu) {
  const char *gpu = compile_for_gpu();
  expect_contains(succeeded(ON_THREE(gpu)), " device=0 device_name=\"Simulated GPU 0\"\n");
  ck_assert_ptr_null(strstr(succeeded(ON_THREE(gpu)), "peak")); // the processor's would mean nothing
  Outcome outcome = ON_THREE("--device", "2", "--threads=2", gpu);
  expect_matches(succeeded(outcome), "^\\[tanh_mlp\\] [^[]* device=2 device_name=\"Simulated GPU 2\"\n$");
  ck_assert_str_eq(outcome.err, "gpu.so: note: on GPU 2: --threads does not apply: this was compiled for a GPU\n");
  expect_json(succeeded(ON_THREE("--device=1", "--functions", "--json", gpu)),
              "[(r['function'], r['device']) for r in records] == [('train_step', 1), ('predict', 1)]");
}
END_TEST

// The simulator does its work only at a wait, so a loss that is right was waited for.
START_TEST(all_takes_each_gpu_in_turn_and_x86_once) {
  const char *gpu = compile_for_gpu(), *x86 = compile_workload("tanh_mlp", NULL);
  Outcome outcome = ON_THREE("--device=all", "--json", gpu, x86);
  expect_json(succeeded(outcome), "[(r.get('device'), r.get('device_name')) for r in records] =="
                                  "[(k, f'Simulated GPU {k}') for k in range(3)] + [(None, None)]"
                                  "and all(abs(r['last_loss'] / records[3]['last_loss'] - 1) < 1e-4 for r in records)");
  expect_matches(outcome.err, "^tanh_mlp.so: note: --device does not apply: [^\n]* for x86-64-v[34], not for a GPU\n$");
  expect_contains(succeeded(WITH("NNCC_SIM_DEVICES=0", SHORT_RUN, "--device=all", x86)), "[tanh_mlp]");
  expect_contains(succeeded(ON_THREE("--device=7", x86)), "[tanh_mlp]");
}
END_TEST

START_TEST(a_gpu_that_fails_does_not_stop_the_others) {
  Outcome outcome = WITH("NNCC_SIM_FAIL_LAUNCH=1", SHORT_RUN, "--device=all", "--json", compile_for_gpu());
  ck_assert_int_eq(outcome.status, 1);
  expect_matches(outcome.err, "^[^\n]*: error: [^\n]*\n$");
  expect_json(outcome.out, "[r['device'] for r in records] == [1, 2]");
}
END_TEST

START_TEST(an_absent_gpu_or_file_is_one_error) {
  const char *gpu = compile_for_gpu();
  const Outcome outcomes[] = {ON_THREE("--device=3", gpu), WITH("NNCC_SIM_DEVICES=0", "--device=all", gpu),
                              ON_THREE("--device=all", "missing.so")};
  expect_error(outcomes[0], 1, "3");
  expect_error(outcomes[1], 1, "GPU");
  expect_error(outcomes[2], 1, "missing.so");
  for (int k = 0; k < COUNT_OF(outcomes); k++)
    expect_matches(outcomes[k].err, "^[^\n]*\n$");
}
END_TEST

void add_devices_tests(TCase *tests) {
  tcase_add_test(tests, the_gpus_are_listed);
  tcase_add_test(tests, a_record_names_its_gpu);
  tcase_add_test(tests, all_takes_each_gpu_in_turn_and_x86_once);
  tcase_add_test(tests, a_gpu_that_fails_does_not_stop_the_others);
  tcase_add_test(tests, an_absent_gpu_or_file_is_one_error);
}
