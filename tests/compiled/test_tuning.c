// Whatever -tune may choose changes the code, and is right.
#include "driver/files.h"
#include "driver/tuning_cache.h"
#include "models.h"
#include "support/compiled.h"
#include "support/shell.h"
#include "target/cpu/knobs.h"

#include <stdlib.h>

enum { PRODUCTS = 64 };

static Tuning *blank_tuning(void) {
  Tuning *tuning = arena_allocate(test_arena(), tuning_bytes(PRODUCTS));
  *tuning = (Tuning){.cpu = AVX2, .product_count = PRODUCTS};
  return tuning;
}

static const char *schedule_with(const Program *program, const char *cpu, const Tuning *tuning) {
  CompileOptions options = options_for((Build){.cpu = cpu, .tuning = tuning}, STAGE_SCHEDULE);
  Text text;
  compile_program(program, &options, begin_text(&text));
  const char *schedule = arena_format(test_arena(), "%s", end_text(&text));
  free(text.string);
  return schedule;
}

START_TEST(each_knob_changes_the_code_of_its_own_processor) {
  Program *program = record_model(_i == KNOB_ROW_AXIS ? "conv_ae" : "mlp_big");
  Tuning *tuning = blank_tuning();
  for (int p = 0; p < PRODUCTS; p++)
    tuning->products[p].knobs[_i] = _i == KNOB_BLOCKS ? 2 : 1;
  ck_assert(strcmp(schedule_with(program, AVX2, tuning), schedule_with(program, AVX2, NULL)) != 0);
  ck_assert(strcmp(schedule_with(program, AVX512, tuning), schedule_with(program, AVX512, NULL)) == 0);
  arena_destroy(program->arena);
}

START_TEST(preferences_change_the_layouts) {
  Program *program = record_model("dqn");
  Tuning *tuning = blank_tuning();
  const char *untuned = schedule_with(program, AVX2, NULL);
  ck_assert(strcmp(schedule_with(program, AVX2, tuning), untuned) == 0);
  memset(tuning->preferences, FAVOUR, sizeof(tuning->preferences));
  ck_assert(strcmp(schedule_with(program, AVX2, tuning), untuned) != 0);
  arena_destroy(program->arena);
}

static const char *const models[] = {"dqn", "vae"};

// Each product has two knobs set, and its neighbours have two others.
START_TEST(tuned_code_matches_the_reference) {
  Program *program = record_model(models[_i]);
  Tuning *tuning = blank_tuning();
  memset(tuning->preferences, _i ? FAVOUR : AVOID, sizeof(tuning->preferences));
  for (int p = 0; p < PRODUCTS; p++)
    tuning->products[p].knobs[p % KNOB_COUNT] = tuning->products[p].knobs[(p + 3 + _i) % KNOB_COUNT] = 1;
  expect_build_matches_reference(program, (Build){.cpu = AVX2, .threads = 2, .tuning = tuning});
  arena_destroy(program->arena);
}

START_TEST(the_cache_gives_back_what_it_was_given) {
  Tuning *tuning = blank_tuning();
  tuning->preferences[PREFERENCE_TRANSPOSED_TILES] = AVOID;
  tuning->products[PRODUCTS - 1].knobs[KNOB_WIDTH] = 3;
  ck_assert(store_finding(test_arena(), "cache", 7, (Finding){tuning, "a summary"}));
  Finding finding = load_finding(test_arena(), "cache", 7);
  ck_assert_mem_eq(finding.tuning, tuning, tuning_bytes(PRODUCTS));
  ck_assert_str_eq(finding.summary, "a summary");
  ck_assert_ptr_null(load_finding(test_arena(), "cache", 8).tuning);
}

void add_tuning_tests(TCase *tests) {
  tcase_add_loop_test(tests, each_knob_changes_the_code_of_its_own_processor, 0, KNOB_COUNT);
  tcase_add_test(tests, preferences_change_the_layouts);
  tcase_add_loop_test(tests, tuned_code_matches_the_reference, 0, COUNT_OF(models));
  tcase_add_test(tests, the_cache_gives_back_what_it_was_given);
}
