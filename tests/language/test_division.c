// Signs, ties and special values of rounding and division. The values are PyTorch's.
#include "recording.h"

#include "support/compiled.h"

static Program *record_divisions(nn_type type, int64_t count) {
  begin_function("run");
  nn_tensor a = nn_input("a", type, count), b = nn_input("b", type, count);
  nn_output("floor", nn_floor_divide(a, b));
  nn_output("remainder", nn_remainder(a, b));
  nn_output("trunc", nn_div(a, b, .rounding_mode = "trunc"));
  nn_output("fmod", nn_fmod(a, b));
  return finish();
}

static void expect_compiled_code_agrees(Program *program) {
  const char *const processors[] = {"native", GPU};
  for (int i = 0; i < COUNT_OF(processors); i++) {
    Compiled *compiled = compiled_create(program, (Build){.cpu = processors[i]});
    expect_call_matches_reference(compiled, function_named("run"), with_rows(0), packed_arguments());
    compiled_destroy(compiled);
  }
}

START_TEST(integers_have_pytorchs_signs_and_the_least_wraps_around) {
  const double least = _i ? (double)INT64_MIN : INT32_MIN;
  Program *program = record_divisions(_i ? NN_I64 : NN_I32, 6);
  give("a", VALUES(7, -7, 7, -7, -6, least));
  give("b", VALUES(2, 2, -2, -2, 3, -1));
  ck_assert_ptr_null(call("run", 0));
  expect_values(output("floor"), VALUES(3, -4, -4, 3, -2, least));
  expect_values(output("remainder"), VALUES(1, 1, -1, -1, 0, 0));
  expect_values(output("trunc"), VALUES(3, -3, -3, 3, -2, least));
  expect_values(output("fmod"), VALUES(1, -1, 1, -1, 0, 0));
  expect_compiled_code_agrees(program);
}
END_TEST

START_TEST(an_integer_divided_by_zero_is_a_fault) {
  Program *program = record_divisions((nn_type[]){NN_I32, NN_I64, NN_U8}[_i], 2);
  give("a", VALUES(7, 7));
  give("b", VALUES(2, 0));
  expect_contains(call("run", 0), "nn_floor_divide: an integer is divided by zero");
  expect_compiled_code_agrees(program);
}
END_TEST

START_TEST(a_divisor_that_cannot_be_zero_is_not_checked) {
  begin_function("run");
  nn_tensor i = nn_input("i", NN_I32, 3);
  nn_output("y", nn_add(nn_remainder(i, 7), nn_floor_divide(7, nn_clamp(i, 1, 9))));
  finish();
  ck_assert_ptr_null(function_named("run")->fault);
}
END_TEST

START_TEST(a_floored_quotient_of_floats_agrees_with_the_remainder) {
  record_divisions(NN_F32, 6);
  give("a", VALUES(1, -7.5, 1, -1, INFINITY, 0x1p100));
  give("b", VALUES(0.1F, 2, 0, INFINITY, 2, 3));
  ck_assert_ptr_null(call("run", 0));
  expect_values(output("floor"), VALUES(9, -4, INFINITY, -1, NAN, 0x1p100 / 3));
  expect_values(output("remainder"), VALUES(1 - 9 * (double)0.1F, 0.5, NAN, INFINITY, NAN, 1));
  expect_values(output("fmod"), VALUES(1 - 9 * (double)0.1F, -1.5, NAN, -1, NAN, 1));
}
END_TEST

START_TEST(a_tie_is_rounded_to_the_even_number) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, 6);
  nn_output("round", nn_round(x));
  nn_output("ceil", nn_ceil(x));
  nn_output("trunc", nn_trunc(x));
  Program *program = finish();
  give("x", VALUES(0.5, 1.5, 2.5, -2.5, -0.25, 3e9));
  ck_assert_ptr_null(call("run", 0));
  expect_values(output("round"), VALUES(0, 2, 2, -2, 0, 3e9));
  expect_values(output("ceil"), VALUES(1, 2, 3, -2, 0, 3e9));
  expect_values(output("trunc"), VALUES(0, 1, 2, -2, 0, 3e9));
  ck_assert(signbit(output("ceil").at[4]) && signbit(output("trunc").at[4]));
  expect_compiled_code_agrees(program);
}
END_TEST

void add_division_tests(TCase *tests) {
  tcase_add_loop_test(tests, integers_have_pytorchs_signs_and_the_least_wraps_around, 0, 2);
  tcase_add_loop_test(tests, an_integer_divided_by_zero_is_a_fault, 0, 3);
  tcase_add_test(tests, a_divisor_that_cannot_be_zero_is_not_checked);
  tcase_add_test(tests, a_floored_quotient_of_floats_agrees_with_the_remainder);
  tcase_add_test(tests, a_tie_is_rounded_to_the_even_number);
}
