// An optimizer comes back only to its like, and a run goes on only with the optimizers that it had.
#include "common.h"

#include <math.h>

static nncc_model *model_with(const char *optimizer) {
  const char *body =
      "nn_tensor loss = nn_mean(nn_mul(nn_param(\"w\", nn_ones()), nn_input(\"x\", NN_F32, nn_batch(2))))";
  return model_of(arena_format(test_arena(), "%s; %s", body, optimizer));
}

static nncc_status fit(nncc_model *model, int64_t epochs, bool resume) {
  return nncc_fit(model, "f", 4, INPUTS(points), RUN_OPTIONS(.epochs = epochs, .resume = resume), NULL);
}

static nncc_model *train_and_save(const char *optimizer) {
  nncc_model *model = model_with(optimizer);
  expect_ok(fit(model, 1, false));
  expect_ok(nncc_save(model, FILE_NAME));
  return model;
}

#define SGD "nn_sgd(\"opt\", loss)"
#define MOMENTUM "nn_sgd(\"opt\", loss, .momentum = 0.9)"
#define ADAM "nn_adam(\"opt\", loss)"

static const char *const changes[][3] = {
    {SGD, ADAM, "the optimizer opt is an nn_adam, and was an nn_sgd"},
    {ADAM, "nn_adamw(\"opt\", loss)", "is an nn_adamw, and was an nn_adam"},
    {SGD, MOMENTUM, "without the moment opt.w.momentum_buffer"},
    {MOMENTUM, SGD, "with the moment opt.w.momentum_buffer"},
    {ADAM, "nn_adam(\"opt\", loss, .amsgrad = true)", "opt.w.max_exp_avg_sq"},
    {"nn_sgd(\"descent\", loss)", SGD, "the run had the optimizer descent, which the program lacks"},
    {"(void)loss", SGD, "the run had no optimizer opt"},
};

START_TEST(another_optimizer_starts_afresh_and_cannot_resume) {
  nncc_model *trained = train_and_save(changes[_i][0]), *model = model_with(changes[_i][1]);
  expect_ok(nncc_load(model, FILE_NAME, 0));
  ck_assert(have_same_variable(model, trained, "w"));
  expect_values(model, "opt.step=0");
  expect_contains(nncc_fit_position(model)->conflict, changes[_i][2]);
  expect_refused(fit(model, 2, true), NNCC_ERROR_ARGUMENT, changes[_i][2]);

  Bytes again = snapshot(model);
  expect_ok(nncc_load_memory(model, again.data, again.count, 0));
  expect_refused(fit(model, 2, true), NNCC_ERROR_ARGUMENT, "made no run");
  expect_ok(fit(model, 1, false));
  expect_ok(fit(model, 2, true));
}
END_TEST

START_TEST(a_scaler_or_accumulation_makes_no_other_optimizer) {
  train_and_save(ADAM);
  nncc_model *model = model_with("nn_mixed_precision(NN_F16); nn_adam(\"opt\", loss, .accumulate = 2)");
  expect_ok(nncc_load(model, FILE_NAME, 0));
  expect_values(model, "opt.step=2");
  expect_ok(fit(model, 2, true));
}
END_TEST

// This fails when optimizers gain a variable that loading does not know for theirs.
START_TEST(no_variable_of_an_optimizer_keeps_a_checkpoint_from_serving_prediction) {
  nncc_model *trained = train_and_save("nn_mixed_precision(NN_F16);"
                                       "nn_param_group(\"a\", \"x.y\", \"w\", .lr = 0.1, .beta1 = 0.5);"
                                       "loss = nn_dropout(\"d\", nn_dropout(\"d\", loss, 0.1), 0.2);"
                                       "nn_adamw(\"a\", loss, .beta2 = 0.9);"
                                       "nn_adamw(\"a\", loss, .amsgrad = true, .accumulate = 3, .clip_norm = 1);"
                                       "nn_rmsprop(\"a.b\", loss, .centered = true, .momentum = 0.5);"
                                       "nn_sgd(\"c\", nn_mul(loss, nn_sum(nn_randn(\"noise\", 1))))");
  nncc_model *model = model_of("nn_param(\"w\", nn_zeros())");
  expect_ok(nncc_load(model, FILE_NAME, 0));
  ck_assert(have_same_variable(model, trained, "w"));
}
END_TEST

#define SETTINGS                                                                                                       \
  "nn_param_group(\"opt\", \"g\", \"w\", .lr = 0.5); nn_adamw(\"opt\", nn_dropout(\"d\", loss, 0.25), .beta1 = 0.5)"

START_TEST(settings_come_back_with_a_run_but_not_with_its_weights) {
  nncc_model *model = model_with(SETTINGS);
  Bytes start = snapshot(model);
  static const char *const names[] = {"opt.groups.g.lr", "opt.beta1", "nncc.dropout.d"};
  for (int i = 0; i < COUNT_OF(names); i++)
    expect_ok(nncc_set(model, names[i], &(float){0.75F}, sizeof(float)));
  expect_ok(nncc_reseed(model, 5));
  expect_ok(nncc_load_memory(model, start.data, start.count, NNCC_LOAD_WEIGHTS));
  expect_values(model, "opt.groups.g.lr=0.75 opt.beta1=0.75 nncc.dropout.d=0.75");
  expect_ok(nncc_load_memory(model, start.data, start.count, 0));
  expect_values(model, "opt.groups.g.lr=0.5 opt.beta1=0.5 nncc.dropout.d=0.25");
}
END_TEST

START_TEST(a_setting_out_of_range_is_refused_and_changes_nothing) {
  nncc_model *model = model_with(SETTINGS);
  Bytes start = snapshot(model);
  static const struct {
    const char *name;
    float value;
    const char *message;
  } wrong[] = {{"opt.beta2", 1, "opt.beta2 must be at least 0 and below 1, but is 1"},
               {"opt.weight_decay", -1, "must be finite and not negative"},
               {"opt.groups.g.lr", NAN, "must be finite"},
               {"nncc.dropout.d", 1.5F, "must be from 0 to 1"}};
  for (int i = 0; i < COUNT_OF(wrong); i++)
    expect_refused(nncc_set(model, wrong[i].name, &wrong[i].value, sizeof(float)), NNCC_ERROR_ARGUMENT,
                   wrong[i].message);
  write_weights(FILE_NAME, "w=3 opt.beta1=2", "");
  expect_refused(nncc_load(model, FILE_NAME, 0), NNCC_ERROR_FORMAT, "opt.beta1 must be at least 0 and below 1");
  ck_assert(are_same(snapshot(model), start));
}
END_TEST

START_TEST(weights_alone_leave_optimizers_streams_and_the_position) {
  const char *artifact = compile_learner("x86");
  nncc_model *trained = open_model(artifact, 1), *model = open_model(artifact, 2), *wanted = open_model(artifact, 2);
  expect_ok(fit_learner(trained, RUN_OPTIONS(.epochs = 3, .shuffle = 1), NULL));
  expect_ok(nncc_save(trained, FILE_NAME));
  expect_ok(nncc_load(model, FILE_NAME, NNCC_LOAD_WEIGHTS));
  expect_ok(nncc_copy(wanted, trained, "fc*,centre"));
  ck_assert(are_same(snapshot(model), snapshot(wanted)));
}
END_TEST

// Every later runtime must pass these as they stand. The files are from fixtures/released.c, with the seed 1 and the
// first release: four shuffled steps, which end within the second epoch and between two updates.

static nncc_model *open_released(const char *option) {
  MUST_RUN(NNCC, FIXTURES "released.c", option, "-o", "released.so");
  return open_model("released.so", 1);
}

static const char *const released[][2] = {{"-DOPTIMIZER=nn_sgd", FIXTURES "released_sgd.safetensors"},
                                          {"-DOPTIMIZER=nn_adamw", FIXTURES "released_adamw.safetensors"}};

START_TEST(a_released_checkpoint_resumes_between_updates) {
  nncc_model *model = open_released(released[_i][0]), *unbroken = open_model("released.so", 1);
  expect_ok(nncc_load(model, released[_i][1], 0));
  expect_values(model, "opt.step=1 opt.accumulated_calls=1");
  const nncc_progress *result = NULL, *wanted = NULL;
  expect_ok(fit_learner(model, RUN_OPTIONS(.epochs = 2, .shuffle = 1, .resume = 1), &result));
  expect_ok(fit_learner(unbroken, RUN_OPTIONS(.epochs = 2, .shuffle = 1), &wanted));
  ck_assert_double_eq_tol(result->means[0], wanted->means[0], 1e-5);
  float weights[2][6];
  expect_ok(nncc_get(model, "fc.weight", weights[0], sizeof *weights));
  expect_ok(nncc_get(unbroken, "fc.weight", weights[1], sizeof *weights));
  for (int i = 0; i < COUNT_OF(*weights); i++)
    ck_assert_float_eq_tol(weights[0][i], weights[1][i], 1e-5);
}
END_TEST

START_TEST(a_released_checkpoint_serves_prediction_and_tells_its_optimizer_by_the_moments) {
  expect_ok(nncc_load(model_of("nn_linear(\"fc\", nn_ones(1, 3), 2)"), released[_i][1], 0));
  nncc_model *other = open_released(released[1 - _i][0]);
  expect_ok(nncc_load(other, released[_i][1], 0));
  expect_refused(fit_learner(other, RUN_OPTIONS(.epochs = 2, .shuffle = 1, .resume = 1), NULL), NNCC_ERROR_ARGUMENT,
                 "the run had another optimizer");
}
END_TEST

// The gradient is 1. It would enter whole in a first step, and the buffer would be 3.
START_TEST(a_plain_file_hands_over_an_optimizer_that_has_taken_steps) {
  nncc_model *model =
      model_of("nn_sgd(\"opt\", nn_param(\"w\", nn_ones()), .lr = 1, .momentum = 0.5, .dampening = 0.5)");
  write_weights(FILE_NAME, "w=2 opt.step=3 opt.w.momentum_buffer=4", "");
  expect_ok(nncc_load(model, FILE_NAME, 0));
  expect_ok(nncc_call(model, "f", 0, NOTHING, NOTHING));
  expect_values(model, "w=-0.5 opt.step=4 opt.w.momentum_buffer=2.5");
}
END_TEST

void add_optimizers_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_loop_test(tests, another_optimizer_starts_afresh_and_cannot_resume, 0, COUNT_OF(changes));
  tcase_add_test(tests, a_scaler_or_accumulation_makes_no_other_optimizer);
  tcase_add_test(tests, a_plain_file_hands_over_an_optimizer_that_has_taken_steps);
  tcase_add_test(tests, no_variable_of_an_optimizer_keeps_a_checkpoint_from_serving_prediction);
  tcase_add_test(tests, settings_come_back_with_a_run_but_not_with_its_weights);
  tcase_add_test(tests, a_setting_out_of_range_is_refused_and_changes_nothing);
  tcase_add_test(tests, weights_alone_leave_optimizers_streams_and_the_position);
  tcase_add_loop_test(tests, a_released_checkpoint_resumes_between_updates, 0, COUNT_OF(released));
  tcase_add_loop_test(tests, a_released_checkpoint_serves_prediction_and_tells_its_optimizer_by_the_moments, 0,
                      COUNT_OF(released));
}
