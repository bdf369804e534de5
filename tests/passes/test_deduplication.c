// Deduplication: identical kernels are generated once, and each call still works on its own buffers.
#include "driver/pipeline.h"
#include "passes/claims.h"
#include "support/compiled.h"

#include <stdlib.h>

typedef struct {
  long distinct, all;
} Counts;

// Destroys the program.
static Counts count_code(const Program *program, TargetKind target) {
  CompileOptions options = options_for((Build){.cpu = target == TARGET_X86 ? AVX2 : GPU}, STAGE_LLVM);
  options.report = fopen("report.txt", "w");
  FILE *code = fopen("code.ll", "w");
  ck_assert(options.report && code);
  compile_program(program, &options, code);
  arena_destroy(program->arena);
  fclose(code);
  fclose(options.report);
  const char *report = read_file("report.txt"), *label = "distinct kernels: ";
  expect_contains(report, label);
  char *rest;
  long distinct = strtol(strstr(report, label) + strlen(label), &rest, 10);
  return (Counts){distinct, strtol(rest + strlen(" of "), NULL, 10)};
}

// Each layer has weights and noise of its own. Clipping puts all the updates in one horizontally fused group.
static const Program *layers(int count, int width) {
  begin_model();
  nn_dim rows = nn_batch(5);
  nn_tensor x = SAMPLE("x", rows, width);
  for (int i = 0; i < count; i++)
    x = nn_add(nn_tanh(nn_linear(nn_name("fc%d", i), x, width)), nn_rand(nn_name("noise%d", i), rows, width));
  nn_sgd("opt", nn_mean(nn_square(x)), .lr = 0.1, .clip_norm = 1);
  nn_output("y", x);
  return end_model();
}

// Each step reads its own slice, a table of its own and the same weights.
static const Program *recurrence(int count, int width, bool has_tables) {
  begin_model();
  nn_dim rows = nn_batch(5);
  nn_tensor sequence = SAMPLE("x", rows, count, width), hidden = SAMPLE("h", rows, width);
  for (int t = 0; t < count; t++) {
    nn_tensor step = nn_reshape(nn_narrow(sequence, 1, t, 1), rows, width);
    if (has_tables)
      step = nn_add(step, nn_constant(((float[]){0.01F * (float)t}), NN_F32, 1));
    hidden = nn_tanh(nn_add(nn_linear("cell", hidden, width), step));
  }
  nn_output("y", hidden);
  return end_model();
}

START_TEST(more_layers_need_hardly_more_code) {
  Counts few = count_code(layers(24, 64), (TargetKind)_i), many = count_code(layers(96, 64), (TargetKind)_i);
  ck_assert_int_gt(many.all, 3 * few.all);
  ck_assert_int_lt(many.distinct - few.distinct, (many.all - few.all) / 20);
}

START_TEST(more_steps_need_no_more_code) {
  Counts few = count_code(recurrence(300, 16, false), (TargetKind)_i);
  ck_assert_int_eq(count_code(recurrence(600, 16, false), (TargetKind)_i).distinct, few.distinct);
  ck_assert_int_lt(few.distinct, 12);
}

START_TEST(deduplicated_code_matches_the_reference) {
  const Program *program = _i < 2 ? layers(20, 7) : recurrence(70, 7, _i >= 4);
  expect_build_matches_reference(program, (Build){.cpu = _i % 2 ? GPU : AVX2, .fuzz_seed = 1});
}

// Its products are large enough for threads to share.
static const Program *wide_layers(int count) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(40), 128);
  for (int i = 0; i < count; i++)
    x = nn_tanh(nn_add(x, nn_linear(i % 2 ? "odd" : "even", x, 128)));
  nn_output("y", x);
  return end_model();
}

START_TEST(deduplicated_code_runs_on_several_threads) {
  expect_build_matches_reference(wide_layers(70), (Build){.cpu = AVX2, .threads = 2});
}

START_TEST(calls_that_threads_share_need_no_code_of_their_own) {
  count_code(wide_layers(200), TARGET_X86);
  int tasks = 0;
  for (const char *rest = read_file("code.ll"); (rest = strstr(rest, ".task(")); rest++)
    tasks++;
  ck_assert(tasks > 0 && tasks < 20);
}

// Each pair has the same instructions, but for a constant, a predicate, or the order of operands.
START_TEST(kernels_that_differ_in_a_detail_stay_apart) {
  begin_model();
  nn_tensor a[6], b[6];
  for (int i = 0; i < COUNT_OF(a); i++) {
    a[i] = SAMPLE(nn_name("a%d", i), 40);
    b[i] = SAMPLE(nn_name("b%d", i), 40);
  }
  nn_tensor results[] = {nn_mul(a[0], 3),
                         nn_mul(a[1], 5),
                         nn_lt(a[2], b[2]),
                         nn_ne(a[3], b[3]),
                         nn_sub(nn_mul(a[4], b[4]), a[4]),
                         nn_sub(nn_mul(a[5], b[5]), b[5])};
  for (int i = 0; i < COUNT_OF(results); i++)
    nn_output(nn_name("y%d", i), results[i]);
  const Program *program = end_model();
  expect_matches_reference(program);
  ck_assert_int_eq(count_code(program, TARGET_X86).distinct, COUNT_OF(results));
}

void add_deduplication_tests(TCase *tests) {
  tcase_add_loop_test(tests, more_layers_need_hardly_more_code, TARGET_X86, TARGET_NVPTX + 1);
  tcase_add_loop_test(tests, more_steps_need_no_more_code, TARGET_X86, TARGET_NVPTX + 1);
  tcase_add_loop_test(tests, deduplicated_code_matches_the_reference, 0, 6);
  tcase_add_test(tests, deduplicated_code_runs_on_several_threads);
  tcase_add_test(tests, calls_that_threads_share_need_no_code_of_their_own);
  tcase_add_test(tests, kernels_that_differ_in_a_detail_stay_apart);
}
