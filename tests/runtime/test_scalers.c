// What the runtime makes of loss scalers. The toy has two, "left" and "right", which take one input each. A scaler
// skips its step, and halves its scale, if the first row of its input times its scale is not finite.
#include "handmade.h"

#include <math.h>

enum { LEFT, RIGHT, SCALERS, INITIAL_SCALE = 8, FLOOR = 1, HALVINGS = 3, PATIENCE = 16, MOST_ROWS = 40 };

typedef struct {
  float scale;
  int64_t good_steps, skipped_steps, underflows, steps;
} Members;

typedef struct {
  int64_t seed;
  Members members[SCALERS];
} State;

static nncc_abi_scaler scalers[SCALERS];

static void initialize(const nncc_abi_frame *frame) {
  for (int s = 0; s < SCALERS; s++)
    ((State *)frame->state)->members[s].scale = INITIAL_SCALE;
}

static void step(const nncc_abi_frame *frame) {
  for (int s = 0; s < SCALERS; s++) {
    Members *members = &((State *)frame->state)->members[s];
    bool skips = !isfinite(*(const float *)frame->arguments[s] * members->scale);
    members->skipped_steps += skips;
    members->good_steps = skips ? 0 : members->good_steps + 1;
    members->underflows++;
    members->steps += !skips;
    if (skips && scalers[s].dynamic && members->scale > FLOOR)
      members->scale /= 2;
  }
  *(float *)frame->arguments[SCALERS] = *(const float *)frame->arguments[RIGHT];
}

static int32_t add_member(Toy *toy, int s, const char *member, nncc_type type, size_t offset) {
  const char *name = arena_format(test_arena(), "%s.%s", s == LEFT ? "left" : "right", member);
  nncc_abi_placement placement = {.offset = (int64_t)(offsetof(State, members) + s * sizeof(Members) + offset)};
  add_variable(toy, TENSOR(name, type), NNCC_ABI_OPTIMIZER, placement);
  return toy->program.variable_count - 1;
}

static Toy *new_scaled_toy(bool dynamic) {
  static const nncc_abi_scaler *const list[] = {&scalers[LEFT], &scalers[RIGHT]};
  Toy *toy = new_toy(step);
  toy->variant.initialize = initialize;
  toy->function.scaler_count = SCALERS;
  toy->function.scalers = list;
  for (int s = 0; s < SCALERS; s++) {
    scalers[s] = (nncc_abi_scaler){.name = s == LEFT ? "left" : "right",
                                   .initial_scale = INITIAL_SCALE,
                                   .least_scale = FLOOR,
                                   .dynamic = dynamic,
                                   .calls = 1};
    scalers[s].scale = add_member(toy, s, "loss_scale", NNCC_F32, offsetof(Members, scale));
    scalers[s].good_steps = add_member(toy, s, "good_steps", NNCC_I64, offsetof(Members, good_steps));
    scalers[s].skipped_steps = add_member(toy, s, "skipped_steps", NNCC_I64, offsetof(Members, skipped_steps));
    scalers[s].underflows = add_member(toy, s, "underflows", NNCC_I64, offsetof(Members, underflows));
    scalers[s].steps = add_member(toy, s, "step", NNCC_I64, offsetof(Members, steps));
    add_input(toy, TENSOR(scalers[s].name, NNCC_F32, ROWS));
  }
  add_output(toy, TENSOR("loss", NNCC_F32));
  return toy;
}

// A character for each row: a digit, or x for NaN, or h for a number that overflows at any scale above the floor.
static const float *rows_of(const char *pattern) {
  float *rows = NEW_ARRAY(test_arena(), float, MOST_ROWS);
  for (int r = 0; pattern[r]; r++)
    rows[r] = pattern[r] == 'x' ? NAN : pattern[r] == 'h' ? 3e38F : (float)(pattern[r] - '0');
  return rows;
}

static const nncc_progress *result;

// A step for each row.
static nncc_status fit(nncc_model *model, const char *left, const char *right, nncc_run_options options) {
  options.size = sizeof options;
  options.batch_size = 1;
  return nncc_fit(model, "f", (int64_t)strlen(right), INPUTS(rows_of(left), rows_of(right)), &options, &result);
}

#define EPOCHS(...) ((nncc_run_options){.epochs = __VA_ARGS__})

static void expect_members(nncc_model *model, const char *optimizer, Members wanted) {
  float scale = 0;
  expect_ok(nncc_get(model, arena_format(test_arena(), "%s.loss_scale", optimizer), &scale, sizeof scale));
  ck_assert_float_eq(scale, wanted.scale);
  const char *names[] = {"good_steps", "skipped_steps", "underflows"};
  int64_t counts[] = {wanted.good_steps, wanted.skipped_steps, wanted.underflows}, count = 0;
  for (int n = 0; n < COUNT_OF(names); n++) {
    expect_ok(nncc_get(model, arena_format(test_arena(), "%s.%s", optimizer, names[n]), &count, sizeof count));
    ck_assert_int_eq(count, counts[n]);
  }
}

START_TEST(resetting_one_scaler_leaves_the_other) {
  nncc_model *model = create_toy(new_scaled_toy(true), 0, 1);
  expect_ok(fit(model, "x11", "xx1", EPOCHS(1)));
  expect_ok(nncc_reset_scaler(model, "right"));
  expect_members(model, "right", (Members){.scale = INITIAL_SCALE});
  expect_members(model, "left", (Members){.scale = 4, .good_steps = 2, .skipped_steps = 1, .underflows = 3});
  expect_refused(nncc_reset_scaler(model, "lef"), NNCC_ERROR_NAME,
                 "toy has no optimizer \"lef\" with a loss scaler; it has left, right");
  expect_refused(nncc_reset_scaler(model, NULL), NNCC_ERROR_ARGUMENT, "optimizer");
  expect_refused(nncc_reset_scaler(NULL, "left"), NNCC_ERROR_ARGUMENT, "model");
  nncc_close(model);

  model = create_toy(new_toy(do_nothing), 0, 1);
  expect_refused(nncc_reset_scaler(model, "opt"), NNCC_ERROR_NAME, "none of its losses is computed in mixed precision");
  nncc_close(model);
}
END_TEST

START_TEST(a_run_counts_its_own_skips_and_keeps_them_out_of_its_means) {
  nncc_model *model = create_toy(new_scaled_toy(true), 0, 1);
  for (int run = 0; run < 2; run++) {
    expect_ok(fit(model, "x111", "2x4x", EPOCHS(20)));
    ck_assert_int_eq(result->skipped_steps, 60);
    ck_assert_double_eq(result->means[0], 3);
    ck_assert_double_nan(result->last[0]);
    ck_assert_int_eq(result->first_not_finite[0], 2);
  }
  expect_ok(fit(model, "x111", "2141", EPOCHS(1))); // a skip whose loss is finite
  ck_assert_int_eq(result->first_not_finite[0], 0);
  nncc_close(model);
}
END_TEST

static int meddle(const nncc_progress *progress, void *model) {
  ck_assert_int_eq(progress->skipped_steps, progress->epoch);
  expect_ok(nncc_reset_scaler(model, "right"));
  expect_ok(nncc_call(model, "f", 1, INPUTS(rows_of("x"), rows_of("1")), OUTPUTS(NULL)));
  return 0;
}

START_TEST(a_callbacks_own_steps_and_resets_do_not_count) {
  nncc_model *model = create_toy(new_scaled_toy(true), 0, 1);
  expect_ok(fit(model, "11", "x1", EPOCHS(3, .callback = meddle, .context = model)));
  ck_assert_int_eq(result->skipped_steps, 3);
  nncc_close(model);
}
END_TEST

#define TEN "xxxxxxxxxx"

static const struct {
  bool dynamic;
  const char *rows;
  int64_t epochs, steps;
  const char *message; // NULL if it does not stall
} runs[] = {
    {true, "xx", 100, HALVINGS + PATIENCE,
     "each of the last 16 steps because a gradient was not finite, and its loss scale is at its floor of 1; look for "
     "NaN"},
    {false, "xx", 100, PATIENCE, "static at 8; "},
    {false, "h", 100, PATIENCE, "or allow a lower scale"},
    {true, TEN TEN TEN, 9, HALVINGS + 30, "each of the last 30 steps"}, // an epoch is longer than the least patience
    {true, "xxxxx", 1, 5, "each of the last 5 steps"},                  // and a run may be shorter
    {false, "x", 1, 1, "the only step"},
    {true, "xx", 1, 2, NULL},              // the scale can still fall
    {true, "h", 100, 100, NULL},           // the floor is low enough
    {true, TEN TEN TEN "1", 9, 279, NULL}, // one good batch in each epoch
};

START_TEST(a_run_stalls_when_nothing_is_left_to_try) {
  nncc_model *model = create_toy(new_scaled_toy(runs[_i].dynamic), 0, 1);
  nncc_status status = fit(model, "", runs[_i].rows, EPOCHS(runs[_i].epochs));
  ck_assert_ptr_nonnull(result);
  ck_assert_int_eq(result->steps, runs[_i].steps);
  if (runs[_i].message) {
    expect_refused(status, NNCC_ERROR_STALLED, "f: training has stalled: optimizer \"right\" skipped ");
    expect_contains(nncc_error(), runs[_i].message);
    ck_assert_int_eq(result->skipped_steps, result->steps);
    status = fit(model, "", "11", EPOCHS(PATIENCE)); // the next run starts afresh
  }
  expect_ok(status);
  nncc_close(model);
}
END_TEST

static int stop(const nncc_progress *progress, void *context) {
  (void)context;
  ck_assert_double_nan(progress->means[0]);
  return 1;
}

START_TEST(a_run_that_its_callback_stops_has_not_stalled) {
  nncc_model *model = create_toy(new_scaled_toy(false), 0, 1);
  expect_ok(fit(model, "", "xx", EPOCHS(100, .callback = stop)));
  ck_assert(result->stopped && result->skipped_steps == 2);
  nncc_close(model);
}
END_TEST

START_TEST(a_scaler_without_its_variables_is_refused) {
  Toy *toy = new_scaled_toy(true);
  scalers[RIGHT].skipped_steps = _i ? scalers[RIGHT].scale : toy->program.variable_count;
  expect_refused(nncc_create(&toy->program, NULL, &(nncc_model *){NULL}), NNCC_ERROR_FORMAT, "loss scaler of right");
}
END_TEST

void add_scalers_tests(TCase *tests) {
  tcase_add_test(tests, resetting_one_scaler_leaves_the_other);
  tcase_add_test(tests, a_run_counts_its_own_skips_and_keeps_them_out_of_its_means);
  tcase_add_test(tests, a_callbacks_own_steps_and_resets_do_not_count);
  tcase_add_loop_test(tests, a_run_stalls_when_nothing_is_left_to_try, 0, COUNT_OF(runs));
  tcase_add_test(tests, a_run_that_its_callback_stops_has_not_stalled);
  tcase_add_loop_test(tests, a_scaler_without_its_variables_is_refused, 0, 2);
}
