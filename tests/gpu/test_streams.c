// Calls that do not wait, and an application that has streams and a context of its own. The simulator runs queued work
// only when a wait covers it, so whatever is not ordered shows.
#include "tally.h"

static nncc_status call(nncc_model *model, Rows rows, int32_t *hash) {
  return nncc_call(model, "f", 1, ROW_INPUTS(rows), OUTPUTS(NULL, hash, NULL));
}

static nncc_model *create_async(Form form) {
  nncc_model *model = create_tally(form);
  expect_ok(nncc_set_async(model, true));
  return model;
}

// A loop over twice the forms also tries a device that runs its work as soon as it is queued.
static Form form_and_timing(int turn) {
  nncc_sim_get_settings()->eager = turn / GPU_FORMS;
  return turn % GPU_FORMS;
}

static int32_t hash_after(Rows rows, int calls) {
  nncc_model *x86 = create_tally(ON_X86);
  for (int c = 0; c < calls; c++)
    expect_ok(call(x86, rows, NULL));
  return hash_of(x86);
}

// With one buffer for all the inputs, which is free again as each call returns.
static const int32_t *hashes_of_calls(Form form, int count) {
  nncc_model *model = create_async(form);
  int32_t *hashes = NEW_ARRAY(test_arena(), int32_t, count);
  Rows rows = sample_rows(1);
  nncc_sim_reset_counts();
  for (int c = 0; c < count; c++) {
    rows.x[0] = c;
    expect_ok(call(model, rows, &hashes[c]));
  }
  expect_ok(nncc_wait(model));
  return hashes;
}

START_TEST(queued_calls_share_one_wait) {
  enum { CALLS = 50 };
  const int32_t *wanted = hashes_of_calls(ON_X86, CALLS), *got = hashes_of_calls(_i, CALLS);
  int graphs = _i != LOOPING_KERNEL ? CALLS : 0;
  EXPECT_COST(CALLS - graphs, graphs, .uploads = graphs, .downloads = graphs, .waits = 1);
  ck_assert_mem_eq(got, wanted, CALLS * sizeof *got);
}
END_TEST

START_TEST(nothing_is_lost_when_pinned_memory_runs_out) {
  enum { CALLS = 3000 };
  const int32_t *wanted = hashes_of_calls(ON_X86, CALLS), *got = hashes_of_calls(form_and_timing(_i), CALLS);
  ck_assert_int_gt(nncc_sim_get_counts().waits, 1);
  ck_assert_int_lt(nncc_sim_get_counts().waits, CALLS / 100);
  ck_assert(memcmp(got, wanted, CALLS * sizeof *got) == 0);
}
END_TEST

START_TEST(a_wait_reports_the_first_failure_and_counts_the_rest) {
  nncc_model *model = create_async(form_and_timing(_i));
  Rows good = sample_rows(1), negative = sample_rows(1), mislabelled = sample_rows(1);
  negative.x[0] = -1;
  mislabelled.labels[0] = 3;
  Rows far = rows_on_device(mislabelled, 1);
  int32_t hashes[4] = {0};
  expect_refused(call(model, mislabelled, NULL), NNCC_ERROR_ARGUMENT, "label[0] is 3"); // the host's, so at once
  expect_ok(call(model, good, &hashes[0]));
  expect_ok(call(model, far, &hashes[1]));
  expect_ok(call(model, good, &hashes[2]));
  ck_assert_int_eq(hash_of(model), hash_after(good, 2)); // this waits, and keeps the failure for later
  expect_ok(call(model, negative, &hashes[3]));
  ck_assert_int_eq(nncc_wait(model), NNCC_ERROR_ARGUMENT);
  ck_assert_str_eq(nncc_error(), "f: an index on the GPU is out of range: input label must be from 0 to 2, "
                                 "in queued step 2; 2 of 4 queued steps failed");
  int32_t wanted[] = {hash_after(good, 1), 0, hash_after(good, 2), hash_of(model)};
  for (int h = 0; h < COUNT_OF(hashes); h++)
    ck_assert_int_eq(hashes[h], wanted[h]);
  expect_ok(nncc_wait(model));

  expect_ok(call(model, negative, NULL));
  expect_refused(nncc_set_async(model, false), NNCC_ERROR_FAULT, "f: x is negative, in queued step 1");
  expect_refused(call(model, negative, NULL), NNCC_ERROR_FAULT, "f: x is negative");
}
END_TEST

START_TEST(everything_else_follows_queued_calls) {
  nncc_model *model = create_toy(new_tally(form_and_timing(_i), 1)->toy, 5, 0);
  Rows rows = sample_rows(1);
  int32_t hashes[4] = {0}, first = hash_after(rows, 1);
  expect_ok(nncc_set_async(model, true));
  expect_ok(call(model, rows, &hashes[0]));
  expect_ok(nncc_set(model, "hash", &(int32_t){6}, sizeof(int32_t)));
  expect_ok(call(model, rows, &hashes[1]));
  expect_ok(nncc_reset(model, 5));
  expect_ok(call(model, rows, &hashes[2]));
  const nncc_progress *result = NULL;
  expect_ok(nncc_fit(model, "f", 1, ROW_INPUTS(rows), NULL, &result));
  ck_assert(result->last[1] == hash_after(rows, 2));
  expect_ok(call(model, rows, &hashes[3]));
  rows.x[0] = -1;
  expect_ok(call(model, rows, NULL));
  nncc_close(model);
  expect_contains(nncc_error(), "x is negative, in queued step 5");
  int32_t wanted[] = {first, first, first, hash_after(sample_rows(1), 3)};
  for (int h = 0; h < COUNT_OF(hashes); h++)
    ck_assert_int_eq(hashes[h], wanted[h]);
}
END_TEST

START_TEST(a_run_sees_the_outputs_of_queued_calls) {
  nncc_model *models[] = {create_async(ONE_KERNEL), create_async(ON_X86)};
  for (int m = 0; m < COUNT_OF(models); m++) {
    Rows rows = sample_rows(1);
    expect_ok(call(models[m], rows, rows.x));
    expect_ok(nncc_fit(models[m], "f", 1, ROW_INPUTS(rows), NULL, NULL));
  }
  ck_assert_int_eq(hash_of(models[0]), hash_of(models[1]));
}
END_TEST

START_TEST(work_keeps_its_place_in_the_applications_stream) {
  use_gpu(0);
  CUstream streams[] = {new_stream(), NULL, new_stream()};
  nncc_model *model = create_async(form_and_timing(_i));
  Rows rows = sample_rows(1), far = {on_device(NULL, 2 * sizeof *rows.x), rows.labels, rows.bias};
  int32_t *far_hash = on_device(NULL, sizeof *far_hash);
  for (int s = 0; s < COUNT_OF(streams); s++) {
    int32_t hash = 0;
    expect_ok(call(model, rows, NULL)); // on the stream before
    expect_ok(nncc_set_stream(model, streams[s]));
    EXPECT_CUDA(cuMemcpyHtoDAsync_v2((uintptr_t)far.x, rows.x, 2 * sizeof *rows.x, streams[s]));
    expect_ok(call(model, far, far_hash));
    EXPECT_CUDA(cuMemcpyDtoHAsync_v2(&hash, (uintptr_t)far_hash, sizeof hash, streams[s]));
    EXPECT_CUDA(cuStreamSynchronize(streams[s]));
    ck_assert_int_eq(hash, hash_after(rows, 2 * s + 2));
  }
  expect_ok(nncc_wait(model));
}
END_TEST

START_TEST(the_instances_own_stream_follows_the_default_one) {
  use_gpu(0);
  nncc_model *model = create_tally(_i);
  Rows rows = sample_rows(1), far = {on_device(NULL, 2 * sizeof *rows.x), rows.labels, rows.bias};
  int32_t hash = 0;
  EXPECT_CUDA(cuMemcpyHtoD_v2((uintptr_t)far.x, rows.x, 2 * sizeof *rows.x)); // may return before the data arrives
  expect_ok(call(model, far, &hash));
  ck_assert_int_eq(hash, hash_after(rows, 1));
}
END_TEST

static int expect_current(const nncc_progress *progress, void *context) {
  CUcontext current = NULL;
  EXPECT_CUDA(cuCtxGetCurrent(&current));
  ck_assert_ptr_eq(current, context);
  return progress != NULL;
}

START_TEST(the_applications_context_stays_current) {
  nncc_sim_get_settings()->devices = 2;
  CUcontext own = use_gpu(1);
  nncc_model *model = create_tally(TWO_KERNELS);
  Rows rows = sample_rows(1);
  expect_ok(call(model, rows, NULL));
  expect_ok(nncc_fit(model, "f", 1, ROW_INPUTS(rows),
                     RUN_OPTIONS(.epochs = 1, .callback = expect_current, .context = own), NULL));
  expect_refused(nncc_set_stream(model, new_stream()), NNCC_ERROR_ARGUMENT, "primary context of GPU 0");
  expect_current(NULL, own);
  ck_assert_int_eq(hash_of(model), hash_after(rows, 2));
}
END_TEST

START_TEST(x86_accepts_the_same_calls_and_leaves_the_driver_alone) {
  nncc_model *model = create_async(ON_X86);
  expect_ok(nncc_set_stream(model, NULL));
  expect_ok(nncc_wait(model));
  ck_assert_int_eq(nncc_info(model)->device, -1);
  ck_assert_int_eq(nncc_sim_get_counts().calls, 0);
  expect_refused(nncc_wait(NULL), NNCC_ERROR_ARGUMENT, "nncc_wait: model is NULL");
}
END_TEST

void add_streams_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_loop_test(tests, queued_calls_share_one_wait, 0, GPU_FORMS);
  tcase_add_loop_test(tests, nothing_is_lost_when_pinned_memory_runs_out, 0, 2 * GPU_FORMS);
  tcase_add_loop_test(tests, a_wait_reports_the_first_failure_and_counts_the_rest, 0, 2 * GPU_FORMS);
  tcase_add_loop_test(tests, everything_else_follows_queued_calls, 0, 2 * GPU_FORMS);
  tcase_add_test(tests, a_run_sees_the_outputs_of_queued_calls);
  tcase_add_loop_test(tests, work_keeps_its_place_in_the_applications_stream, 0, 2 * GPU_FORMS);
  tcase_add_loop_test(tests, the_instances_own_stream_follows_the_default_one, 0, GPU_FORMS);
  tcase_add_test(tests, the_applications_context_stays_current);
  tcase_add_test(tests, x86_accepts_the_same_calls_and_leaves_the_driver_alone);
}
