// Rotary embeddings keep their accuracy in compiled code, and layers share their angles.
#include "recording.h"

#include "support/compiled.h"
#include "transform/transform.h"

enum { PAIRS = 32, WIDTH = 2 * PAIRS, COUNT = 5 };

START_TEST(angles_are_accurate_at_far_positions) {
  int32_t positions[COUNT] = {1, 8191, 8192, 131071, 1000000};
  float frequencies[PAIRS], y[COUNT][WIDTH];
  for (int i = 0; i < PAIRS; i++)
    frequencies[i] = powf(0.7F, (float)i);
  bool is_given = _i % 2;
  begin_function("run");
  nn_tensor along_first = nn_cat(1, nn_ones(COUNT, PAIRS), nn_zeros(COUNT, PAIRS));
  nn_tensor given = is_given ? nn_constant(frequencies, NN_F32, PAIRS) : NN_NO_TENSOR_;
  nn_output("y", nn_rotary_embedding(along_first, nn_input("positions", NN_I32, COUNT), .inv_freq = given));
  Compiled *compiled = compiled_create(finish(), (Build){.cpu = _i < 2 ? "native" : GPU});
  compiled_call(compiled, function_named("run"), with_rows(0), (void *[]){positions, y});
  for (int p = 0; p < COUNT; p++)
    for (int i = 0; i < PAIRS; i++) {
      double angle = positions[p] * (is_given ? frequencies[i] : pow(10000, -(double)i / PAIRS));
      expect_close(y[p][i], cos(angle), 1e-6, "a cosine");
      expect_close(y[p][PAIRS + i], sin(angle), 1e-6, "a sine");
    }
  compiled_destroy(compiled);
}
END_TEST

START_TEST(calls_with_the_same_positions_share_their_sines) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, COUNT, WIDTH);
  for (int i = 0; i < 4; i++)
    x = nn_rotary_embedding(x, nn_arange(COUNT), .base = i < 3 ? 100 : 200);
  nn_output("y", x);
  finish();
  int sines = 0;
  const Graph *simple = simplify_graph(function_named("run"));
  FOR_EACH (node, simple->nodes)
    sines += node->op == OP_SIN;
  ck_assert_int_eq(sines, 2);
}
END_TEST

void add_rotary_tests(TCase *tests) {
  tcase_add_loop_test(tests, angles_are_accurate_at_far_positions, 0, 4);
  tcase_add_test(tests, calls_with_the_same_positions_share_their_sines);
}
