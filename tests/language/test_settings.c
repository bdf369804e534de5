// Settings as variables and as tensors, and gradients that a model gives. test_curves.c holds them to PyTorch's.
#include "recording.h"

#include "support/compiled.h"

static nn_tensor weighted_sum(const char *parameter, const char *input) {
  return nn_sum(nn_mul(nn_param(parameter, nn_ones(2)), nn_input(input, NN_F32, 2)));
}

START_TEST(a_setting_is_a_variable_if_it_has_an_effect_or_is_a_given_decay) {
  begin_function("a");
  nn_tensor loss = weighted_sum("w", "x");
  nn_sgd("plain", nn_dropout("none", loss, 0), .momentum = 0);
  nn_sgd("zero", nn_dropout("off", loss, 0.5, .training = false), .lr = nn_ones(), .weight_decay = 0);
  finish();
  ck_assert_str_eq(variable_names(), "nncc.seed plain.lr plain.step w zero.step zero.weight_decay");
}
END_TEST

START_TEST(calls_that_disagree_each_keep_their_number) {
  begin_function("run");
  nn_tensor loss = nn_add(weighted_sum("a", "x"), weighted_sum("b", "y"));
  nn_sgd("opt", loss, .lr = 1, .params = "a", .weight_decay = 0.25);
  nn_sgd("opt", loss, .params = "b", .weight_decay = 0.5);
  finish();
  give("x", VALUES(0, 1));
  give("y", VALUES(0, 1));
  call("run", 0);
  expect_values(variable("a"), VALUES(0.75, -0.25));
  expect_values(variable("b"), VALUES(0.5, -0.5));
  expect_values(variable("opt.weight_decay_2"), VALUES(0.5));
  expect_values(variable("opt.step"), VALUES(1));
}
END_TEST

START_TEST(a_group_holds_in_later_functions_and_follows_what_it_does_not_set) {
  for (int f = 0; f < 2; f++) {
    begin_function(f ? "later" : "first");
    nn_tensor loss = nn_add(weighted_sum("a", "x"), weighted_sum("b", "y"));
    if (!f)
      nn_param_group("opt", "g", "b", .lr_scale = 0.5);
    nn_sgd("opt", loss, .lr = 1);
  }
  finish();
  give("x", VALUES(1, 2));
  give("y", VALUES(1, 2));
  set_variable("opt.lr", VALUES(2));
  call("later", 0);
  expect_values(variable("a"), VALUES(-1, -3));
  expect_values(variable("b"), VALUES(0, -1));
}
END_TEST

// 1 - 0.999f is 1.3e-5 off, and 0.99999999f is 1.
START_TEST(a_beta_keeps_the_digits_that_the_model_gave) {
  double beta = _i ? 0.99999999 : 0.999;
  begin_function("run");
  nn_adam("opt", weighted_sum("w", "x"), .lr = 0.5, .beta2 = beta);
  Compiled *compiled = compiled_create(finish(), (Build){.cpu = "native"});
  float x[] = {1, -1}, squares[2], w[2];
  ck_assert_int_eq(compiled_call(compiled, function_named("run"), with_rows(0), (void *[]){x}), 0);
  compiled_get(compiled, variable_named("opt.w.exp_avg_sq"), squares);
  compiled_get(compiled, variable_named("w"), w);
  expect_close(squares[0] / (1 - beta), 1, 2e-7, "the average square");
  expect_close(w[0], 0.5, 3e-7, "w");
  compiled_destroy(compiled);
}
END_TEST

START_TEST(a_tensor_out_of_range_fails_the_step) {
  static const char *const inputs[] = {"lr", "scale", "beta", "decay", "p", "assigned"};
  static const double wrong[] = {NAN, INFINITY, 1, -1, 1.5, -0.5};
  static const char *const messages[] = {"nn_adam: .lr must be finite",
                                         "nn_adam: .lr_scale must be finite",
                                         "nn_adam: .beta2 must be at least 0 and below 1",
                                         "nn_param_group: .weight_decay must be finite and not negative",
                                         "nn_dropout: the probability must be from 0 to 1",
                                         "nn_assign: opt.beta1 must be at least 0 and below 1"};
  begin_function("run");
  nn_tensor in[COUNT_OF(inputs)];
  for (int i = 0; i < COUNT_OF(inputs); i++) {
    in[i] = nn_input(inputs[i], NN_F32);
    give(inputs[i], VALUES(i == _i ? wrong[i] : 0.5));
  }
  nn_assign("opt.beta1", in[5]);
  nn_param_group("opt", "g", "w", .weight_decay = in[3]);
  nn_adam("opt", nn_dropout("d", weighted_sum("w", "x"), in[4]), .lr = in[0], .lr_scale = in[1], .beta2 = in[2]);
  finish();
  expect_contains(call("run", 0), messages[_i]);
  expect_values(variable("w"), VALUES(1, 1));
  expect_values(variable("opt.beta1"), VALUES(0.9F));
}
END_TEST

// Attention gives the mean of its factors, as its scores are equal and its values are 1.
static nn_tensor drop(int form, const char *stream, nn_tensor p) {
  if (form == 0)
    return p.nn_number_ == 0.75 ? nn_dropout(stream, nn_ones(200), 0.75) : nn_dropout(stream, nn_ones(200), p);
  nn_tensor x = nn_ones(form == 1 ? 8 : 32, 1);
  return nn_scaled_dot_product_attention(x, x, x, .dropout_p = p, .stream = stream);
}

START_TEST(a_rate_of_dropout_that_is_set_is_as_one_that_is_a_tensor) {
  begin_function("by_variable");
  nn_output("y", drop(_i, "d", (nn_tensor){0.75}));
  begin_function("by_tensor");
  nn_output("y", drop(_i, "d", nn_input("p", NN_F32)));
  Program *program = finish();
  static const double rates[] = {0.75, 0, 0.25, 1};
  for (int r = 0; r < COUNT_OF(rates); r++) {
    restart(0);
    give("p", VALUES(rates[r]));
    call("by_tensor", 0);
    Values wanted = output("y");
    restart(0);
    set_variable("nncc.dropout.d", VALUES(rates[r]));
    call("by_variable", 0);
    expect_values(output("y"), wanted);
    double mean = 0;
    for (int i = 0; i < wanted.count; i++) {
      mean += wanted.at[i] / (double)wanted.count;
      if (_i == 0 && wanted.at[i] != 0)
        expect_close(wanted.at[i], 1 / (1 - rates[r]), 1e-12, "a kept element");
    }
    expect_close(mean, rates[r] < 1, r % 2 ? 1e-12 : 0.5, "the mean");
  }
  expect_build_matches_reference(program, (Build){.cpu = "native"});
}
END_TEST

START_TEST(a_list_has_the_parameters_in_the_order_of_their_definitions) {
  begin_function("run");
  nn_freeze("b");
  nn_param("c", nn_full(3));
  nn_state("s", nn_ones());
  nn_param("b", nn_full(2));
  nn_param("a", nn_full(1));
  nn_assign("a", 5);
  nn_parameters all = nn_named_parameters("*"), trainable = nn_named_parameters("!c", .trainable = true);
  ck_assert_str_eq(nn_name("%d %s %s %s", all.count, all.names[0], all.names[1], all.names[2]), "3 c b a");
  ck_assert_str_eq(nn_name("%d %s", trainable.count, trainable.names[0]), "1 a");
  nn_tensor *gradients = nn_grads(nn_mul(all.values[0], all.values[2]), all);
  for (int i = 0; i < all.count; i++)
    nn_output(all.names[i], gradients[i]);
  finish();
  call("run", 0);
  expect_values(output("c"), VALUES(5));
  expect_values(output("b"), VALUES(0));
  expect_values(output("a"), VALUES(3));
}
END_TEST

START_TEST(given_gradients_need_no_loss_and_must_be_finite) {
  int calls = 1 + _i;
  begin_function("run");
  nn_param("w", nn_ones(2));
  nn_set_grad("w", nn_input("g", NN_F32, 2));
  nn_sgd("opt", nn_zeros(), .lr = 1, .accumulate = calls);
  finish();
  give("g", VALUES(1, INFINITY));
  expect_contains(call("run", 0), "the gradient that was given for \"w\" holds NaN or infinity");
  for (int c = 0; c < calls; c++) {
    give("g", VALUES(c, 3));
    ck_assert_ptr_null(call("run", 0));
  }
  expect_values(variable("w"), VALUES(1 - (calls - 1) / 2.0, -2));
}
END_TEST

START_TEST(a_batch_without_labels_gives_no_gradient) {
  begin_function("run");
  nn_dim rows = nn_batch(2);
  nn_tensor b = nn_param("b", nn_zeros(2)), loss = nn_cross_entropy(nn_expand(b, rows, 2), nn_input("y", NN_I32, rows));
  nn_set_grad("b", nn_grad(loss, b));
  nn_sgd("opt", loss, .lr = 1, .accumulate = 2);
  finish();
  give("y", VALUES(-100, -100));
  ck_assert_ptr_null(call("run", 2));
  give("y", VALUES(0, 0));
  ck_assert_ptr_null(call("run", 2));
  expect_values(variable("b"), VALUES(0.5, -0.5));
}
END_TEST

// The gradient is `size`. Unscaled, f16 rounds 2^-30 to 0; scaled, it cannot hold 2, and the clamp would hide that.
START_TEST(given_gradients_have_the_loss_scale_and_its_verdict) {
  begin_function("run");
  nn_mixed_precision(NN_F16);
  nn_tensor y = nn_matmul(nn_ones(1, 1), nn_param("w", nn_zeros(1, 1)));
  nn_tensor loss = nn_mul(nn_sum(y), nn_input("size", NN_F32));
  nn_tensor gradient = nn_grads(loss, nn_named_parameters("w"), .optimizer = "opt")[0];
  nn_set_grad("w", nn_add(nn_clamp(gradient, -1, 1), nn_input("noise", NN_F32)));
  nn_sgd("opt", _i ? loss : nn_zeros(), .lr = 0x1p30);
  finish();
  static const double steps[][4] = {{0x1p-30, 0, -1, 65536}, {2, 0, -1, 32768}, {0x1p-30, NAN, -1, 16384}};
  for (int s = 0; s < COUNT_OF(steps); s++) {
    give("size", VALUES(steps[s][0]));
    give("noise", VALUES(steps[s][1]));
    ck_assert_ptr_null(call("run", 0));
    expect_values(variable("w"), VALUES(steps[s][2]));
    expect_values(variable("opt.loss_scale"), VALUES(steps[s][3]));
  }
  expect_values(variable("opt.step"), VALUES(1));
}
END_TEST

void add_settings_tests(TCase *tests) {
  tcase_add_test(tests, a_setting_is_a_variable_if_it_has_an_effect_or_is_a_given_decay);
  tcase_add_test(tests, calls_that_disagree_each_keep_their_number);
  tcase_add_test(tests, a_group_holds_in_later_functions_and_follows_what_it_does_not_set);
  tcase_add_loop_test(tests, a_beta_keeps_the_digits_that_the_model_gave, 0, 2);
  tcase_add_loop_test(tests, a_tensor_out_of_range_fails_the_step, 0, 6);
  tcase_add_loop_test(tests, a_rate_of_dropout_that_is_set_is_as_one_that_is_a_tensor, 0, 3);
  tcase_add_test(tests, a_list_has_the_parameters_in_the_order_of_their_definitions);
  tcase_add_loop_test(tests, given_gradients_need_no_loss_and_must_be_finite, 0, 2);
  tcase_add_test(tests, a_batch_without_labels_gives_no_gradient);
  tcase_add_loop_test(tests, given_gradients_have_the_loss_scale_and_its_verdict, 0, 2);
}
