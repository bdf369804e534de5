// The comparison with the reference accepts what f32 rounding can do, and nothing more.
#include "reference/compare.h"
#include "reference/reference.h"
#include "reference/sample.h"
#include "reference/tensor.h"
#include "support/graphs.h"
#include "support/shell.h"

#include <math.h>

// For a function of one input and one output. Gives the first mismatch, or NULL.
static const char *judge(const Program *program, void *input, void *output) {
  void **variables = blank_variables(test_arena(), program, 0);
  Observation seen = {.function = program->functions.items[0],
                      .arguments = (void *[]){input, output},
                      .before = variables,
                      .after = variables};
  Comparison comparison = compare_with_reference(test_arena(), program, &seen);
  return comparison.mismatches.count ? comparison.mismatches.items[0] : NULL;
}

START_TEST(one_slightly_wrong_element_is_a_mismatch) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  add_output(g, build_unary(g, OP_EXP, INPUT(g, 2, 2)));
  float x[] = {-20, 0, 20, 100}, y[] = {expf(-20), 1, expf(20), INFINITY};
  ck_assert_ptr_null(judge(program, x, y));
  y[0] *= 1.0001F;
  expect_contains(judge(program, x, y), "out0[0][0] is 2.06135");
  y[0] = expf(-20);
  y[1] = NAN;
  ck_assert_str_eq(judge(program, x, y), "out0[0][1] is nan, but the reference has 1 (1 of 4 elements are wrong)");
  y[1] = 1;
  y[3] = 3e38F;
  expect_contains(judge(program, x, y), "out0[1][1]");
}

START_TEST(cancellation_explains_only_its_own_error) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  add_output(g, sum_of_all(g, INPUT(g, 3)));
  float x[] = {1000, 1e-5F, -1000};
  ck_assert_ptr_null(judge(program, x, &(float){0}));
  ck_assert_ptr_null(judge(program, x, &(float){1e-5F}));
  ck_assert_ptr_nonnull(judge(program, x, &(float){0.01F}));
}

START_TEST(a_running_sum_of_equal_terms_may_drift) {
  enum { COUNT = 30000 };
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Node *terms = build_broadcast(g, INPUT(g, 1), SHAPE(g, COUNT)), *index = build_number(g, TYPE_I32, &terms->shape, 0);
  add_output(g, build_slice(g, build_scatter_add(g, terms, index, SHAPE(g, 500), (int8_t[]){NONE}), 0, 0, 1));
  for (int tenths = 1; tenths <= 20; tenths++) {
    float term = 0.1F * (float)tenths, sum = 0;
    for (int i = 0; i < COUNT; i++)
      sum += term;
    ck_assert_ptr_null(judge(program, &term, &sum));
    ck_assert_ptr_nonnull(judge(program, &term, &(float){1.002F * sum}));
  }
}

// As in Adam's first step, which moves by the sign of the gradient.
START_TEST(the_sign_of_noise_may_be_either) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Node *sum = build_reduce(g, OP_REDUCE_SUM, INPUT(g, 2, 3), bit(1));
  add_output(g, build_binary(g, OP_DIV, sum, with_number(g, OP_ADD, build_unary(g, OP_ABS, sum), 1e-12)));
  float x[] = {0.1F, 0.2F, -0.3F, 0.1F, 0.2F, -0.2999F};
  ck_assert_ptr_null(judge(program, x, (float[]){1, 1}));
  ck_assert_ptr_null(judge(program, x, (float[]){-1, 1}));
  expect_contains(judge(program, x, (float[]){1, -1}), "out0[1]");
}

// Right code is played by a trial that the judge never runs.
START_TEST(layers_of_16_bit_rounding_leave_a_few_outliers) {
  enum { SIDE = 96, COUNT = SIDE * SIDE };
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Node *input = build_cast(g, INPUT(g, SIDE, SIDE), TYPE_F16), *layer = input;
  for (int i = 0; i < 2; i++)
    layer = build_cast(g, einsum(g, "ik,kj->ij", layer, input), TYPE_F16);
  add_output(g, build_cast(g, layer, TYPE_F32));
  void **arguments = sample_arguments(test_arena(), &(Sampler){(uint64_t)_i}, g, with_rows(0), -1, 1);
  Scalar *values[] = {load_scalars(test_arena(), TYPE_F32, arguments[0], COUNT),
                      NEW_ARRAY(test_arena(), Scalar, COUNT)};
  interpret(g, with_rows(0), values, NULL, 1000);
  float *y = arguments[1];
  for (int i = 0; i < COUNT; i++)
    y[i] = (float)values[1][i].real;
  ck_assert_ptr_null(judge(program, arguments[0], y));
  y[0] += 0.5F;
  expect_contains(judge(program, arguments[0], y), "out0[0][0]");
}

START_TEST(a_comparison_may_flip_only_on_its_edge) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  add_output(g, with_number(g, OP_LT, with_number(g, OP_MUL, INPUT(g, 2), 0.1), 1));
  float x[] = {10, 10.001F};
  ck_assert_ptr_null(judge(program, x, (bool[]){true, false}));
  ck_assert_ptr_null(judge(program, x, (bool[]){false, false}));
  expect_contains(judge(program, x, (bool[]){false, true}), "out0[1] is 1, but the reference has 0");
}

START_TEST(a_variable_is_judged_by_its_change) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Variable *w = program_add_variable(program, "w", TYPE_F32, SCALAR, ROLE_PARAMETER);
  program_add_variable(program, "untouched", TYPE_F32, SCALAR, ROLE_STATE);
  build_assign(g, w, with_number(g, OP_ADD, build_variable(g, w), 1e-3));
  int64_t seed = INT64_MAX;
  const struct {
    int64_t seed;
    float w, untouched;
    int mismatches;
  } ends[] = {
      {seed, 1.001F, 1, 0}, {seed, 1.001005F, 1, 1}, {seed, 1.001F, nextafterf(1, 2), 1}, {seed - 1, 1.001F, 1, 1}};
  for (int i = 0; i < COUNT_OF(ends); i++) {
    Observation seen = {.function = g,
                        .before = (void *[]){&seed, &(float){1}, &(float){1}},
                        .after =
                            (void *[]){&(int64_t){ends[i].seed}, &(float){ends[i].w}, &(float){ends[i].untouched}}};
    ck_assert_int_eq(compare_with_reference(test_arena(), program, &seen).mismatches.count, ends[i].mismatches);
  }
}

START_TEST(sampled_indices_obey_every_rule_on_them) {
  enum { COUNT = 200, IGNORED = -100 };
  Graph *g = new_function(new_program(), COUNT + 1);
  Argument *labels = add_input(g, TYPE_I32, SHAPE(g, ROWS, 2))->as.argument;
  IndexRule both = {.limit = 50, .has_ignored = true, .ignored = IGNORED, .count = {COUNT + 1, 2}};
  PUSH(g->arena, labels->index_rules, both);
  PUSH(g->arena, labels->index_rules, (IndexRule){.limit = 3, .start = {0, 1}, .count = {COUNT + 1, 1}});
  const int32_t(*rows)[2] = sample_arguments(g->arena, &(Sampler){1}, g, with_rows(COUNT), 0, 1)[0];
  int ignored = 0, large = 0;
  for (int i = 0; i < COUNT; i++) {
    ck_assert(rows[i][0] == IGNORED || (rows[i][0] >= 0 && rows[i][0] < 50));
    ck_assert(rows[i][1] >= 0 && rows[i][1] < 3);
    ignored += rows[i][0] == IGNORED;
    large += rows[i][0] >= 3;
  }
  ck_assert(ignored > 0 && large > 0);
}

void add_comparison_tests(TCase *tests) {
  tcase_add_test(tests, one_slightly_wrong_element_is_a_mismatch);
  tcase_add_test(tests, cancellation_explains_only_its_own_error);
  tcase_add_test(tests, a_running_sum_of_equal_terms_may_drift);
  tcase_add_test(tests, the_sign_of_noise_may_be_either);
  tcase_add_loop_test(tests, layers_of_16_bit_rounding_leave_a_few_outliers, 0, 2);
  tcase_add_test(tests, a_comparison_may_flip_only_on_its_edge);
  tcase_add_test(tests, a_variable_is_judged_by_its_change);
  tcase_add_test(tests, sampled_indices_obey_every_rule_on_them);
}
