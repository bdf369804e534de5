// nncc-bench --profile, and the profiling_tables of an artifact that it rests on.
#include "bench.h"

#include <nncc/abi.h>
#include <nncc/runtime.h>

#include <dlfcn.h>

// The first product is large enough for threads to share.
static const char *const layers = //
    "NN_FUNCTION(train) {\n"
    "  nn_dim rows = nn_batch(64);\n"
    "  nn_tensor hidden = nn_relu(nn_linear(\"fc1\", nn_input(\"x\", NN_F32, rows, 300), 200));\n"
    "  nn_tensor loss = nn_mean(nn_square(nn_linear(\"fc2\", hidden, 3)));\n"
    "  nn_sgd(\"opt\", loss, .lr = 0.01);\n"
    "  nn_output(\"loss\", loss);\n"
    "}\n"
    "NN_FUNCTION(halve) { nn_output(\"b\", nn_div(nn_input(\"a\", NN_F32, 100), 2)); }";

START_TEST(a_profile_has_the_kernels_of_the_report) {
  const char *artifact = compile_source("layers", layers);
  Outcome report = RUN(NNCC, "layers.c", "-report", "-o", artifact);
  write_file("report.txt", arena_format(test_arena(), "%s%s", succeeded(report), report.err));
  const char *json = succeeded(BENCH_FUNCTIONS("--profile", "--json", "--threads=2", artifact));
  expect_json(json, "[f\"{k['kernel']} {k['form']} {k['axes']} {k['lines']}\".split() for r in records"
                    " for k in r['kernels']] == [line.split() for line in open('report.txt')"
                    " if line.split() and line.split()[0].isdigit()]");
  expect_json(json, "[(r['function'], r['threads'], any(k['shared'] for k in r['kernels'])) for r in records] =="
                    "[('train', 2, True), ('halve', 2, False)]");
}
END_TEST

START_TEST(the_figures_of_a_profile_add_up) {
  const char *json = succeeded(BENCH_FUNCTIONS("--profile", "--json", "--batch-size=16", compile_source("n", layers)));
  expect_json(json, "abs(sum(k['share_of_step'] for k in records[0]['kernels']) - 1) < 1e-4");
  expect_json(json, "abs(sum(k['us'] for k in records[0]['kernels']) - records[0]['kernels_us']) < 1e-4");
  expect_json(json, "abs(sum(k['us'] * (k['gflop_per_s'] or 0) for k in records[0]['kernels']) * 1e3 /"
                    "(2 * 16 * 200 * (2 * 300 + 3 * 3)) - 1) < 2e-3");
  expect_json(json, "abs(records[0]['share_of_peak'] * records[0]['peak_gflop_per_s'] / records[0]['gflop_per_s'] - 1)"
                    "< 2e-2");
}
END_TEST

START_TEST(a_profile_is_a_table_even_for_a_workload) {
  expect_matches(succeeded(BENCH_FUNCTIONS("--profile", compile_workload("tanh_mlp", NULL))),
                 "^\\[tanh_mlp.train_step\\] call_us=[^\n]* peak_gflop_per_s=[^\n]*\n"
                 "  kernel +us +step +GFLOP/s +peak\n.*%  product [^\n]*  tanh_mlp.c:[0-9].*\\[tanh_mlp.predict\\]");
}
END_TEST

#define ON_GPU(...) RUN("env", SIMULATOR, "NNCC_SIM_REPORT=1", NNCC_BENCH, "--profile", "--runs=1", __VA_ARGS__)

// The simulator's clock counts instructions, and it reports those of each kernel at exit.
START_TEST(a_gpu_has_its_launches_timed) {
  compile_source("layers", layers);
  MUST_RUN(NNCC, "layers.c", "-target=nvptx", "-o", "gpu.so");
  Outcome outcome = ON_GPU("--json", "--only=train", "--batch-size=2", "gpu.so");
  const char *json = succeeded(outcome);
  write_file("counts.txt", outcome.err);
  expect_contains(outcome.err, "not speeds");
  expect_json(json, "[r['function'] for r in records] == ['train'] and len(records[0]['launches']) > 2");
  expect_json(json,
              "all(any(f\"train_{l['launch']}\" in line and f\"instructions={round(2 * l['instructions'])} \" in line"
              " for line in open('counts.txt')) for l in records[0]['launches'])");
  expect_json(json, "any(k['form'] == 'product' and '300' in k['axes'] and k['lines'].startswith('layers.c:')"
                    " and k['estimated_cycles'] > 0 for l in records[0]['launches'] for k in l['kernels'])");
  expect_json(json, "'call_us' not in records[0] and all('us' not in l and not l['gflop_per_s']"
                    " for l in records[0]['launches'])");
  expect_matches(
      succeeded(ON_GPU("--only=halve", "gpu.so")),
      "^\\[layers.halve\\] [^\n]*\n  launch instructions [^\n]*\n +0 +[0-9]+ +100.0% +1  map [^\n]*layers.c:[0-9]+\n$");
  expect_error(ON_GPU("--only=absent", "gpu.so"), 1, "there is no function absent");
}
END_TEST

static const nncc_abi_profiling_table *table;

static void run_kernel_by_kernel(const nncc_abi_frame *frame) {
  for (int k = 0; k < table->kernel_count; k++)
    table->run_kernel(frame, k);
}

static float third_loss(const nncc_program *program) {
  static float x[64 * 300];
  for (int k = 0; k < COUNT_OF(x); k++)
    x[k] = (float)(k % 17) / 17;
  nncc_options options = NNCC_OPTIONS_INIT;
  options.threads = 2;
  nncc_model *model = NULL;
  float loss = 0;
  ck_assert_int_eq(nncc_create(program, &options, &model), NNCC_OK);
  for (int step = 0; step < 3; step++)
    ck_assert_int_eq(nncc_call(model, "train", 64, (const void *[]){x}, 1, (void *[]){&loss}, 1), NNCC_OK);
  nncc_close(model);
  return loss;
}

START_TEST(the_kernels_one_by_one_do_what_the_entry_does) {
  void *library = dlopen(arena_format(test_arena(), "./%s", compile_source("layers", layers)), RTLD_NOW);
  ck_assert_ptr_nonnull(library);
  nncc_program program = **(const nncc_program **)dlsym(library, NNCC_ABI_ENTRY);
  nncc_abi_variant variant = *program.variants[program.variant_count - 1]; // the one that asks least of the processor
  program.variant_count = 1;
  program.variants = (const nncc_abi_variant *[]){&variant};
  float expected = third_loss(&program);
  table = variant.profiling_tables[0];
  variant.entries = (nncc_abi_entry *[]){run_kernel_by_kernel, variant.entries[1]};
  ck_assert_float_gt(expected, 0);
  ck_assert_float_eq(third_loss(&program), expected);
  dlclose(library);
}
END_TEST

void add_profile_tests(TCase *tests) {
  tcase_add_test(tests, a_profile_has_the_kernels_of_the_report);
  tcase_add_test(tests, the_figures_of_a_profile_add_up);
  tcase_add_test(tests, a_profile_is_a_table_even_for_a_workload);
  tcase_add_test(tests, a_gpu_has_its_launches_timed);
  tcase_add_test(tests, the_kernels_one_by_one_do_what_the_entry_does);
}
