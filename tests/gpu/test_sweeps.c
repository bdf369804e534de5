// Fails each driver call and each allocation in turn, in a session that uses everything.
#include "tally.h"

static int64_t fail_allocation; // counts down, as the simulator's settings do

// NOLINTBEGIN(bugprone-reserved-identifier, misc-use-internal-linkage): the linker chooses these names
void *__real_calloc(size_t count, size_t bytes);

void *__wrap_calloc(size_t count, size_t bytes) {
  bool strikes = fail_allocation == 1;
  fail_allocation -= fail_allocation > 0;
  return strikes ? NULL : __real_calloc(count, bytes);
}
// NOLINTEND(bugprone-reserved-identifier, misc-use-internal-linkage)

typedef struct {
  nncc_model *model;
  Rows host, device;
  CUstream stream;
  int32_t y[2 * 6];
} Session;

enum { ACTION_COUNT = 11 };

static nncc_status act(Session *session, int action) {
  nncc_model *model = session->model;
  float weights[6] = {0};
  void *outputs[] = {session->y, NULL, NULL};
  switch (action) {
  case 0: return nncc_call(model, "f", 2, ROW_INPUTS(session->host), outputs, 3);
  case 1: return nncc_set(model, "left", weights, sizeof weights);
  case 2: return nncc_get(model, "left", weights, sizeof weights);
  case 3: return nncc_fit(model, "f", 6, ROW_INPUTS(session->host), RUN_OPTIONS(.epochs = 2, .shuffle = 1), NULL);
  case 4: return nncc_evaluate(model, "f", 6, ROW_INPUTS(session->device), outputs, 3, NULL, NULL);
  case 5: return nncc_set_async(model, true);
  case 6: return nncc_call(model, "f", 2, ROW_INPUTS(session->device), outputs, 3);
  case 7: return nncc_set_stream(model, session->stream);
  case 8: return nncc_call(model, "f", 2, ROW_INPUTS(session->host), outputs, 3);
  case 9: return nncc_reset(model, 1);
  default: return nncc_wait(model);
  }
}

// Goes on after a failure, and gives the number of them.
static int run_session(Session *session, const Tally *tally) {
  nncc_status status = nncc_create(&tally->toy->program, NULL, &session->model);
  int failures = 0;
  for (int action = 0;; action++) {
    if (status != NNCC_OK) {
      ck_assert_msg(status == NNCC_ERROR_DEVICE || status == NNCC_ERROR_RESOURCE, "%d: %s", status, nncc_error());
      expect_contains(nncc_error(), status == NNCC_ERROR_DEVICE ? nncc_sim_failed_call() : "out of memory");
      failures++;
    }
    if (!session->model || action == ACTION_COUNT)
      return failures;
    status = act(session, action);
  }
}

// The runtime can do nothing about these, and they harm no result.
static bool is_cleanup(const char *function) {
  return strstr("cuMemFree_v2 cuGraphDestroy cuStreamDestroy_v2 cuCtxPushCurrent_v2 cuCtxPopCurrent_v2", function);
}

static void expect_resources(nncc_sim_resources wanted, int doomed) {
  nncc_sim_resources alive = nncc_sim_get_resources();
  ck_assert_msg(memcmp(&alive, &wanted, sizeof alive) == 0, "failure %d leaks: %s", doomed, nncc_error());
}

// Gives the number of failures that it tried.
static int sweep(Form form, int64_t *countdown) {
  use_gpu(0);
  Tally *tally = new_tally(form, 1);
  tally->launches[0].shared_bytes = 64 * 1024;
  Session session = {.host = sample_rows(6), .device = rows_on_device(sample_rows(6), 6), .stream = new_stream()};
  nncc_sim_resources before = nncc_sim_get_resources();
  for (int doomed = 1, recoveries = 0;; doomed++) {
    *countdown = doomed;
    int failures = run_session(&session, tally);
    bool has_struck = *countdown == 0;
    *countdown = 0;
    nncc_close(session.model);
    expect_resources(before, doomed);
    if (!has_struck) {
      ck_assert_int_eq(failures, 0);
      return doomed - 1;
    }
    // Without room for all its data, the one nncc_fit takes it in pieces.
    if (failures == 0 && countdown != &fail_allocation && strcmp(nncc_sim_failed_call(), "cuMemAlloc_v2") == 0 &&
        recoveries++ == 0)
      continue;
    ck_assert_msg(failures > 0 || (countdown != &fail_allocation && is_cleanup(nncc_sim_failed_call())),
                  "failure %d went unreported", doomed);
  }
}

START_TEST(failing_any_driver_call_leaks_nothing) {
  ck_assert_int_gt(sweep(_i, &nncc_sim_get_settings()->fail_call), 100);
}
END_TEST

START_TEST(failing_any_allocation_leaks_nothing) { ck_assert_int_gt(sweep(TWO_KERNELS, &fail_allocation), 30); }
END_TEST

// But for the first call, which makes the context current: nothing can be freed without it.
START_TEST(closing_goes_on_after_any_failure) {
  Rows rows = sample_rows(1);
  int64_t *countdown = &nncc_sim_get_settings()->fail_call;
  for (int doomed = 2; *countdown == 0; doomed++) {
    nncc_model *model = create_toy(new_tally(TWO_KERNELS, 1)->toy, 0, 0);
    expect_ok(nncc_set_async(model, true));
    expect_ok(nncc_call(model, "f", 1, ROW_INPUTS(rows), OUTPUTS(NULL, NULL, NULL)));
    *countdown = doomed;
    nncc_close(model);
    expect_resources((nncc_sim_resources){0}, doomed);
  }
  *countdown = 0;
}
END_TEST

void add_sweeps_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_loop_test(tests, failing_any_driver_call_leaks_nothing, ONE_KERNEL, GPU_FORMS);
  tcase_add_test(tests, failing_any_allocation_leaks_nothing);
  tcase_add_test(tests, closing_goes_on_after_any_failure);
}
