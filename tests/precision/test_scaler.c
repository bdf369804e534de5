// The compiled scaler beside a plain model of its rules, step by step.
#include "support/application.h"

#include <inttypes.h>

typedef struct {
  nn_type type;
  float initial, growth, backoff;
  int64_t interval;
  bool dynamic;
  float least, most;
} Rules;

static void f16_defaults(void) { nn_mixed_precision(NN_F16); }
static void conservative(void) { nn_mixed_precision(NN_F16, NN_AMP_CONSERVATIVE); }
static void aggressive(void) { nn_mixed_precision(NN_F16, NN_AMP_AGGRESSIVE); }
static void bf16_defaults(void) { nn_mixed_precision(NN_BF16); }
static void fixed(void) { nn_mixed_precision(NN_F16, .init_scale = 100, .dynamic = false, .growth_interval = 3); }
static void dynamic_bf16(void) { nn_mixed_precision(NN_BF16, .dynamic = true, .growth_interval = 1); }
static void bounded(void) {
  nn_mixed_precision(NN_F16, NN_AMP_AGGRESSIVE, .init_scale = 8, .growth_interval = 2, .min_scale = 3, .max_scale = 70);
}

static const struct {
  void (*set_precision)(void);
  Rules rules;
} settings[] = {
    {f16_defaults, {NN_F16, 65536, 2, 0.5F, 2000, true, 1e-4F, 1e6F}},
    {conservative, {NN_F16, 4096, 1.5F, 0.75F, 5000, true, 1e-4F, 1e6F}},
    {aggressive, {NN_F16, 131072, 2.5F, 0.25F, 1000, true, 1e-4F, 1e6F}},
    {bf16_defaults, {NN_BF16, .initial = 1, .interval = 2000}},
    {fixed, {NN_F16, .initial = 100, .interval = 3}},
    {dynamic_bf16, {NN_BF16, 1, 2, 0.5F, 1, true, 1e-4F, 1e6F}},
    {bounded, {NN_F16, 8, 2.5F, 0.25F, 2, true, 3, 70}},
};
enum { PRESETS = 3 };

typedef struct {
  Rules rules;
  float scale;
  int64_t good, skipped, taken;
} PlainScaler;

static void expect_state(const PlainScaler *plain) {
  float scale = get_real("opt.loss_scale");
  int64_t good = get_count("opt.good_steps"), skipped = get_count("opt.skipped_steps"), taken = get_count("opt.step");
  if (scale != plain->scale || good != plain->good || skipped != plain->skipped || taken != plain->taken)
    ck_abort_msg("the scale and the good, skipped and taken steps are %.9g, %" PRId64 ", %" PRId64 " and %" PRId64
                 ", not %.9g, %" PRId64 ", %" PRId64 " and %" PRId64,
                 scale, good, skipped, taken, plain->scale, plain->good, plain->skipped, plain->taken);
}

// The gradient of the layer's result is the input `slope`.
static PlainScaler start_scaler(int setting, int target) {
  begin_function("train");
  settings[setting].set_precision();
  nn_sgd("opt", nn_sum(nn_mul(nn_linear("fc", nn_ones(3), 2), nn_input("slope", NN_F32, 1))), .lr = 0);
  start(target);
  fill_variable("fc.weight", 0); // so that the loss is finite with any finite slope
  fill_variable("fc.bias", 0);
  PlainScaler plain = {.rules = settings[setting].rules, .scale = settings[setting].rules.initial};
  expect_state(&plain);
  return plain;
}

static void take_step(PlainScaler *plain, float slope) {
  const Rules *rules = &plain->rules;
  if (fabsf(slope * plain->scale) < (rules->type == NN_F16 ? 65520 : INFINITY)) {
    plain->taken++;
    plain->good++;
    if (rules->dynamic && plain->good >= rules->interval) {
      plain->scale = fminf(plain->scale * rules->growth, rules->most);
      plain->good = 0;
    }
  } else {
    plain->skipped++;
    plain->good = 0;
    if (rules->dynamic)
      plain->scale = fmaxf(plain->scale * rules->backoff, rules->least);
  }
  CALL("train", 0, &slope);
  expect_state(plain);
}

// Spares most of the wait for the next growth.
static void hasten(PlainScaler *plain, int steps_left) {
  plain->good = plain->rules.interval > steps_left ? plain->rules.interval - steps_left : 0;
  set_variable("opt.good_steps", &plain->good);
}

static float hopeless_slope(void) { return (const float[]){INFINITY, -INFINITY, NAN}[draw(3)]; }

// Around where f16 overflows at the scale in hand.
static float risky_slope(const PlainScaler *plain) { return (float)(draw(200000) - 100000) / plain->scale; }

START_TEST(random_overflows_move_the_scale_by_the_rules) {
  PlainScaler plain = start_scaler(_i / TARGETS, _i);
  int rises = 0, falls = 0;
  for (int step = 0; step < 400; step++) {
    if (draw(4) == 0)
      hasten(&plain, 1 + draw(3));
    float before = plain.scale;
    int kind = draw(12);
    take_step(&plain, kind == 0 ? hopeless_slope() : kind < 3 ? risky_slope(&plain) : 0.01F);
    rises += plain.scale > before;
    falls += plain.scale < before;
  }
  ck_assert(plain.skipped > 10 && plain.taken > 10);
  ck_assert(!plain.rules.dynamic || (rises > 10 && falls > 10));

  for (int step = 0; step < 90; step++)
    take_step(&plain, hopeless_slope());
  EXPECT_SAME(get_real("opt.loss_scale"), plain.rules.dynamic ? plain.rules.least : plain.rules.initial);
  for (int step = 0; step < 60; step++) {
    hasten(&plain, 1);
    take_step(&plain, 0.01F);
  }
  EXPECT_SAME(get_real("opt.loss_scale"), plain.rules.dynamic ? plain.rules.most : plain.rules.initial);
}
END_TEST

START_TEST(growth_takes_a_whole_interval_in_a_row) {
  PlainScaler plain = start_scaler(_i, X86);
  const Rules *rules = &plain.rules;
  for (int64_t step = 1; step < rules->interval; step++)
    take_step(&plain, 0.01F);
  take_step(&plain, INFINITY);
  for (int64_t step = 1; step < rules->interval; step++)
    take_step(&plain, 0.01F);
  EXPECT_SAME(get_real("opt.loss_scale"), rules->initial * rules->backoff);
  take_step(&plain, 0.01F);
  EXPECT_SAME(get_real("opt.loss_scale"), rules->initial * rules->backoff * rules->growth);
}
END_TEST

START_TEST(a_reset_restores_the_models_own_initial_scale) {
  PlainScaler plain = start_scaler(1, _i);
  take_step(&plain, NAN);
  take_step(&plain, 1);
  expect_ok(nncc_reset_scaler(instance, "opt"));
  expect_state(&(PlainScaler){.scale = 4096, .taken = 1});
}
END_TEST

START_TEST(the_scale_can_be_read_before_its_optimizer) {
  begin_function("train");
  nn_mixed_precision(NN_F16, .init_scale = 48);
  nn_output("before", nn_read("opt.loss_scale"));
  nn_output("skipped_before", nn_read("opt.skipped_steps"));
  nn_sgd("opt", nn_sum(nn_linear("fc", nn_input("x", NN_F32, 1), 2)));
  nn_output("after", nn_read("opt.loss_scale"));
  start(_i);
  float x = INFINITY, before = 0, after = 0;
  for (int64_t step = 0, skipped = -1; step < 2; step++) {
    CALL("train", 0, &x, &before, &skipped, &after);
    EXPECT_SAME(before, 48 >> step);
    EXPECT_SAME(after, 24 >> step);
    ck_assert_int_eq(skipped, step);
  }
}
END_TEST

START_TEST(functions_share_the_scaler_of_an_optimizer) {
  for (int i = 0; i < 2; i++) {
    begin_function(i ? "second" : "first");
    nn_mixed_precision(NN_F16, .init_scale = 48);
    nn_sgd("opt", nn_sum(nn_linear("fc", nn_input("x", NN_F32, 1), 2)));
  }
  start(X86);
  CALL("first", 0, &(float){NAN});
  CALL("second", 0, &(float){NAN});
  CALL("first", 0, &(float){1});
  expect_state(&(PlainScaler){.scale = 12, .good = 1, .skipped = 2, .taken = 1});
}
END_TEST

void add_scaler_tests(TCase *tests) {
  tcase_add_loop_test(tests, random_overflows_move_the_scale_by_the_rules, 0, TARGETS * COUNT_OF(settings));
  tcase_add_loop_test(tests, growth_takes_a_whole_interval_in_a_row, 0, PRESETS);
  tcase_add_loop_test(tests, a_reset_restores_the_models_own_initial_scale, 0, TARGETS);
  tcase_add_loop_test(tests, the_scale_can_be_read_before_its_optimizer, 0, TARGETS);
  tcase_add_test(tests, functions_share_the_scaler_of_an_optimizer);
}
