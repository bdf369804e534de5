// The gradients of attention in blocks, where the softmax magnifies any difference between two roundings.
#include "support/application.h"

#include <string.h>

enum { LENGTH = 256, WIDTH = 8, COUNT = LENGTH * WIDTH };
enum { Q, K, V, INPUTS };

static float inputs[INPUTS][COUNT], upstream[COUNT], gradients[INPUTS][COUNT];

static void start_attention(int index, nn_type precision, bool is_causal) {
  begin_function("run");
  nn_mixed_precision(precision);
  nn_tensor x[INPUTS];
  for (int i = 0; i < INPUTS; i++)
    x[i] = nn_input(nn_name("x%d", i), NN_F32, LENGTH, WIDTH);
  nn_tensor y = nn_scaled_dot_product_attention(x[Q], x[K], x[V], .is_causal = is_causal);
  nn_tensor loss = nn_sum(nn_mul(y, nn_input("upstream", NN_F32, LENGTH, WIDTH)));
  for (int i = 0; i < INPUTS; i++)
    nn_output(nn_name("dx%d", i), nn_grad(loss, x[i]));
  start(index);
}

// With so few bits that 16 hold them.
static void fill(float *values, float offset, float spread) {
  for (int i = 0; i < COUNT; i++)
    values[i] = offset + spread * (float)(draw(17) - 8) / 8;
}

static void run(void) {
  CALL("run", 0, inputs[Q], inputs[K], inputs[V], upstream, gradients[Q], gradients[K], gradients[V]);
}

// The keys lie on a circle, and each is a query, whose weight is all on itself.
START_TEST(large_scores_pass_the_gradient_to_one_value) {
  start_attention(_i, NN_F32, _i / TARGETS);
  for (int i = 0; i < COUNT; i++) {
    int key = i / WIDTH;
    inputs[Q][i] = inputs[K][i] = (float)(3e4 * cos(2 * M_PI * key / LENGTH + M_PI * (i % WIDTH) / WIDTH));
  }
  fill(inputs[V], 0.1F, 0.7F);
  fill(upstream, 0.1F, 0.3F);
  run();
  for (int i = 0; i < COUNT; i++)
    if (gradients[V][i] != upstream[i] || gradients[Q][i] != 0 || gradients[K][i] != 0)
      ck_abort_msg("at %d, dq is %g, dk %g and dv %g, not %g", i, gradients[Q][i], gradients[K][i], gradients[V][i],
                   upstream[i]);
}

// A query's weights add up to 1, so an offset that the values share reaches no score.
START_TEST(in_16_bits_an_offset_of_the_values_changes_no_gradient) {
  start_attention(_i, halves[_i / TARGETS].type, false);
  fill(inputs[Q], 0, 2);
  fill(inputs[K], 4, 1);
  fill(inputs[V], 0, 1);
  fill(upstream, 0, 1);
  run();
  float before[COUNT];
  memcpy(before, gradients[Q], sizeof(before));
  for (int i = 0; i < COUNT; i++)
    inputs[V][i] += 30;
  run();
  double error = 0, size = 0;
  for (int i = 0; i < COUNT; i++) {
    error += pow(gradients[Q][i] - before[i], 2);
    size += pow(before[i], 2);
  }
  ck_assert_double_lt(sqrt(error / size), 0.01);
}

void add_scores_tests(TCase *tests) {
  tcase_add_loop_test(tests, large_scores_pass_the_gradient_to_one_value, 0, 2 * TARGETS);
  tcase_add_loop_test(tests, in_16_bits_an_offset_of_the_values_changes_no_gradient, 0, HALVES * TARGETS);
}
