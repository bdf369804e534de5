// What the fixtures cannot say of the layers: their variables, their random numbers, and that whole networks of them
// train as the reference does, on both targets and in every precision.
#include "recording.h"

#include "support/compiled.h"

static double mean_of(Values values, double power) {
  double sum = 0;
  for (int64_t i = 0; i < values.count; i++)
    sum += pow(values.at[i], power);
  return sum / (double)values.count;
}

static double share_of(Values values, double value) {
  int64_t count = 0;
  for (int64_t i = 0; i < values.count; i++)
    count += values.at[i] == value;
  return (double)count / (double)values.count;
}

START_TEST(variables_have_pytorchs_names_and_first_values) {
  begin_function("run");
  nn_tensor x = nn_embedding("e", nn_arange(2), 100, 100);
  nn_gru_cell("g", nn_rms_norm("r", nn_layer_norm("l", x)), nn_zeros(2, 25));
  nn_lstm_cell("s", x, x, x, .bias = false);
  nn_batch_norm("b", x, .training = true, .affine = false, .track_running_stats = false);
  finish();
  ck_assert_str_eq(variable_names(), "e.weight g.bias_hh g.bias_ih g.weight_hh g.weight_ih l.bias l.weight nncc.seed "
                                     "r.weight s.weight_hh s.weight_ih");
  expect_close(mean_of(variable("e.weight"), 2), 1, 0.05, "the embedding's variance");
  expect_close(mean_of(variable("e.weight"), 4), 3, 0.1, "its kurtosis");
  expect_close(3 * 25 * mean_of(variable("g.weight_ih"), 2), 1, 0.05,
               "a cell's variance, over that of the state's width");
  ck_assert(share_of(variable("l.weight"), 1) == 1 && share_of(variable("r.weight"), 1) == 1);
  ck_assert(share_of(variable("l.bias"), 0) == 1);
}
END_TEST

START_TEST(the_padding_row_starts_as_zeros_and_gets_no_gradient) {
  begin_function("run");
  nn_tensor y = nn_embedding("e", nn_input("ids", NN_U8, nn_batch(9)), 3, 2, .padding_idx = -2);
  nn_output("slope", nn_grad(nn_sum(y), nn_read("e.weight")));
  finish();
  Values weight = variable("e.weight");
  ck_assert(weight.at[2] == 0 && weight.at[3] == 0 && share_of(weight, 0) == 2.0 / 6);
  give("ids", VALUES(2, 1, 0, 2));
  call("run", 4);
  expect_values(output("slope"), VALUES(1, 1, 0, 0, 2, 2));
  const Argument *ids = function_named("run")->inputs.items[0];
  ck_assert(ids->index_rules.count == 1 && ids->index_rules.items[0].limit == 3); // the runtime refuses any other
}
END_TEST

START_TEST(dropout_keeps_the_mean_and_passes_the_gradient_where_it_passes_the_value) {
  begin_function("run");
  nn_tensor x = nn_ones(10000), y = nn_dropout("drop", x, 0.75);
  nn_output("y", y);
  nn_output("slope", nn_grad(nn_sum(y), x));
  nn_output("none", nn_dropout("drop", x, 1));
  nn_output("evaluated", nn_dropout("drop", x, 0.75, .training = false));
  nn_output("all", nn_dropout("drop", x, 0));
  finish();
  call("run", 0);
  expect_close(share_of(output("y"), 0), 0.75, 0.02, "the share dropped");
  expect_close(share_of(output("y"), 4), 1 - share_of(output("y"), 0), 1e-12, "the share kept");
  ck_assert(same_values(output("slope"), output("y")));
  ck_assert(share_of(output("none"), 0) == 1 && share_of(output("evaluated"), 1) == 1 &&
            share_of(output("all"), 1) == 1);
  expect_values(variable("nncc.draws.drop"), VALUES(2));
}
END_TEST

START_TEST(attention_drops_weights_after_the_softmax) {
  begin_function("run");
  nn_tensor keys = nn_ones(2, 1);
  nn_output("y", nn_scaled_dot_product_attention(nn_ones(4000, 1), keys, keys, .dropout_p = 0.5, .stream = "drop"));
  finish();
  call("run", 0);
  for (int kept = 0; kept <= 2; kept++)
    expect_close(share_of(output("y"), kept), kept == 1 ? 0.5 : 0.25, 0.03, "a share of the queries");
}
END_TEST

START_TEST(categorical_follows_the_softmax) {
  static const double chances[] = {0, 0.1, 0.6, 0, 0.3};
  begin_function("run");
  nn_tensor logits = nn_add(nn_log(nn_input("chances", NN_F32, 5)), 1000);
  nn_output("choice", nn_categorical("pick", nn_expand(logits, nn_batch(100), 100, 5)));
  finish();
  give("chances", (Values){TYPE_F32, 5, (double *)chances});
  call("run", 100);
  ck_assert(output("choice").type == TYPE_I32 && output("choice").count == 10000);
  for (int i = 0; i < COUNT_OF(chances); i++)
    expect_close(share_of(output("choice"), i), chances[i], chances[i] ? 0.02 : 0, "a class's share");
}
END_TEST

START_TEST(the_gradient_of_a_split_is_one_concatenation) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, 7), sum = nn_zeros();
  for (int i = 0; i < 12; i++)
    sum = nn_add(sum, nn_mul(nn_narrow(x, 0, i % 6, 1), i));
  nn_output("slope", nn_grad(sum, x));
  finish();
  call("run", 0);
  expect_values(output("slope"), VALUES(6, 8, 10, 12, 14, 16, 0));
  int concatenations = 0;
  FOR_EACH (node, function_named("run")->nodes)
    concatenations += node->op == OP_CONCAT;
  ck_assert_int_eq(concatenations, 1);
}
END_TEST

static nn_tensor convolutional(nn_dim rows) {
  nn_tensor x = nn_conv2d("conv", nn_input("x", NN_F32, rows, 2, 6, 7), 5, 3, .padding = 1, .bias = false);
  x = nn_max_pool2d(nn_relu(nn_batch_norm("bn", x, .training = true)), 2);
  x = nn_avg_pool2d(nn_interpolate(x, .scale_factor = 2), 3, .stride = 2, .padding = 1);
  x = nn_max_pool1d(nn_conv1d("line", nn_flatten(x, 2), 3, 2), 3, .stride = 2, .padding = 1);
  return nn_flatten(x, 1);
}

static nn_tensor transformer(nn_dim rows) {
  nn_tensor x = nn_embedding("embed", nn_input("ids", NN_I32, rows, 5), 7, 6, .padding_idx = 0);
  nn_tensor qkv = nn_transpose(nn_reshape(nn_linear("qkv", nn_layer_norm("ln", x), 18), rows, 5, 6, 3), 1, 2);
  nn_tensor heads =
      nn_scaled_dot_product_attention(nn_narrow(qkv, 1, 0, 2), nn_narrow(qkv, 1, 2, 2), nn_narrow(qkv, 1, 4, 2),
                                      .is_causal = true, .dropout_p = 0.25, .stream = "drop");
  x = nn_add(x, nn_flatten(nn_transpose(heads, 1, 2), 2));
  return nn_flatten(nn_gelu(nn_rms_norm("rms", x), .approximate = "tanh"), 1);
}

static void halved(nn_backward b) { b.grad_inputs[0] = nn_mul(b.grad_output, 0.5); }

static nn_tensor recurrent(nn_dim rows) {
  nn_tensor x = nn_input("x", NN_F32, rows, 2, 3), h = nn_input("h", NN_F32, rows, 5);
  for (int t = 0; t < 2; t++)
    h = nn_gru_cell("gru", nn_squeeze(nn_narrow(x, 1, t, 1), 1), h);
  nn_lstm_state state = nn_lstm_cell("lstm", nn_dropout("drop", h, 0.25), nn_custom_gradient(h, halved, NULL, h), h);
  nn_output("sample", nn_categorical("pick", state.c));
  return nn_batch_norm("bn", state.h, .training = true, .eps = 0.1);
}

static nn_tensor (*const networks[])(nn_dim) = {convolutional, transformer, recurrent};
static const nn_type precisions[] = {NN_F32, NN_BF16, NN_F16};

START_TEST(networks_train_as_the_reference_does) {
  begin_function("train");
  nn_mixed_precision(precisions[_i % COUNT_OF(precisions)], .init_scale = 256);
  nn_dim rows = nn_batch(5);
  nn_tensor logits = nn_linear("head", networks[_i / COUNT_OF(precisions)](rows), 3);
  nn_tensor loss = nn_cross_entropy(logits, nn_input("label", NN_I32, rows));
  nn_sgd("opt", loss, .lr = 0.1, .lr_scale = nn_cosine_decay(nn_read("opt.step"), 9));
  nn_output("loss", loss);
  const Program *program = finish();
  expect_build_matches_reference(program, (Build){.cpu = "native"});
  expect_build_matches_reference(program, (Build){.cpu = GPU});
}
END_TEST

void add_layers_tests(TCase *tests) {
  tcase_add_test(tests, variables_have_pytorchs_names_and_first_values);
  tcase_add_test(tests, the_padding_row_starts_as_zeros_and_gets_no_gradient);
  tcase_add_test(tests, dropout_keeps_the_mean_and_passes_the_gradient_where_it_passes_the_value);
  tcase_add_test(tests, attention_drops_weights_after_the_softmax);
  tcase_add_test(tests, categorical_follows_the_softmax);
  tcase_add_test(tests, the_gradient_of_a_split_is_one_concatenation);
  tcase_add_loop_test(tests, networks_train_as_the_reference_does, 0, COUNT_OF(networks) * COUNT_OF(precisions));
}
