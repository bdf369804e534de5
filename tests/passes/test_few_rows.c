// A call of one row, or of a few, takes a version of each product that wastes no tile.
#include "passes/claims.h"
#include "reference/sample.h"
#include "target/cpu/config.h"

START_TEST(a_product_has_a_version_for_one_row) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(64), 130);
  nn_tensor y = nn_linear("b", nn_tanh(nn_linear("a", x, 200)), 150);
  nn_output("y", y);
  nn_output("dx", nn_grad(nn_sum(nn_square(y)), x));
  const Program *program = end_model();
  FOR_EACH_KERNEL (kernel, scheduled(program, true)->steps)
    ck_assert(kernel->form != FORM_PRODUCT || config_of(config_of(kernel)->one_row)->tile.rows == 1);
  const Graph *function = program->functions.items[0];
  Compiled *compiled = compiled_create(program, (Build){.cpu = AVX2});
  float input[130], outputs[2][150];
  for (int i = 0; i < COUNT_OF(input); i++)
    input[i] = (float)(i % 7) / 4 - 1;
  expect_call_matches_reference(compiled, function, with_rows(1), (void *[]){input, outputs[0], outputs[1]});
  compiled_destroy(compiled);
}

START_TEST(so_has_a_convolution_with_the_batch_in_its_lanes) {
  begin_model();
  nn_tensor x = nn_conv2d("conv", nn_tanh(SAMPLE("x", nn_batch(32), 8, 6, 6)), 3, 3, .padding = 1);
  nn_output("y", nn_conv_transpose2d("up", x, 2, 4, .stride = 2, .padding = 1));
  const Program *program = end_model();
  int versions = 0;
  FOR_EACH_KERNEL (kernel, scheduled_for(program, (Build){.cpu = AVX2})->steps)
    versions += kernel->form == FORM_PRODUCT && is_dynamic(kernel->axes[kernel->plan.vector_axis]) &&
                config_of(kernel)->one_row;
  ck_assert_int_ge(versions, 1);
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

static int count_versions_for_few_rows(const Routine *routine) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    count += config_of(kernel)->few_rows > 1;
  return count;
}

START_TEST(a_few_rows_each_take_that_version) {
  enum { ROWS = 32 };
  begin_model();
  nn_tensor x = _i % 2 ? nn_conv2d("a", nn_tanh(SAMPLE("x", nn_batch(ROWS), 8, 6, 6)), 3, 3, .padding = 1)
                       : nn_linear("a", SAMPLE("x", nn_batch(ROWS), 50), 70);
  nn_tensor y = nn_linear("b", nn_flatten(nn_tanh(x), .start_dim = 1), 45);
  nn_output("y", y);
  nn_sgd("opt", nn_mean(nn_square(y)), .lr = 0.125);
  const Program *program = end_model();
  const Graph *function = program->functions.items[0];
  Build build = {.cpu = _i < 2 ? AVX2 : AVX512, .threads = 2};
  ck_assert_int_gt(count_versions_for_few_rows(scheduled_for(program, build)), 0);
  Compiled *compiled = compiled_create(program, build);
  Sampler sampler = {0};
  for (int rows = 1; compiled && rows <= ROWS / 2 + 1; rows++)
    expect_call_matches_reference(compiled, function, with_rows(rows),
                                  sample_arguments(test_arena(), &sampler, function, with_rows(rows), -2, 2));
  if (compiled)
    compiled_destroy(compiled);
}

void add_few_rows_tests(TCase *tests) {
  tcase_add_test(tests, a_product_has_a_version_for_one_row);
  tcase_add_test(tests, so_has_a_convolution_with_the_batch_in_its_lanes);
  tcase_add_loop_test(tests, a_few_rows_each_take_that_version, 0, 4);
}
