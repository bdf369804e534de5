// Padding follows a length that each call gives. operations.def has the values at fixed sizes.
#include "recording.h"

#include "support/compiled.h"

enum { LONGEST = 9, LENGTH = 4, ADDED = 3 };

static const struct {
  const char *mode;
  float padded[LENGTH + ADDED];
  bool takes_one_element;
} cases[] = {
    {"constant", {0, 0, 1, 2, 3, 4, 0}, true},
    {"reflect", {3, 2, 1, 2, 3, 4, 3}, false},
    {"replicate", {1, 1, 1, 2, 3, 4, 4}, true},
    {"circular", {3, 4, 1, 2, 3, 4, 1}, false},
};

START_TEST(the_edge_is_that_of_the_call_and_too_short_a_call_fails) {
  begin_function("run");
  nn_output("y", nn_pad(nn_input("x", NN_F32, nn_dynamic("length", LONGEST)), NN_DIMS(2, 1), cases[_i].mode));
  Compiled *compiled = compiled_create(finish(), (Build){.cpu = "native"});
  float x[LENGTH] = {1, 2, 3, 4}, y[LENGTH + ADDED];
  void *arguments[] = {x, y};
  ck_assert_int_eq(compiled_call(compiled, function_named("run"), (Sizes){.dynamic = {LENGTH}}, arguments), 0);
  ck_assert_mem_eq(y, cases[_i].padded, sizeof y);
  int fault = compiled_call(compiled, function_named("run"), (Sizes){.dynamic = {1}}, arguments);
  ck_assert_int_eq(fault == 0, cases[_i].takes_one_element);
  compiled_destroy(compiled);
}
END_TEST

void add_padding_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_edge_is_that_of_the_call_and_too_short_a_call_fails, 0, COUNT_OF(cases));
}
