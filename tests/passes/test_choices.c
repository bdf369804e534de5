// The three policies behind choose_among.
#include "driver/tuning_cache.h"
#include "support/shell.h"
#include "target/cpu/knobs.h"

#include <math.h>

static const double costs[] = {5, 2, INFINITY, 2, 3};

static int choice_of(Chooser *chooser, Decision decision) {
  return choose_among(chooser, decision, COUNT_OF(costs), costs);
}

START_TEST(the_cost_model_takes_the_first_of_the_cheapest) {
  ck_assert_int_eq(choice_of(cost_model_chooser(), UNTUNED), 1);
}

START_TEST(a_tuning_passes_over_candidates_only_where_it_has_a_setting) {
  static const int winners[] = {1, 3, 4, 0, 1}; // beyond the possible ones, the cheapest again
  Tuning *tuning = arena_allocate(test_arena(), tuning_bytes(2));
  tuning->product_count = 2;
  tuning->products[1].knobs[KNOB_WIDTH] = (int8_t)_i;
  Chooser *chooser = tuned_chooser(test_arena(), tuning);
  ck_assert_int_eq(choice_of(chooser, knob_decision(KNOB_WIDTH, 1)), winners[_i]);
  ck_assert_int_eq(choice_of(chooser, knob_decision(KNOB_WIDTH, 0)), 1);
  ck_assert_int_eq(choice_of(chooser, knob_decision(KNOB_WIDTH, 2)), 1);
  ck_assert_int_eq(choice_of(chooser, UNTUNED), 1);
}

START_TEST(the_fuzzer_reaches_every_possible_candidate_and_no_other) {
  Bits first_choices = 0, leaders = 0;
  for (uint64_t seed = 1; seed <= 64; seed++) {
    Chooser *chooser = fuzz_chooser(test_arena(), seed);
    first_choices |= bit(choice_of(chooser, UNTUNED));
    leaders |= bit(choose_among_groups(chooser, UNTUNED, COUNT_OF(costs), costs, (int[]){0, 1, 2, 1, 0}));
  }
  ck_assert_uint_eq(first_choices, bit(0) | bit(1) | bit(3) | bit(4));
  ck_assert_uint_eq(leaders, bit(1) | bit(4));
}

void add_choices_tests(TCase *tests) {
  tcase_add_test(tests, the_cost_model_takes_the_first_of_the_cheapest);
  tcase_add_loop_test(tests, a_tuning_passes_over_candidates_only_where_it_has_a_setting, 0, 5);
  tcase_add_test(tests, the_fuzzer_reaches_every_possible_candidate_and_no_other);
}
