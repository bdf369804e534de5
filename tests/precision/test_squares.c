// Optimizers on gradients whose squares are denormal or infinite, against their formulas in f64.
#include "support/application.h"

typedef enum { ADAM, AMSGRAD, RMSPROP, CENTERED, RULES } Rule;

static const double sizes[] = {0, 2e-20, -1e-19, 2e-18, 1e-17, 2e-10, -1e-3, 1, 1e15, -2e19, 3e19};
static const double steps[] = {1, 2, -0.5, 0, 1, 0.25}; // each gradient is its size times one of these

#define KEEP 0.99

typedef struct {
  double weight, mean, power, peak;
} State;

static void advance(State *s, Rule rule, double gradient, int count, double eps) {
  s->mean = KEEP * s->mean + (1 - KEEP) * gradient;
  s->power = KEEP * s->power + (1 - KEEP) * gradient * gradient;
  s->peak = fmax(s->peak, s->power);
  double correction = 1 - pow(KEEP, count);
  if (rule == ADAM || rule == AMSGRAD)
    s->weight -= s->mean / correction / (sqrt((rule == ADAM ? s->power : s->peak) / correction) + eps);
  else
    s->weight -= gradient / (sqrt(s->power - (rule == CENTERED ? s->mean * s->mean : 0)) + eps);
}

// A denormal has fewer digits, and each step may lose half of the last.
static void expect_state(State wanted, Rule rule, int i) {
  const float *weights = get_variable("w");
  const float *powers = get_variable(rule < RMSPROP ? "opt.w.exp_avg_sq" : "opt.w.square_avg");
  double error = wanted.power ? 1e-5 + 3 * 0x1p-149 / wanted.power : 0;
  ck_assert_double_le(fabs(powers[i] - wanted.power), error * wanted.power);
  ck_assert_double_le(fabs(weights[i] - wanted.weight), error * fabs(wanted.weight));
}

static void follow_formula(int index, double eps, double least_size) {
  Rule rule = (Rule)(index / TARGETS);
  begin_function("run");
  nn_tensor w = nn_param("w", nn_zeros(COUNT_OF(sizes)));
  nn_tensor loss = nn_sum(nn_mul(nn_input("g", NN_F32, COUNT_OF(sizes)), w));
  if (rule < RMSPROP)
    nn_adam("opt", loss, .lr = 1, .beta1 = KEEP, .beta2 = KEEP, .eps = eps, .amsgrad = rule == AMSGRAD);
  else
    nn_rmsprop("opt", loss, .lr = 1, .alpha = KEEP, .eps = eps, .centered = rule == CENTERED);
  start(index);
  State states[COUNT_OF(sizes)] = {0};
  for (int step = 0; step < COUNT_OF(steps); step++) {
    float gradients[COUNT_OF(sizes)];
    for (int i = 0; i < COUNT_OF(sizes); i++) {
      gradients[i] = (float)(fabs(sizes[i]) < least_size ? 0 : sizes[i] * steps[step]);
      advance(&states[i], rule, gradients[i], step + 1, eps);
    }
    CALL("run", 0, gradients);
  }
  for (int i = 0; i < COUNT_OF(sizes); i++)
    expect_state(states[i], rule, i);
}

START_TEST(a_large_gradient_is_weighted_before_it_is_squared) { follow_formula(_i, 1e-8, 1e-17); }
START_TEST(beside_a_small_eps_denormal_squares_count) { follow_formula(_i, 1e-20, 0); }
START_TEST(a_denormal_eps_is_not_zero) { follow_formula(_i, 1e-40, 0); }

void add_squares_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_large_gradient_is_weighted_before_it_is_squared, 0, RULES * TARGETS);
  tcase_add_loop_test(tests, beside_a_small_eps_denormal_squares_count, 0, RULES * TARGETS);
  tcase_add_loop_test(tests, a_denormal_eps_is_not_zero, 0, RULES * TARGETS);
}
