// nncc_fit and nncc_evaluate: which rows each step gets, what is reported, and what callbacks may do.
#include "handmade.h"
#include "support/float_modes.h"

#include <math.h>
#include <stdlib.h>

enum { COUNT = 10, MAX_SEEN = 64 };
static const int32_t ids[COUNT] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};

static struct {
  int32_t ids[MAX_SEEN];
  const void *buffers[MAX_SEEN];
  int count, steps;
} seen;

// Takes id[rows] to their mean, the number of rows, and id[rows] + 100.
static void record(const nncc_abi_frame *frame) {
  ck_assert_uint_eq(float_controls(), FLUSHING_MODE);
  const int32_t *id = frame->arguments[0];
  float sum = 0;
  for (int row = 0; row < frame->rows; row++)
    sum += (float)(seen.ids[seen.count++ % MAX_SEEN] = id[row]);
  seen.buffers[seen.steps++ % MAX_SEEN] = id;
  *(float *)frame->arguments[1] = sum / (float)frame->rows;
  *(int64_t *)frame->arguments[2] = frame->rows;
  for (int row = 0; row < MAX_ROWS; row++)
    ((uint32_t *)frame->arguments[3])[row] = id[row] + 100U;
}

static Toy *recording_toy(void) {
  Toy *toy = new_toy(record);
  add_input(toy, TENSOR("id", NNCC_I32, ROWS));
  add_rule(toy, COUNT);
  add_output(toy, TENSOR("mean", NNCC_F32));
  add_output(toy, TENSOR("size", NNCC_I64, 1));
  add_output(toy, TENSOR("raised", NNCC_I32, ROWS));
  return toy;
}

#define OPTIONS(...) (&(nncc_run_options){.size = sizeof(nncc_run_options), __VA_ARGS__})

static const nncc_progress *fit(nncc_model *model, const nncc_run_options *options) {
  const nncc_progress *result = NULL;
  seen.count = seen.steps = 0;
  expect_ok(nncc_fit(model, "f", COUNT, INPUTS(ids), options, &result));
  return result;
}

START_TEST(an_epoch_in_order_reads_in_place_and_weights_by_rows) {
  nncc_model *model = create_toy(recording_toy(), 0, 1);
  const nncc_progress *result = fit(model, NULL);
  ck_assert_mem_eq(seen.ids, ids, sizeof ids);
  ck_assert(seen.buffers[0] == ids && seen.buffers[1] == ids + 4 && seen.buffers[2] != ids + 8);
  ck_assert(result->epoch == 1 && result->steps == 3 && result->rows == COUNT && !result->stopped);
  ck_assert_int_eq(result->output_count, 3);
  ck_assert(result->means[0] == 4.5 && result->last[0] == 8.5);
  ck_assert(result->means[1] == (4 * 4 + 4 * 4 + 2 * 2) / 10.0 && result->last[1] == 2);
  ck_assert(isnan(result->means[2]) && isnan(result->last[2]));
  nncc_close(model);
}
END_TEST

START_TEST(every_epoch_takes_every_row_once_at_any_batch_size) {
  nncc_model *model = create_toy(recording_toy(), 0, 1);
  for (int batch = 1; batch <= MAX_ROWS; batch++)
    for (int shuffle = 0; shuffle < 2; shuffle++) {
      const nncc_progress *result = fit(model, OPTIONS(.epochs = 3, .batch_size = batch, .shuffle = shuffle));
      ck_assert(result->epoch == 3 && seen.count == 3 * COUNT);
      ck_assert_int_eq(result->steps, 3 * ((COUNT + batch - 1) / batch));
      ck_assert_double_eq_tol(result->means[0], 4.5, 1e-6);
      unsigned taken[3] = {0};
      for (int i = 0; i < seen.count; i++)
        taken[i / COUNT] |= 1U << seen.ids[i];
      ck_assert_uint_eq(taken[0] & taken[1] & taken[2], (1U << COUNT) - 1);
      ck_assert((memcmp(seen.ids, ids, sizeof ids) != 0) == shuffle);
    }
  nncc_close(model);
}
END_TEST

static const int32_t *shuffled_epochs(nncc_model *model, int epochs) {
  fit(model, OPTIONS(.epochs = epochs, .shuffle = 1));
  return arena_copy(test_arena(), seen.ids, sizeof seen.ids);
}

START_TEST(the_order_follows_from_the_seed_and_the_epochs_so_far) {
  nncc_model *model = create_toy(recording_toy(), 7, 1);
  const int32_t *both = shuffled_epochs(model, 2);
  ck_assert_mem_ne(both, both + COUNT, sizeof ids);

  expect_ok(nncc_reset(model, 7));
  const int32_t *first = shuffled_epochs(model, 1);
  expect_ok(nncc_evaluate(model, "f", COUNT, INPUTS(ids), NOTHING, OPTIONS(.shuffle = 1), NULL));
  const int32_t *second = shuffled_epochs(model, 1);
  ck_assert_mem_eq(first, both, sizeof ids);
  ck_assert_mem_eq(second, both + COUNT, sizeof ids);

  expect_ok(nncc_reset(model, 8));
  const int32_t *other = shuffled_epochs(model, 1);
  ck_assert_mem_ne(other, first, sizeof ids);
  ck_assert_mem_ne(other, second, sizeof ids);
  nncc_close(model);
}
END_TEST

static int tally[1 << 2 * MAX_ROWS];

static void count_order(const nncc_abi_frame *frame) {
  const int32_t *id = frame->arguments[0];
  tally[id[0] | id[1] << 2 | id[2] << 4 | id[3] << 6]++;
}

START_TEST(all_orders_are_equally_likely) {
  enum { ORDERS = 24, EACH = 10000 };
  Toy *toy = recording_toy();
  toy->entries[0] = count_order;
  nncc_model *model = create_toy(toy, 0, 1);
  expect_ok(nncc_fit(model, "f", 4, INPUTS(ids), OPTIONS(.epochs = ORDERS * EACH, .shuffle = 1), NULL));
  int orders = 0;
  double chi_square = 0;
  for (int key = 0; key < COUNT_OF(tally); key++)
    if (tally[key]) {
      orders++;
      chi_square += (double)(tally[key] - EACH) * (tally[key] - EACH) / EACH;
    }
  ck_assert_int_eq(orders, ORDERS);
  ck_assert_double_lt(chi_square, 49.7); // the 99.9th percentile for 23 degrees of freedom
  nncc_close(model);
}
END_TEST

// x is [slabs, rows, width].
static int slabs, width;

static uint8_t byte_at(int slab, int id, int column) { return (uint8_t)(slab * 101 + id * 17 + column * 3); }

// Takes id[rows], x, odd[rows], a flag and a number to a copy of x.
static void compare_rows(const nncc_abi_frame *frame) {
  const int32_t *id = frame->arguments[0], *number = frame->arguments[4];
  const uint8_t *x = frame->arguments[1], *odd = frame->arguments[2], *flag = frame->arguments[3];
  bool right = *flag == 1 && *number == 42;
  for (int row = 0; row < frame->rows; row++, seen.count++) {
    right &= odd[row] == id[row] % 2;
    for (int i = 0; i < slabs * width; i++)
      right &= x[(i / width * MAX_ROWS + row) * width + i % width] == byte_at(i / width, id[row], i % width);
  }
  ck_assert_msg(right, "wrong rows with %d slabs of width %d", slabs, width);
  memcpy(frame->arguments[5], x, slabs * MAX_ROWS * width);
}

static void expect_rows_stay_together(void) {
  Toy *toy = new_toy(compare_rows);
  add_input(toy, TENSOR("id", NNCC_I32, ROWS));
  add_input(toy, TENSOR("x", NNCC_U8, slabs, ROWS * width));
  add_input(toy, TENSOR("odd", NNCC_BOOL, ROWS));
  add_input(toy, TENSOR("flag", NNCC_BOOL));
  add_input(toy, TENSOR("number", NNCC_I32));
  add_output(toy, TENSOR("copy", NNCC_U8, slabs, ROWS, width));
  nncc_model *model = create_toy(toy, 0, 1);

  int bytes = slabs * COUNT * width;
  uint8_t *x = calloc(bytes, 1), *copy = calloc(bytes, 1); // of the exact size, for the address sanitizer
  for (int i = 0; i < bytes; i++)
    x[i] = byte_at(i / width / COUNT, i / width % COUNT, i % width);
  const void *inputs[] = {ids, x, (uint8_t[COUNT]){0, 1, 0, 2, 0, 128, 0, 255, 0, 9}, &(uint8_t){4}, &(int32_t){42}};
  seen.count = 0;
  expect_ok(nncc_fit(model, "f", COUNT, inputs, 5, OPTIONS(.epochs = 1, .shuffle = 1), NULL));
  expect_ok(nncc_evaluate(model, "f", COUNT, inputs, 5, OUTPUTS(copy), OPTIONS(.batch_size = 3), NULL));
  ck_assert_int_eq(seen.count, 2 * COUNT);
  ck_assert_mem_eq(copy, x, bytes);
  free(x);
  free(copy);
  nncc_close(model);
}

START_TEST(rows_of_any_size_and_position_stay_together) {
  for (slabs = 1; slabs <= 3; slabs += 2)
    for (width = 1; width < 5000; width += width < 70 ? 1 : 777)
      expect_rows_stay_together();
}
END_TEST

START_TEST(evaluation_is_one_pass_in_order) {
  nncc_model *model = create_toy(recording_toy(), 0, 1);
  int32_t raised[COUNT + 1] = {0};
  const nncc_progress *result = NULL;
  expect_ok(nncc_evaluate(model, "f", COUNT, INPUTS(ids), OUTPUTS(NULL, NULL, raised),
                          OPTIONS(.epochs = 5, .shuffle = 1), &result));
  ck_assert(result->steps == 3 && result->means[0] == 4.5);
  for (int row = 0; row <= COUNT; row++)
    ck_assert_int_eq(raised[row], row < COUNT ? 100 + row : 0);
  nncc_close(model);
}
END_TEST

typedef struct {
  const char *log;
  int64_t stop_after;
} Listener;

static int listen_to(const nncc_progress *progress, void *context) {
  Listener *listener = context;
  listener->log = arena_format(test_arena(), "%s %d:%d:%d=%g", listener->log, (int)progress->epoch,
                               (int)progress->steps, (int)progress->rows, progress->means[0]);
  return progress->steps == listener->stop_after;
}

static const char *log_of(nncc_model *model, int64_t callback_steps, int64_t stop_after) {
  Listener listener = {"", stop_after};
  const nncc_progress *result =
      fit(model, OPTIONS(.epochs = 2, .callback = listen_to, .callback_steps = callback_steps, .context = &listener));
  ck_assert_int_eq(result->stopped, stop_after != 0);
  ck_assert(result->steps == seen.steps && seen.steps == (stop_after ? stop_after : 6));
  return listener.log;
}

START_TEST(the_callback_hears_of_epochs_and_steps_and_can_stop_the_run) {
  nncc_model *model = create_toy(recording_toy(), 0, 1);
  ck_assert_str_eq(log_of(model, 0, 0), " 1:3:10=4.5 2:6:10=4.5");
  ck_assert_str_eq(log_of(model, 3, 0), " 1:3:10=4.5 2:6:10=4.5");
  ck_assert_str_eq(log_of(model, 2, 0), " 1:2:8=3.5 1:3:10=4.5 2:4:4=1.5 2:6:10=4.5");
  ck_assert_str_eq(log_of(model, 5, 0), " 1:3:10=4.5 2:5:8=3.5 2:6:10=4.5");
  ck_assert_str_eq(log_of(model, 1, 2), " 1:1:4=1.5 1:2:8=3.5");
  ck_assert_str_eq(log_of(model, 0, 3), " 1:3:10=4.5");
  nncc_close(model);
}
END_TEST

static int evaluate_again(const nncc_progress *progress, void *model) {
  (void)progress;
  expect_refused(nncc_evaluate(model, "f", 1, INPUTS(ids), NOTHING, NULL, NULL), NNCC_ERROR_BUSY, "nncc_evaluate");
  return 0;
}

static int use_the_model(const nncc_progress *progress, void *model) {
  (void)progress;
  ck_assert_uint_eq(float_controls(), ROUNDING_DOWN_MODE);
  __typeof__(seen) before = seen;
  const nncc_progress *result = NULL;
  expect_ok(nncc_evaluate(model, "f", 2, INPUTS(ids), NOTHING, OPTIONS(.callback = evaluate_again, .context = model),
                          &result));
  ck_assert(result->means[0] == 0.5);
  expect_ok(nncc_call(model, "f", 1, INPUTS(ids), OUTPUTS(NULL, NULL, NULL)));
  expect_refused(nncc_fit(model, "f", 1, INPUTS(ids), NULL, NULL), NNCC_ERROR_BUSY, "nncc_fit cannot be called");
  expect_refused(nncc_reset(model, 0), NNCC_ERROR_BUSY, "nncc_reset cannot be called");
  nncc_close(model);
  expect_contains(nncc_error(), "nncc_close cannot be called");
  seen = before;
  return 0;
}

START_TEST(a_callback_can_use_the_model_without_disturbing_the_run) {
  nncc_model *model = create_toy(recording_toy(), 0, 1);
  const nncc_progress *result = fit(model, OPTIONS(.epochs = 2, .shuffle = 1));
  double mean = result->means[0], last = result->last[0];
  __typeof__(seen) undisturbed = seen;

  expect_ok(nncc_reset(model, 0));
  set_float_mode(ROUNDING_DOWN_MODE);
  result =
      fit(model, OPTIONS(.epochs = 2, .shuffle = 1, .callback = use_the_model, .callback_steps = 1, .context = model));
  ck_assert_uint_eq(float_controls(), ROUNDING_DOWN_MODE);
  ck_assert_mem_eq(seen.ids, undisturbed.ids, sizeof seen.ids);
  ck_assert(result->means[0] == mean && result->last[0] == last);
  nncc_close(model);
}
END_TEST

static void expect_fit_refused(nncc_model *model, int64_t rows, const void *id, const nncc_run_options *options,
                               const char *message_part) {
  const nncc_progress *result = &(nncc_progress){0};
  expect_refused(nncc_fit(model, "f", rows, INPUTS(id), options, &result), NNCC_ERROR_ARGUMENT, message_part);
  ck_assert_ptr_null(result);
}

START_TEST(a_refused_run_takes_no_step_and_keeps_its_place) {
  nncc_model *model = create_toy(recording_toy(), 0, 1);
  const int32_t *first = shuffled_epochs(model, 1);
  expect_ok(nncc_reset(model, 0));
  seen.steps = 0;

  expect_fit_refused(model, COUNT, (int32_t[COUNT]){[9] = COUNT}, OPTIONS(.epochs = 1, .shuffle = 1), "id[9] is 10");
  expect_fit_refused(model, COUNT, NULL, NULL, "input id is NULL");
  expect_fit_refused(model, 0, ids, NULL, "rows is 0");
  expect_fit_refused(model, INT64_MAX, ids, NULL, "cannot fit in memory");
  expect_fit_refused(model, COUNT, ids, OPTIONS(.epochs = 0), "epochs is 0");
  expect_fit_refused(model, COUNT, ids, OPTIONS(.epochs = 1, .batch_size = 5), "batch_size is 5");
  expect_fit_refused(model, COUNT, ids, OPTIONS(.epochs = 1, .batch_size = -1), "batch_size is -1");
  expect_fit_refused(model, COUNT, ids, OPTIONS(.epochs = 1, .callback_steps = -1), "callback_steps is -1");
  expect_fit_refused(model, COUNT, ids, &(nncc_run_options){.epochs = 1}, "NNCC_RUN_OPTIONS_INIT");
  expect_refused(nncc_fit(model, "f", COUNT, INPUTS(ids, ids), NULL, NULL), NNCC_ERROR_ARGUMENT, "input_count is 2");
  expect_refused(nncc_fit(model, "g", COUNT, INPUTS(ids), NULL, NULL), NNCC_ERROR_NAME, "no function \"g\"");

  int32_t array[2 * COUNT] = {0};
  expect_refused(nncc_evaluate(model, "f", COUNT, INPUTS(ids), OUTPUTS(array), NULL, NULL), NNCC_ERROR_ARGUMENT,
                 "output_count is 1");
  expect_refused(nncc_evaluate(model, "f", COUNT, INPUTS(ids), OUTPUTS(array, NULL, NULL), NULL, NULL),
                 NNCC_ERROR_ARGUMENT, "output mean has no rows");
  expect_refused(nncc_evaluate(model, "f", COUNT, INPUTS(array), OUTPUTS(NULL, NULL, array + 9), NULL, NULL),
                 NNCC_ERROR_ARGUMENT, "output raised overlaps that for id");

  ck_assert_int_eq(seen.steps, 0);
  const int32_t *again = shuffled_epochs(model, 1);
  ck_assert_mem_eq(again, first, sizeof ids);
  nncc_close(model);
}
END_TEST

START_TEST(functions_that_cannot_be_batched_are_refused) {
  Toy *square = new_toy(do_nothing), *fixed = new_toy(do_nothing), *bare = new_toy(do_nothing);
  add_input(square, TENSOR("edges", NNCC_U8, ROWS, ROWS));
  add_input(fixed, TENSOR("x", NNCC_U8, 2));
  fixed->function.max_rows = 0;
  nncc_model *models[] = {create_toy(square, 0, 1), create_toy(fixed, 0, 1), create_toy(bare, 0, 1)};
  expect_fit_refused(models[0], 2, ids, NULL, "edges cannot be cut into batches");
  expect_fit_refused(models[1], 2, ids, NULL, "f takes no row count");
  expect_refused(nncc_fit(models[2], "f", INT64_C(1) << 32, NOTHING, OPTIONS(.epochs = 1, .shuffle = 1), NULL),
                 NNCC_ERROR_ARGUMENT, "cannot shuffle 4294967296 rows");
  for (int m = 0; m < COUNT_OF(models); m++)
    nncc_close(models[m]);
}
END_TEST

void add_run_tests(TCase *tests) {
  tcase_add_test(tests, an_epoch_in_order_reads_in_place_and_weights_by_rows);
  tcase_add_test(tests, every_epoch_takes_every_row_once_at_any_batch_size);
  tcase_add_test(tests, the_order_follows_from_the_seed_and_the_epochs_so_far);
  tcase_add_test(tests, all_orders_are_equally_likely);
  tcase_add_test(tests, rows_of_any_size_and_position_stay_together);
  tcase_add_test(tests, evaluation_is_one_pass_in_order);
  tcase_add_test(tests, the_callback_hears_of_epochs_and_steps_and_can_stop_the_run);
  tcase_add_test(tests, a_callback_can_use_the_model_without_disturbing_the_run);
  tcase_add_test(tests, a_refused_run_takes_no_step_and_keeps_its_place);
  tcase_add_test(tests, functions_that_cannot_be_batched_are_refused);
}
