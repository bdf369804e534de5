// nncc_fit and nncc_evaluate, which must report what they do on x86, with few launches, copies and waits.
#include "tally.h"

enum { COUNT = 23, STEPS_PER_EPOCH = 6, Y_BYTES = 2 * COUNT * sizeof(int32_t) };

// All that an application can see of a run, as text.
typedef struct {
  nncc_model *model;
  int64_t stop_at;  // a step, or 0
  bool meddles;     // uses the instance in every way that a callback may
  const int32_t *y; // being collected, or NULL
  const char *record;
} Observer;

static void note(Observer *observer, const nncc_progress *p) {
  observer->record =
      arena_format(test_arena(), "%s%d %d %d %d: %g %.17g %.17g; %g %.17g %g\n",
                   observer->record ? observer->record : "", (int)p->epoch, (int)p->steps, (int)p->rows, p->stopped,
                   p->means[0], p->means[1], p->means[2], p->last[0], p->last[1], p->last[2]);
  for (int i = 0; observer->y && i < 2 * COUNT; i++)
    observer->record = arena_format(test_arena(), "%s%d ", observer->record, observer->y[i]);
}

static void meddle(Observer *observer, int64_t step) {
  const nncc_progress *result = NULL;
  Rows rows = sample_rows(9);
  expect_ok(nncc_evaluate(observer->model, "f", 9, ROW_INPUTS(rows), NOTHING, NULL, &result));
  note(observer, result);
  expect_ok(nncc_call(observer->model, "f", 2, ROW_INPUTS(rows), OUTPUTS(NULL, NULL, NULL)));
  expect_ok(nncc_set(observer->model, "hash", &(int32_t){hash_of(observer->model) / 2}, sizeof(int32_t)));
  expect_ok(nncc_set(observer->model, "seed", &step, sizeof step));
}

static int observe(const nncc_progress *progress, void *context) {
  Observer *observer = context;
  note(observer, progress);
  if (observer->meddles)
    meddle(observer, progress->steps);
  return progress->steps == observer->stop_at;
}

static const struct {
  nncc_run_options options;
  Observer observer;
} fits[] = {
    {.options = {.epochs = 1}},
    {.options = {.epochs = 5, .shuffle = 1}},
    {.options = {.epochs = 3, .batch_size = 3, .callback = observe}},
    {.options = {.epochs = 3, .shuffle = 1, .callback = observe, .callback_steps = 4}},
    {{.epochs = 9, .shuffle = 1, .callback = observe, .callback_steps = 5}, {.stop_at = 10}},
    {{.epochs = 3, .shuffle = 1, .callback = observe, .callback_steps = 4}, {.meddles = true}},
    {.options = {.epochs = 200, .batch_size = 1, .shuffle = 1}}, // more steps than lie between two waits
};

// Twice, so that what the first run leaves behind counts too.
static const char *record_fit(Form form, int fit, Rows rows) {
  Observer observer = fits[fit].observer;
  observer.model = create_tally(form);
  nncc_run_options options = fits[fit].options;
  options.size = sizeof options;
  options.context = &observer;
  for (int turn = 0; turn < 2; turn++) {
    const nncc_progress *result = NULL;
    expect_ok(nncc_fit(observer.model, "f", COUNT, ROW_INPUTS(rows), &options, &result));
    note(&observer, result);
    options.epochs = 2;
  }
  return observer.record;
}

START_TEST(fitting_reports_what_it_does_on_x86) {
  Form form = _i % GPU_FORMS;
  int fit = _i / GPU_FORMS;
  Rows rows = sample_rows(COUNT);
  const char *wanted = record_fit(ON_X86, fit, rows);
  ck_assert_str_eq(record_fit(form, fit, rows), wanted);
  ck_assert_str_eq(record_fit(form, fit, rows_on_device(rows, COUNT)), wanted);
}
END_TEST

// Beside the instance, the card has room for a window of a few batches.
static const char *record_long_runs(Form form, int fit, int64_t room) {
  enum { MANY = 203 };
  Observer observer = fits[fit].observer;
  observer.model = create_tally(form);
  nncc_sim_get_settings()->memory_bytes = nncc_sim_get_resources().allocated_bytes + room;
  Rows rows = sample_rows(MANY);
  nncc_run_options options = fits[fit].options;
  options.size = sizeof options;
  options.context = &observer;
  const nncc_progress *result = NULL;
  expect_ok(nncc_fit(observer.model, "f", MANY, ROW_INPUTS(rows), &options, &result));
  note(&observer, result);
  int32_t y[2 * MANY] = {0};
  options.callback = options.callback_steps ? options.callback : NULL;
  expect_ok(nncc_evaluate(observer.model, "f", MANY, ROW_INPUTS(rows), OUTPUTS(y, NULL, NULL), &options, &result));
  note(&observer, result);
  for (int i = 0; i < 2 * MANY; i++)
    observer.record = arena_format(test_arena(), "%s%d ", observer.record, y[i]);
  return observer.record;
}

START_TEST(data_that_does_not_fit_goes_in_pieces) {
  const char *found = record_long_runs(_i % GPU_FORMS, _i / GPU_FORMS, 1200); // of the 2436 bytes of the inputs
  ck_assert_str_eq(found, record_long_runs(ON_X86, _i / GPU_FORMS, 0));
}
END_TEST

START_TEST(a_long_epoch_keeps_its_order_across_waits) {
  enum { MANY = 4500 };
  nncc_model *models[] = {create_tally(LOOPING_KERNEL), create_tally(ON_X86)};
  Rows rows = sample_rows(MANY);
  nncc_sim_reset_counts();
  for (int m = 0; m < 2; m++)
    expect_ok(nncc_fit(models[m], "f", MANY, ROW_INPUTS(rows), RUN_OPTIONS(.epochs = 2, .batch_size = 1, .shuffle = 1),
                       NULL));
  ck_assert_int_eq(nncc_sim_get_counts().kernel_launches, 4);
  ck_assert_int_eq(hash_of(models[0]), hash_of(models[1]));
}
END_TEST

static const char *record_evaluation(Form form, Rows rows, nncc_callback *callback, nncc_status wanted) {
  int32_t y[2 * COUNT] = {0};
  Observer observer = {.model = create_tally(form), .stop_at = 4, .y = y};
  const nncc_progress *result = NULL;
  ck_assert_int_eq(nncc_evaluate(observer.model, "f", COUNT, ROW_INPUTS(rows), OUTPUTS(y, NULL, NULL),
                                 RUN_OPTIONS(.callback = callback, .callback_steps = 2, .context = &observer), &result),
                   wanted);
  note(&observer, result ? result : &(nncc_progress){.means = (double[3]){0}, .last = (double[3]){0}});
  return observer.record;
}

START_TEST(evaluation_collects_the_rows_that_are_done_and_no_others) {
  Rows rows = sample_rows(COUNT);
  ck_assert_str_eq(record_evaluation(_i, rows, NULL, NNCC_OK), record_evaluation(ON_X86, rows, NULL, NNCC_OK));
  ck_assert_str_eq(record_evaluation(_i, rows, observe, NNCC_OK), record_evaluation(ON_X86, rows, observe, NNCC_OK));
  rows.x[9] = -1;
  ck_assert_str_eq(record_evaluation(_i, rows, NULL, NNCC_ERROR_FAULT),
                   record_evaluation(ON_X86, rows, NULL, NNCC_ERROR_FAULT));
}
END_TEST

START_TEST(evaluation_collects_on_the_device) {
  Rows rows = sample_rows(COUNT);
  int32_t wanted[2 * COUNT], *y = on_device(NULL, Y_BYTES);
  expect_ok(nncc_evaluate(create_tally(ON_X86), "f", COUNT, ROW_INPUTS(rows), OUTPUTS(wanted, NULL, NULL), NULL, NULL));
  expect_ok(nncc_evaluate(create_tally(_i), "f", COUNT, ROW_INPUTS(rows), OUTPUTS(y, NULL, NULL), NULL, NULL));
  ck_assert_mem_eq(fetched(y, Y_BYTES), wanted, Y_BYTES);
}
END_TEST

START_TEST(a_fault_ends_a_run_where_it_does_on_x86) {
  nncc_model *models[] = {create_tally(_i), create_tally(ON_X86)};
  const char *messages[2];
  for (int m = 0; m < 2; m++) {
    Rows rows = sample_rows(COUNT);
    const nncc_run_options *options = RUN_OPTIONS(.epochs = 4, .shuffle = 1);
    rows.x[13] = -1;
    expect_refused(nncc_fit(models[m], "f", COUNT, ROW_INPUTS(rows), options, NULL), NNCC_ERROR_FAULT, ", in step ");
    messages[m] = arena_format(test_arena(), "%s", nncc_error());
    rows.x[13] = 1;
    expect_ok(nncc_fit(models[m], "f", COUNT, ROW_INPUTS(rows), options, NULL)); // in the orders that come next
  }
  ck_assert_str_eq(messages[0], messages[1]);
  ck_assert_int_eq(hash_of(models[0]), hash_of(models[1]));
}
END_TEST

START_TEST(all_labels_are_checked_before_the_first_step) {
  nncc_model *model = create_tally(LOOPING_KERNEL);
  Rows host = sample_rows(COUNT);
  host.labels[COUNT - 1] = 3;
  Rows sides[] = {host, rows_on_device(host, COUNT)};
  for (int s = 0; s < COUNT_OF(sides); s++)
    expect_refused(nncc_fit(model, "f", COUNT, ROW_INPUTS(sides[s]), NULL, NULL), NNCC_ERROR_ARGUMENT,
                   "f: input label[22] is 3, and must be from 0 to 2");
  ck_assert_int_eq(hash_of(model), 6);
}
END_TEST

static int go_on(const nncc_progress *progress, void *context) {
  (void)progress, (void)context;
  ck_assert_int_eq(nncc_sim_get_resources().context_depth, 0);
  return 0;
}

START_TEST(data_goes_up_once_between_reports_and_only_those_wait) {
  enum { EPOCHS = 5, STEPS = EPOCHS * STEPS_PER_EPOCH, ARRAYS = 3 };
  nncc_model *model = create_tally(_i);
  Rows host = sample_rows(COUNT), device = rows_on_device(host, COUNT);
  int loops = _i == LOOPING_KERNEL, graphs = loops ? 0 : STEPS;
  nncc_sim_reset_counts();
  expect_ok(nncc_fit(model, "f", COUNT, ROW_INPUTS(host), RUN_OPTIONS(.epochs = EPOCHS, .shuffle = 1), NULL));
  EXPECT_COST(loops, graphs, .uploads = ARRAYS + 2, .downloads = 1, .waits = 1, .allocations = 1);

  // The arrays, an order and a run go up for each epoch, and the metrics come down.
  expect_ok(nncc_fit(model, "f", COUNT, ROW_INPUTS(host),
                     RUN_OPTIONS(.epochs = EPOCHS, .shuffle = 1, .callback = go_on), NULL));
  EXPECT_COST(loops * EPOCHS, graphs, .uploads = (ARRAYS + 2) * EPOCHS, .downloads = EPOCHS, .waits = EPOCHS,
              .allocations = 1);

  // Only the labels come to the host, to be checked.
  expect_ok(nncc_fit(model, "f", COUNT, ROW_INPUTS(device), RUN_OPTIONS(.epochs = EPOCHS), NULL));
  EXPECT_COST(loops, graphs, .uploads = 1, .downloads = 2, .waits = 2);

  int32_t y[2 * COUNT];
  expect_ok(nncc_evaluate(model, "f", COUNT, ROW_INPUTS(host), OUTPUTS(y, NULL, NULL), NULL, NULL));
  EXPECT_COST(loops, graphs / EPOCHS, .uploads = ARRAYS + 1, .downloads = 2, .waits = 2, .allocations = 1);
}
END_TEST

START_TEST(costly_steps_share_a_launch_with_fewer_others) {
  Tally *tally = new_tally(LOOPING_KERNEL, 1);
  tally->sequence.cycles = INT64_C(1) << 26;
  nncc_model *gpu = close_later(create_toy(tally->toy, 5, 0)), *x86 = create_tally(ON_X86);
  Rows rows = sample_rows(COUNT);
  nncc_sim_reset_counts();
  expect_ok(nncc_fit(gpu, "f", COUNT, ROW_INPUTS(rows), RUN_OPTIONS(.epochs = 2, .shuffle = 1), NULL));
  ck_assert_int_eq(nncc_sim_get_counts().kernel_launches, 4); // of four steps and of two, in each epoch
  expect_ok(nncc_fit(x86, "f", COUNT, ROW_INPUTS(rows), RUN_OPTIONS(.epochs = 2, .shuffle = 1), NULL));
  ck_assert_int_eq(hash_of(gpu), hash_of(x86));
}
END_TEST

void add_runs_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_loop_test(tests, fitting_reports_what_it_does_on_x86, 0, COUNT_OF(fits) * GPU_FORMS);
  tcase_add_loop_test(tests, data_that_does_not_fit_goes_in_pieces, 0, 5 * GPU_FORMS);
  tcase_add_test(tests, a_long_epoch_keeps_its_order_across_waits);
  tcase_add_loop_test(tests, evaluation_collects_the_rows_that_are_done_and_no_others, 0, GPU_FORMS);
  tcase_add_loop_test(tests, evaluation_collects_on_the_device, 0, GPU_FORMS);
  tcase_add_loop_test(tests, a_fault_ends_a_run_where_it_does_on_x86, 0, GPU_FORMS);
  tcase_add_test(tests, all_labels_are_checked_before_the_first_step);
  tcase_add_loop_test(tests, data_goes_up_once_between_reports_and_only_those_wait, 0, GPU_FORMS);
  tcase_add_test(tests, costly_steps_share_a_launch_with_fewer_others);
}
