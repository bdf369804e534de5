// What attention over a long sequence computes and keeps.
#include "passes/claims.h"
#include "support/compiled.h"

enum { WIDTH = 4 };

static const Program *layers_of_attention(int layers, int length, bool is_causal, double dropout_p) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(2), length, WIDTH), h = x;
  for (int layer = 0; layer < layers; layer++)
    h = nn_scaled_dot_product_attention(h, h, h, .is_causal = is_causal, .dropout_p = dropout_p, .stream = "dropout");
  nn_output("slope", nn_grad(nn_sum(nn_square(h)), x));
  return end_model();
}

START_TEST(scratch_is_linear_in_the_length) {
  Build build = {.cpu = _i < 2 ? AVX512 : GPU};
  int64_t shorter = scheduled_for(layers_of_attention(3, 1024, _i % 2, _i % 2 ? 0.1 : 0), build)->scratch_bytes;
  int64_t longer = scheduled_for(layers_of_attention(3, 8192, _i % 2, _i % 2 ? 0.1 : 0), build)->scratch_bytes;
  ck_assert_int_le(longer, 9 * shorter);
}

START_TEST(a_mask_that_is_computed_is_not_stored) {
  enum { LENGTH = 2048, WINDOW = 100 };
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(2), LENGTH, WIDTH), is_token = nn_gt(SAMPLE("tokens", nn_batch(2), 1, LENGTH), 0);
  nn_tensor distance = nn_abs(nn_sub(nn_unsqueeze(nn_arange(LENGTH), 1), nn_arange(LENGTH)));
  nn_tensor mask = nn_where(nn_lt(distance, WINDOW), is_token, nn_eq(distance, 2 * WINDOW));
  nn_output("slope", nn_grad(nn_sum(nn_square(nn_scaled_dot_product_attention(x, x, x, .attn_mask = mask))), x));
  ck_assert_int_lt(scheduled(end_model(), true)->scratch_bytes, (int64_t)LENGTH * LENGTH / 2);
}

// One projection makes the queries, keys and values. Each head's gradient goes straight to its place.
START_TEST(a_projection_is_rounded_and_joined_without_further_kernels) {
  begin_model();
  nn_mixed_precision(NN_BF16);
  nn_tensor x = SAMPLE("x", nn_batch(2), 32, 8), all = nn_add(nn_linear("all", x, 24), 1), parts[3];
  for (int i = 0; i < 3; i++)
    parts[i] = nn_transpose(nn_reshape(nn_narrow(all, 2, 8 * i, 8), nn_batch(2), 32, 2, 4), 1, 2);
  nn_tensor y = nn_scaled_dot_product_attention(parts[0], parts[1], parts[2]);
  nn_output("slope", nn_grad(nn_sum(nn_square(y)), all));
  const Program *program = end_model();
  const Routine *routine = scheduled_for(program, (Build){.cpu = GPU});
  ck_assert(routine->steps.items[1].kernel->form == FORM_PRODUCT &&
            routine->steps.items[2].kernel->form == FORM_ATTENTION);
  ck_assert_int_eq(count_ops(transformed(program, (Build){.cpu = GPU}), OP_CONCAT), 1);
  ck_assert_int_eq(count_kernels(routine, FORM_LOOP), 3); // the input's cast, the delta and the output
  expect_matches_reference(program);
}

// As timm's models take it apart.
START_TEST(the_gradients_of_a_permuted_projection_are_not_copied) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(2), 32, 8), all = nn_linear("all", x, 24);
  nn_tensor parts = nn_permute(nn_reshape(all, nn_batch(2), 32, 3, 2, 4), 2, 0, 3, 1, 4);
  nn_tensor y = nn_scaled_dot_product_attention(nn_select(parts, 0, 0), nn_select(parts, 0, 1), nn_select(parts, 0, 2));
  nn_output("slope", nn_grad(nn_sum(nn_square(y)), x));
  const Program *program = end_model();
  ck_assert_int_eq(count_kernels(scheduled_for(program, (Build){.cpu = GPU}), FORM_LOOP), 1); // the delta
  expect_matches_reference(program);
}

START_TEST(hidden_scores_are_not_counted_as_work) {
  int64_t whole = count_product_flops(simplified(layers_of_attention(1, 1024, false, 0)));
  ck_assert_int_eq(count_product_flops(simplified(layers_of_attention(1, 1024, true, 0))), whole / 2048 * 1025);
}

// Otherwise it is two products, and four for the gradients.
START_TEST(all_but_short_sequences_take_one_kernel_each_way) {
  static const int lengths[] = {31, 32, 8192};
  const Routine *routine = scheduled(layers_of_attention(1, lengths[_i], true, 0), true);
  ck_assert_int_eq(count_kernels(routine, FORM_ATTENTION), _i ? 2 : 0);
  ck_assert_int_eq(count_kernels(routine, FORM_PRODUCT), _i ? 0 : 6);
}

// A gradient of the keys for each row would be larger than the scores, or than any tensor may be.
START_TEST(keys_that_many_short_rows_share_are_not_repeated) {
  enum { KEYS = 4096, WIDE = 256 };
  const int64_t rows = _i ? 3000 : 256, queries = _i ? 128 : 32;
  begin_model();
  nn_tensor q = nn_input("q", NN_F32, nn_batch(rows), queries, WIDE), k = nn_input("k", NN_F32, KEYS, WIDE);
  nn_output("slope", nn_grad(nn_sum(nn_square(nn_scaled_dot_product_attention(q, k, k))), k));
  ck_assert_int_lt(scheduled(end_model(), true)->scratch_bytes, 4 * rows * queries * KEYS * (int64_t)sizeof(float));
}

// The prefetch list lies just before the packed keys, and takes an entry for each row.
START_TEST(a_head_too_long_for_the_prefetch_list_is_right) {
  begin_model();
  nn_tensor q = SAMPLE("q", nn_batch(2), 32, 16), k = SAMPLE("k", nn_batch(2), 4096, 16);
  nn_tensor y = nn_scaled_dot_product_attention(q, k, k);
  nn_output("y", y);
  nn_output("slope", nn_grad(nn_sum(nn_square(y)), q));
  const Program *program = end_model();
  ck_assert_int_eq(count_kernels(scheduled(program, true), FORM_ATTENTION), 2);
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

void add_attention_tests(TCase *tests) {
  tcase_add_test(tests, a_head_too_long_for_the_prefetch_list_is_right);
  tcase_add_loop_test(tests, scratch_is_linear_in_the_length, 0, 4);
  tcase_add_loop_test(tests, keys_that_many_short_rows_share_are_not_repeated, 0, 2);
  tcase_add_test(tests, a_mask_that_is_computed_is_not_stored);
  tcase_add_test(tests, a_projection_is_rounded_and_joined_without_further_kernels);
  tcase_add_test(tests, the_gradients_of_a_permuted_projection_are_not_copied);
  tcase_add_test(tests, hidden_scores_are_not_counted_as_work);
  tcase_add_loop_test(tests, all_but_short_sequences_take_one_kernel_each_way, 0, 3);
}
