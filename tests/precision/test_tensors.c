// Tensors whose own type has 16 bits: inputs, outputs, state and constants.
#include "support/application.h"

enum { ROWS = 5, WIDTH = 19 };

#define EXPECT_TYPE(x, wanted) ck_assert_str_eq(type_name(((const Node *)(x).nn_node_)->type), wanted)

START_TEST(results_have_pytorchs_types) {
  Half half = halves[_i];
  begin_function("f");
  nn_tensor x = nn_input("x", half.type, 3, 3), other = nn_input("other", halves[1 - _i].type, 3, 3);
  nn_tensor wide = nn_ones(3, 3), indices = nn_arange(3);
  EXPECT_TYPE(nn_add(x, x), half.name);
  EXPECT_TYPE(nn_mul(x, 0.1), half.name);
  EXPECT_TYPE(nn_mul(x, nn_sum(wide)), half.name);
  EXPECT_TYPE(nn_add(x, indices), half.name);
  EXPECT_TYPE(nn_add(x, wide), "f32");
  EXPECT_TYPE(nn_add(x, other), "f32");
  EXPECT_TYPE(nn_gelu(x), half.name);
  EXPECT_TYPE(nn_clamp(x, 0, 1), half.name);
  EXPECT_TYPE(nn_where(nn_gt(wide, 0), x, 0), half.name);
  EXPECT_TYPE(nn_lt(x, 1), "bool");
  EXPECT_TYPE(nn_isfinite(x), "bool");
  EXPECT_TYPE(nn_detach(x), half.name);
  EXPECT_TYPE(nn_cast(indices, half.type), half.name);
  EXPECT_TYPE(nn_cast(x, NN_I32), "i32");

  EXPECT_TYPE(nn_transpose(x, 0, 1), half.name);
  EXPECT_TYPE(nn_flatten(x), half.name);
  EXPECT_TYPE(nn_narrow(x, 0, 1, 2), half.name);
  EXPECT_TYPE(nn_index_select(x, 0, indices), half.name);
  EXPECT_TYPE(nn_cat(0, x, x), half.name);
  EXPECT_TYPE(nn_cat(0, x, wide), "f32");
  EXPECT_TYPE(nn_matmul(x, x), half.name);
  EXPECT_TYPE(nn_grad(nn_sum(x), x), half.name);

  EXPECT_TYPE(nn_sum(x), "f32");
  EXPECT_TYPE(nn_amax(x, .dim = 0), "f32");
  EXPECT_TYPE(nn_std(x), "f32");
  EXPECT_TYPE(nn_argmax(x), "i32");
  EXPECT_TYPE(nn_softmax(x, 1), "f32");
  EXPECT_TYPE(nn_linear_scan(x, x), "f32");
  EXPECT_TYPE(nn_mse_loss(x, x, .reduction = NN_NONE), "f32");
  EXPECT_TYPE(nn_cross_entropy(x, indices), "f32");
  EXPECT_TYPE(nn_linear("fc", x, 2), "f32");
  nn_mixed_precision(half.type);
  EXPECT_TYPE(nn_linear("fc", x, 2), "f32");
  EXPECT_TYPE(nn_matmul(x, x), half.name); // a region changes no type
  EXPECT_TYPE(nn_matmul(other, other), halves[1 - _i].name);
  EXPECT_TYPE(nn_matmul(x, wide), "f32");
}
END_TEST

START_TEST(each_elementwise_call_rounds_but_a_sum_does_not) {
  Half half = halves[_i / TARGETS];
  begin_function("run");
  nn_tensor x = nn_input("x", half.type, nn_batch(ROWS), WIDTH);
  nn_output("y", nn_transpose(nn_sub(nn_mul(x, 1.7), x), 0, 1));
  nn_output("sum", nn_sum(x));
  start(_i);
  const nncc_function_info *info = nncc_find_function(instance, "run");
  ck_assert_int_eq(info->inputs[0]->type, half.type == NN_F16 ? NNCC_F16 : NNCC_BF16);
  ck_assert_int_eq(info->outputs[0]->type, info->inputs[0]->type);
  for (int rows = ROWS; rows > 0; rows -= 2) {
    uint16_t *in = NEW_ARRAY(test_arena(), uint16_t, rows *WIDTH), out[ROWS * WIDTH + 1] = {0};
    float sum = 0, wanted_sum = 0;
    for (int i = 0; i < rows * WIDTH; i++)
      in[i] = bits_of(half, (float)(1 + draw(2000)));
    CALL("run", rows, in, out, &sum);
    for (int i = 0; i < rows * WIDTH; i++) {
      float value = value_in(half, in[i]), product = value_in(half, bits_of(half, value * 1.7F));
      EXPECT_SAME(value_in(half, out[i % WIDTH * rows + i / WIDTH]), value_in(half, bits_of(half, product - value)));
      wanted_sum += value;
    }
    ck_assert_uint_eq(out[rows * WIDTH], 0);
    EXPECT_SAME(sum, wanted_sum);
  }
}
END_TEST

START_TEST(state_and_constants_hold_16_bits) {
  Half half = halves[_i / TARGETS];
  const uint16_t initial[] = {bits_of(half, 1), bits_of(half, 1 / half.ulp * 2), bits_of(half, -INFINITY)};
  begin_function("count");
  nn_assign("s.count", nn_add(nn_state("s.count", nn_constant(initial, half.type, 3)), 1));
  nn_ema("slow", "s", 0.5);
  begin_function("fill");
  nn_assign("s.count", 0.1);
  start(_i);
  ck_assert_int_eq(nncc_find_variable(instance, "slow.count")->bytes, sizeof initial);
  ck_assert_int_eq(memcmp(get_variable("s.count"), initial, sizeof initial), 0);
  CALL("count", 0, NULL);
  CALL("count", 0, NULL);
  const uint16_t counted[] = {bits_of(half, 3), initial[1], initial[2]}; // from the second on, 1 is too little
  ck_assert_int_eq(memcmp(get_variable("s.count"), counted, sizeof counted), 0);
  ck_assert_uint_eq(*(uint16_t *)get_variable("slow.count"), bits_of(half, 2.25F));
  CALL("fill", 0, NULL);
  ck_assert_uint_eq(((uint16_t *)get_variable("s.count"))[2], bits_of(half, 0.1F));
  set_variable("s.count", initial);
  CALL("count", 0, NULL);
  ck_assert_uint_eq(*(uint16_t *)get_variable("s.count"), bits_of(half, 2));
}
END_TEST

// In a region of either type.
START_TEST(a_16_bit_input_trains_as_its_f32_values_do) {
  Half half = halves[_i / TARGETS % HALVES];
  for (int is_small = 0; is_small < 2; is_small++) {
    begin_function(is_small ? "narrow" : "wide");
    nn_mixed_precision(halves[_i / TARGETS / HALVES].type, .init_scale = 1);
    nn_tensor x = nn_input("x", is_small ? half.type : NN_F32, nn_batch(ROWS), WIDTH);
    nn_sgd("opt", nn_sum(nn_linear("fc", x, 3)), .lr = 1); // every sum of the gradient is exact
  }
  start(_i);
  uint16_t narrow[ROWS * WIDTH];
  float wide[ROWS * WIDTH];
  for (int i = 0; i < ROWS * WIDTH; i++) {
    narrow[i] = bits_of(half, (float)draw(2000));
    wide[i] = value_in(half, narrow[i]);
  }
  CALL("wide", ROWS - 2, wide);
  Snapshot from_wide = take_snapshot();
  expect_ok(nncc_reset(instance, 0));
  CALL("narrow", ROWS - 2, narrow);
  ck_assert_str_eq(changed_since(from_wide), "");
  ck_assert_int_eq(get_count("opt.step"), 1);
}
END_TEST

void add_tensors_tests(TCase *tests) {
  tcase_add_loop_test(tests, results_have_pytorchs_types, 0, HALVES);
  tcase_add_loop_test(tests, each_elementwise_call_rounds_but_a_sum_does_not, 0, TARGETS * HALVES);
  tcase_add_loop_test(tests, state_and_constants_hold_16_bits, 0, TARGETS * HALVES);
  tcase_add_loop_test(tests, a_16_bit_input_trains_as_its_f32_values_do, 0, TARGETS * HALVES * HALVES);
}
