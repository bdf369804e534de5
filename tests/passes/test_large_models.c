// What large models rely on, on a CPU: passes over memory that are saved, and calls of one row.
#include "passes/claims.h"
#include "target/cpu/config.h"

static int count_values(const Routine *routine, Op op) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    FOR_EACH (value, kernel->values)
      count += value->kind == VALUE_COMPUTE && value->node->op == op;
  return count;
}

static int64_t largest_scratch_buffer(const Routine *routine) {
  int64_t elements = 0;
  FOR_EACH (buffer, routine->scratch)
    elements = max_of(elements, element_count(&buffer->shape));
  return elements;
}

START_TEST(an_activation_keeps_its_slope_and_is_not_computed_again) {
  begin_model();
  nn_tensor hidden = nn_gelu(nn_linear("a", SAMPLE("x", nn_batch(130), 8), 256));
  nn_sgd("opt", nn_mean(nn_square(nn_linear("c", nn_linear("b", hidden, 8), 8))), .lr = 0.01);
  const Program *program = end_model();
  ck_assert_int_eq(count_values(scheduled(program, true), OP_EXP), 1);
  expect_matches_reference(program);
}

START_TEST(a_batch_norms_gradient_overwrites_the_upstream_one) {
  begin_model();
  nn_tensor y = nn_batch_norm("bn", nn_linear("a", SAMPLE("x", nn_batch(1100), 4), 64), .training = true);
  nn_sgd("opt", nn_mean(nn_square(nn_linear("b", nn_tanh(y), 4))), .lr = 0.01);
  const Program *program = end_model();
  int overwriting = 0;
  FOR_EACH_KERNEL (kernel, scheduled(program, true)->steps)
    FOR_EACH (read, kernel->reads)
      FOR_EACH (write, kernel->writes)
        overwriting += read->buffer == write->buffer && read->buffer->space == SPACE_SCRATCH;
  ck_assert_int_eq(overwriting, 1);
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

START_TEST(an_overlapping_pool_copies_no_window) {
  enum { ROWS = 2, CHANNELS = 16, SIDE = 21 };
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(ROWS), CHANNELS, SIDE, SIDE);
  nn_tensor y = nn_max_pool2d(x, 3, .stride = 1 + _i % 2, .padding = 1, .dilation = 1 + _i / 2, .ceil_mode = true);
  nn_output("y", y);
  nn_output("dx", nn_grad(nn_sum(nn_square(y)), x));
  const Program *program = end_model();
  ck_assert_int_le(largest_scratch_buffer(scheduled(program, true)), (int64_t)ROWS * CHANNELS * SIDE * SIDE);
  ck_assert_int_eq(count_kernels(scheduled(program, true), FORM_SCATTER), 0);
  expect_matches_reference(program);
}

START_TEST(a_pool_whose_gradient_would_try_too_many_windows_copies_them) {
  begin_model();
  nn_output("y", nn_max_pool3d(SAMPLE("x", 8, 32, 112, 112, 112), 3, .stride = 2, .padding = 1));
  ck_assert_int_eq(count_ops(simplified(end_model()), OP_GATHER), 3);
}

START_TEST(attention_ends_with_a_narrower_block) {
  begin_model();
  nn_tensor q = SAMPLE("q", 2, 69, 8), k = SAMPLE("k", 2, 69, 8);
  nn_tensor y = nn_scaled_dot_product_attention(q, k, SAMPLE("v", 2, 69, 8), .is_causal = _i);
  nn_output("y", y);
  nn_output("dq", nn_grad(nn_sum(nn_square(y)), q));
  nn_output("dk", nn_grad(nn_sum(nn_square(y)), k));
  const Program *program = end_model();
  FOR_EACH_KERNEL (kernel, scheduled(program, true)->steps)
    ck_assert(kernel->form != FORM_ATTENTION || config_of(kernel)->attention->last_queries == 16);
  expect_matches_reference(program);
}

void add_large_models_tests(TCase *tests) {
  tcase_add_test(tests, an_activation_keeps_its_slope_and_is_not_computed_again);
  tcase_add_test(tests, a_batch_norms_gradient_overwrites_the_upstream_one);
  tcase_add_loop_test(tests, an_overlapping_pool_copies_no_window, 0, 3);
  tcase_add_test(tests, a_pool_whose_gradient_would_try_too_many_windows_copies_them);
  tcase_add_loop_test(tests, attention_ends_with_a_narrower_block, 0, 2);
}
