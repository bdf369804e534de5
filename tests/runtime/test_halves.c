// Tensors of 16-bit floats, and the refreshing of the 16-bit copies of variables.
#include "handmade.h"
#include "support/float_modes.h"

#include <math.h>

static void echo(const nncc_abi_frame *frame) {
  memcpy(frame->arguments[1], frame->arguments[0], MAX_ROWS * sizeof(uint16_t));
  memcpy(frame->arguments[2], frame->arguments[0], sizeof(uint16_t));
}

static const struct {
  nncc_type type;
  const char *shape;
  uint16_t bits[6];
  double values[6];
} halves[] = {
    {NNCC_F16,
     "f16 [2, 3]",
     {0x3c00, 0xc100, 0x7bff, 0x0001, 0xfc00, 0x7e00},
     {1, -2.5, 65504, 0x1p-24, -INFINITY, NAN}},
    {NNCC_BF16,
     "bf16 [2, 3]",
     {0x3f80, 0xc020, 0x7f7f, 0x0080, 0xff80, 0x7fc0},
     {1, -2.5, 0x1.fep127, 0x1p-126, -INFINITY, NAN}},
};

static Toy *new_echo(nncc_type type) {
  Toy *toy = new_toy(echo);
  add_variable(toy, TENSOR("w", type, 2, 3), NNCC_ABI_STATE, (nncc_abi_placement){.offset = 64, .strides = {1, 4}});
  add_input(toy, TENSOR("x", type, ROWS));
  add_output(toy, TENSOR("y", type, ROWS));
  add_output(toy, TENSOR("first", type));
  return toy;
}

START_TEST(variables_and_arguments_have_two_bytes) {
  nncc_model *model = create_toy(new_echo(halves[_i].type), 0, 1);
  const uint16_t *bits = halves[_i].bits;
  uint16_t w[6] = {0}, y[4] = {[3] = 77};
  expect_ok(nncc_set(model, "w", bits, sizeof w));
  expect_ok(nncc_get(model, "w", w, sizeof w));
  ck_assert_mem_eq(w, bits, sizeof w);
  expect_refused(nncc_get(model, "w", w, 24), NNCC_ERROR_ARGUMENT, halves[_i].shape);
  expect_ok(nncc_call(model, "f", 3, INPUTS(bits), OUTPUTS(y, NULL)));
  ck_assert_mem_eq(y, ((uint16_t[]){bits[0], bits[1], bits[2], 77}), sizeof y);
  nncc_close(model);
}
END_TEST

START_TEST(a_run_reads_a_single_number) {
  nncc_model *model = create_toy(new_echo(halves[_i].type), 0, 1);
  const nncc_progress *result = NULL;
  for (int k = 0; k < COUNT_OF(halves[_i].bits); k++) {
    expect_ok(nncc_fit(model, "f", 1, INPUTS(&halves[_i].bits[k]), NULL, &result));
    double wanted = halves[_i].values[k];
    ck_assert_msg(isnan(wanted) ? isnan(result->means[1]) : result->means[1] == wanted, "%a", result->means[1]);
  }
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = 1;
  expect_ok(nncc_fit(model, "f", 2, INPUTS(halves[_i].bits), &options, &result));
  ck_assert_double_eq(result->means[1], -0.75);
  nncc_close(model);
}
END_TEST

// Copies

typedef struct {
  int64_t seed;
  float a, b, rate, copy_of_sum;
} State;

static int refreshes;

static void initialize(const nncc_abi_frame *frame) { ((State *)frame->state)->a = 5; }

static void refresh(const nncc_abi_frame *frame) {
  State *state = frame->state;
  ck_assert_uint_eq(float_controls(), FLUSHING_MODE);
  state->copy_of_sum = state->a + state->b;
  refreshes++;
}

static void show_copy(const nncc_abi_frame *frame) {
  *(float *)frame->arguments[0] = ((const State *)frame->state)->copy_of_sum;
}

static nncc_model *create_copier(void) {
  Toy *toy = new_toy(show_copy);
  toy->variant.initialize = initialize;
  toy->variant.refresh = refresh;
  add_variable(toy, TENSOR("a", NNCC_F32), NNCC_ABI_PARAMETER,
               (nncc_abi_placement){offsetof(State, a), .is_copied = true});
  add_variable(toy, TENSOR("b", NNCC_F32), NNCC_ABI_PARAMETER,
               (nncc_abi_placement){offsetof(State, b), .is_copied = true});
  add_variable(toy, TENSOR("rate", NNCC_F32), NNCC_ABI_OPTIMIZER,
               (nncc_abi_placement){.offset = offsetof(State, rate)});
  add_output(toy, TENSOR("copy", NNCC_F32));
  refreshes = 0;
  return create_toy(toy, 0, 1);
}

static void set(nncc_model *model, const char *name, float value) {
  expect_ok(nncc_set(model, name, &value, sizeof value));
}

static void expect_copy(nncc_model *model, float wanted, int refreshes_so_far) {
  float copy = 0;
  expect_ok(nncc_call(model, "f", 1, NOTHING, OUTPUTS(&copy)));
  ck_assert_float_eq(copy, wanted);
  ck_assert_int_eq(refreshes, refreshes_so_far);
}

START_TEST(copies_are_refreshed_once_and_only_when_stale) {
  nncc_model *model = create_copier();
  expect_copy(model, 5, 1);
  set(model, "rate", 9);
  expect_refused(nncc_set(model, "a", &(double){1}, sizeof(double)), NNCC_ERROR_ARGUMENT, "not 8");
  expect_copy(model, 5, 1);
  set(model, "a", 1);
  set(model, "b", 2);
  expect_copy(model, 3, 2);
  expect_copy(model, 3, 2);
  set(model, "b", 4);
  expect_ok(nncc_reset(model, 0));
  expect_copy(model, 5, 3);
  nncc_close(model);
}
END_TEST

static int raise_b(const nncc_progress *progress, void *model) {
  ck_assert_double_eq(progress->last[0], 10 + progress->steps - 1);
  set(model, "b", (float)progress->steps);
  return 0;
}

START_TEST(a_run_sees_what_is_set_before_it_and_in_its_callback) {
  nncc_model *model = create_copier();
  nncc_run_options options = {sizeof options, .epochs = 1, .callback = raise_b, .callback_steps = 1, .context = model};
  set(model, "a", 10);
  int64_t rows = (int64_t)3 * MAX_ROWS;
  expect_ok(_i ? nncc_evaluate(model, "f", rows, NOTHING, NOTHING, &options, NULL)
               : nncc_fit(model, "f", rows, NOTHING, &options, NULL));
  expect_copy(model, 13, 5);
  nncc_close(model);
}
END_TEST

void add_halves_tests(TCase *tests) {
  tcase_add_loop_test(tests, variables_and_arguments_have_two_bytes, 0, COUNT_OF(halves));
  tcase_add_loop_test(tests, a_run_reads_a_single_number, 0, COUNT_OF(halves));
  tcase_add_test(tests, copies_are_refreshed_once_and_only_when_stale);
  tcase_add_loop_test(tests, a_run_sees_what_is_set_before_it_and_in_its_callback, 0, 2);
}
