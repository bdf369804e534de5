// Random values are part of the interface: a seed must give the same ones for ever.
#include "kernels.h"

#include "reference/reference.h"

#include <math.h>

enum { COUNT = 1 << 18 };

typedef struct {
  int64_t seed;
  uint64_t stream;
  int64_t draws, draw;
  int32_t first_position;
} Draw;

static const float *values_of(Op op, Draw draw, int count) {
  float *values = NEW_ARRAY(test_arena(), float, count);
  int32_t *positions = NEW_ARRAY(test_arena(), int32_t, count);
  for (int i = 0; i < count; i++)
    positions[i] = (int32_t)((uint32_t)draw.first_position + (uint32_t)i);
  Compiled compiled = compile_primitive(random_primitive(op, draw.stream, draw.draw));
  run_primitive(&compiled, values, (const void *[]){&draw.seed, &draw.draws, positions}, count);
  return values;
}

// From the formulas of docs/numerics.md, with the Threefry of JAX (jax.extend.random.threefry_2x32).
static const struct {
  Draw draw;
  int uniform_bits;
  double normal;
} known[] = {
    {{0, 0, 0, 0, 0}, 7721990, -0.31914586140771223},
    {{42, 0x123456789abcdef0, 7, 2, 17}, 2201555, -0.971724974821802},
    {{-1, UINT64_MAX, INT64_C(1) << 40, 1, INT32_MAX}, 5699642, 0.9598556788583834},
};

// Relative, as docs/numerics.md states it.
#define NORMAL_ERROR 4e-7

START_TEST(known_answers) {
  ck_assert_float_eq(values_of(OP_UNIFORM, known[_i].draw, WIDEST)[0], ldexpf((float)known[_i].uniform_bits, -24));
  ck_assert_double_eq_tol(values_of(OP_NORMAL, known[_i].draw, WIDEST)[0], known[_i].normal, NORMAL_ERROR);
}
END_TEST

START_TEST(the_reference_gives_the_same_values) {
  Draw draw = {.seed = 5, .stream = 6, .draws = 7, .draw = 1};
  Node seed = {.type = TYPE_I64}, *operands[] = {&seed};
  static const Op ops[] = {OP_UNIFORM, OP_FINE_UNIFORM, OP_NORMAL};
  Node node = {.op = ops[_i], .operands = operands, .as.random = {draw.stream, draw.draw}};
  const float *values = values_of(node.op, draw, COUNT);
  for (int i = 0; i < COUNT; i++) {
    double wanted =
        reference_elementwise(&node, (Scalar[]){{.integer = draw.seed}, {.integer = draw.draws}, {.integer = i}}).real;
    double allowed = node.op != OP_NORMAL ? 0 : NORMAL_ERROR * fabs(wanted) + 1e-14; // the reference rounds pi
    if (!(fabs(values[i] - wanted) <= allowed))
      ck_abort_msg("element %d is %.9g, not %.9g", i, values[i], wanted);
  }
}
END_TEST

static double mean_product(const float *a, const float *b, int power) {
  double sum = 0;
  for (int i = 0; i < COUNT; i++)
    sum += pow(a[i], power - 1) * b[i];
  return sum / COUNT;
}

static void expect_mean(double mean, double wanted, double variance) {
  ck_assert_double_eq_tol(mean, wanted, 4 * sqrt(variance / COUNT));
}

START_TEST(uniform_values_have_their_moments) {
  const float *x = values_of(OP_UNIFORM, (Draw){0}, COUNT);
  for (int k = 1; k <= 4; k++)
    expect_mean(mean_product(x, x, k), 1.0 / (k + 1), 1.0 / (2 * k + 1) - pow(k + 1, -2));
}
END_TEST

START_TEST(normal_values_have_their_moments) {
  static const double moments[] = {1, 0, 1, 0, 3, 0, 15, 0, 105};
  const float *x = values_of(OP_NORMAL, (Draw){0}, COUNT);
  for (int k = 1; k <= 4; k++)
    expect_mean(mean_product(x, x, k), moments[k], moments[2 * k] - pow(moments[k], 2));
}
END_TEST

static const Draw neighbours[] = {{.seed = 1}, {.stream = 1}, {.draws = 1}, {.draw = 2}, {.first_position = 1}};

START_TEST(neighbouring_draws_are_uncorrelated) {
  const float *x = values_of(OP_NORMAL, (Draw){0}, COUNT);
  expect_mean(mean_product(x, values_of(OP_NORMAL, neighbours[_i], COUNT), 2), 0, 1);
}
END_TEST

void add_random_tests(TCase *tests) {
  tcase_add_loop_test(tests, known_answers, 0, COUNT_OF(known));
  tcase_add_loop_test(tests, the_reference_gives_the_same_values, 0, 3);
  tcase_add_test(tests, uniform_values_have_their_moments);
  tcase_add_test(tests, normal_values_have_their_moments);
  tcase_add_loop_test(tests, neighbouring_draws_are_uncorrelated, 0, COUNT_OF(neighbours));
}
