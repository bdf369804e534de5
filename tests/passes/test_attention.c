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

START_TEST(all_layers_together_need_less_than_one_square_of_scores) {
  enum { LENGTH = 2048 };
  const Program *program = layers_of_attention(3, LENGTH, _i % 2, _i % 2 ? 0.1 : 0);
  int64_t bytes = scheduled_for(program, (Build){.cpu = _i < 2 ? AVX512 : GPU})->scratch_bytes;
  ck_assert_int_lt(bytes, INT64_C(2) * LENGTH * LENGTH * sizeof(float));
}

START_TEST(a_causal_mask_skips_the_keys_that_a_block_cannot_see) {
  int64_t whole = count_product_flops(simplified(layers_of_attention(1, 1024, false, 0)));
  ck_assert_int_eq(count_product_flops(simplified(layers_of_attention(1, 1024, true, 0))), whole * 9 / 16);
}

// Two products, and four for the gradients; in blocks, the scores once more.
START_TEST(only_long_sequences_are_cut_and_into_few_blocks) {
  static const int lengths[] = {64, 255, 256, 512, 8192}, products[] = {6, 6, 4 * 7, 8 * 7, 8 * 7};
  const Routine *routine = scheduled(layers_of_attention(1, lengths[_i], true, 0), true);
  ck_assert_int_eq(count_kernels(routine, FORM_PRODUCT), products[_i]);
}

void add_attention_tests(TCase *tests) {
  tcase_add_loop_test(tests, all_layers_together_need_less_than_one_square_of_scores, 0, 4);
  tcase_add_test(tests, a_causal_mask_skips_the_keys_that_a_block_cannot_see);
  tcase_add_loop_test(tests, only_long_sequences_are_cut_and_into_few_blocks, 0, 5);
}
