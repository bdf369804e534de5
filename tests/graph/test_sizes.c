// Formulas of the sizes that a call gives.
#include "graph/sizes.h"
#include "support/shell.h"

static Dim rows, length, keys;

static void declare_sizes(void) {
  SizeTable *table = NEW(test_arena(), SizeTable);
  table->arena = test_arena();
  rows = rows_in(table, 4);
  length = add_dynamic_size(table, "length", 20);
  keys = add_dynamic_size(table, "keys", 9);
}

static Dim plus(Dim dim, int64_t number) { return add_dims(dim, fixed_dim(number)); }

START_TEST(equal_formulas_are_the_same) {
  declare_sizes();
  ck_assert(same_dim(multiply_dims(scale_dim(rows, 3), length), multiply_dims(scale_dim(length, 3), rows)));
  ck_assert(same_dim(add_dims(length, keys), add_dims(keys, length)));
  ck_assert(same_dim(add_dims(length, length), scale_dim(length, 2)));
  ck_assert(same_dim(plus(plus(length, -1), 1), length));
  ck_assert(same_dim(floor_divide_dim(scale_dim(length, 6), 3), scale_dim(length, 2)));
  ck_assert(!same_dim(length, fixed_dim(20)) && !same_dim(multiply_dims(length, length), scale_dim(length, 20)));
}

START_TEST(a_formula_has_a_value_and_a_text) {
  declare_sizes();
  Dim tokens = multiply_dims(rows, plus(length, -1)), windows = floor_divide_dim(plus(length, 1), 2);
  Sizes call = {3, {8, 5}};
  ck_assert(tokens.size == 76 && size_at(tokens, call) == 21);
  ck_assert(windows.size == 10 && size_at(windows, call) == 4);
  ck_assert_str_eq(dim_text(test_arena(), tokens), "rows*(length - 1)");
  ck_assert(follows_rows(tokens) && !follows_rows(windows));
  ck_assert(same_dim(per_row(tokens), plus(length, -1)) && !per_row(multiply_dims(rows, rows)).size);
  ck_assert(same_dim(missing_factor(scale_dim(tokens, 8), scale_dim(rows, 2)), scale_dim(plus(length, -1), 4)));
  ck_assert(!missing_factor(tokens, length).size);
}

START_TEST(a_difference_raises_the_least_size) {
  declare_sizes();
  ck_assert(keep_positive(plus(length, -3)));
  ck_assert_int_eq(least_size(length), 4);
  ck_assert(!keep_positive(plus(rows, -1)) && !keep_positive(plus(add_dims(length, keys), -9)));
  ck_assert(never_exceeds(fixed_dim(4), length) && never_exceeds(length, fixed_dim(20)));
  ck_assert(never_exceeds(keys, add_dims(length, keys)) && !never_exceeds(keys, length));
}

START_TEST(a_quotient_is_bounded_by_its_dividend) {
  declare_sizes();
  for (int divisor = 2; divisor < 8; divisor++)
    for (int shift = 0; shift < 9; shift++) {
      Dim rounded = scale_dim(floor_divide_dim(plus(length, shift), divisor), divisor);
      ck_assert_int_eq(greatest_excess(rounded, length), shift);
      ck_assert_int_eq(greatest_excess(length, rounded), divisor - 1 - shift);
    }
}

void add_sizes_tests(TCase *tests) {
  tcase_add_test(tests, a_quotient_is_bounded_by_its_dividend);
  tcase_add_test(tests, equal_formulas_are_the_same);
  tcase_add_test(tests, a_formula_has_a_value_and_a_text);
  tcase_add_test(tests, a_difference_raises_the_least_size);
}
