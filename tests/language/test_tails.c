// Outcomes that are less likely than the 2^-24 of a plain draw.
#include "recording.h"

// With this seed, the first draw of the stream "rare" has 2.8e-9, or e^-19.7, at this place.
enum { SEED = 5618721, PLACE = 10, COUNT = 16 };

static Values drawn(nn_tensor y) {
  nn_output("y", y);
  finish();
  restart(SEED);
  ck_assert_ptr_null(call("run", 0));
  return output("y");
}

static double class_drawn(double logit) {
  begin_function("run");
  nn_tensor place = nn_arange(COUNT), others = nn_where(nn_eq(place, 0), 0.0, -INFINITY);
  return drawn(nn_categorical("rare", nn_where(nn_eq(place, PLACE), logit, others))).at[0];
}

START_TEST(an_unlikely_class_wins_with_a_draw_as_unlikely) {
  ck_assert_double_eq(class_drawn(-18), PLACE);
  ck_assert_double_eq(class_drawn(-24), 0);
  ck_assert_double_eq(class_drawn(-INFINITY), 0);
}

static int count_ones(double p) {
  begin_function("run");
  return (int)drawn(nn_sum(nn_bernoulli("rare", nn_full(p, COUNT)))).at[0];
}

START_TEST(a_bernoulli_draw_is_certain_only_at_0_and_1) {
  ck_assert_int_eq(count_ones(0), 0);
  ck_assert_int_eq(count_ones(1e-12), 0);
  ck_assert_int_eq(count_ones(1e-7), 1);
  ck_assert_int_eq(count_ones(1), COUNT);
}

static int count_kept(double p) {
  begin_function("run");
  return (int)drawn(nn_sum(nn_ne(nn_dropout("rare", nn_ones(COUNT), p), 0))).at[0];
}

START_TEST(dropout_tells_tiny_probabilities_apart) {
  ck_assert_int_eq(count_kept(1e-9), COUNT);
  ck_assert_int_eq(count_kept(1e-8), COUNT - 1);
  ck_assert_int_eq(count_kept(1 - 1e-8), 1);
  ck_assert_int_eq(count_kept(1 - 1e-9), 0);
}

void add_tails_tests(TCase *tests) {
  tcase_add_test(tests, an_unlikely_class_wins_with_a_draw_as_unlikely);
  tcase_add_test(tests, a_bernoulli_draw_is_certain_only_at_0_and_1);
  tcase_add_test(tests, dropout_tells_tiny_probabilities_apart);
}
