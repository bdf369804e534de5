// Capturing, and launching what was captured.
#include "card.h"

#include <pthread.h>

static CUcontext context;
static CUstream stream;
static int32_t *shown;
static CUdeviceptr number;

static void set_up(void) {
  open_card_to_append();
  OK(cuCtxGetCurrent(&context));
  stream = new_stream(CU_STREAM_NON_BLOCKING);
  shown = new_pinned(0);
  number = address_of(shown);
}

static void begin(void) { OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)); }

static CUgraphExec end(void) {
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cuGraphDestroy(graph));
  return executable;
}

static void expect_status(CUstreamCaptureStatus expected) {
  CUstreamCaptureStatus status = 9;
  OK(cuStreamIsCapturing(stream, &status));
  ck_assert_uint_eq(status, expected);
}

static void expect_spoilt(void) {
  expect_status(CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  GIVES(append(stream, number, 1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  CUgraph graph = NULL;
  GIVES(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  ck_assert_ptr_null(graph);
  expect_status(CU_STREAM_CAPTURE_STATUS_NONE);
}

START_TEST(a_graph_replays_the_arguments_of_its_capture_on_the_memory_of_now) {
  CUdeviceptr device = allocate(4);
  begin();
  expect_status(CU_STREAM_CAPTURE_STATUS_ACTIVE);
  OK(cuMemcpyHtoDAsync_v2(device, shown, 4, stream));
  for (int digit = 1; digit <= 2; digit++)
    OK(append(stream, device, digit));
  OK(cuMemcpyDtoHAsync_v2(shown, device, 4, stream));
  CUgraphExec graph = end();
  OK(cuCtxSynchronize());
  ck_assert_int_eq(nncc_sim_get_counts().kernels, 0);
  OK(cuGraphLaunch(graph, stream));
  OK(cuGraphLaunch(graph, stream));
  OK(cuGraphExecDestroy(graph));
  *shown = 9;
  OK(cuStreamSynchronize(stream));
  ck_assert_int_eq(*shown, 91212);
  nncc_sim_counts counts = nncc_sim_get_counts();
  ck_assert(counts.graph_launches == 2 && counts.kernel_launches == 0 && counts.kernels == 4);
  ck_assert(counts.copies_to_device == 2 && counts.copies_to_host == 2 && counts.pageable_copies == 0);
  ck_assert_int_eq(nncc_sim_get_resources().graphs, 0);
  REFUSED(cuGraphLaunch(graph, stream), CUDA_ERROR_INVALID_HANDLE, "is not a live instantiated graph");
}

START_TEST(launches_of_one_graph_follow_one_another) {
  begin();
  OK(append(stream, number, 1));
  CUgraphExec graph = end();
  OK(cuGraphLaunch(graph, new_stream(0)));
  OK(cuGraphLaunch(graph, stream));
  OK(cuStreamSynchronize(stream));
  ck_assert_int_eq(*shown, 11);
}

START_TEST(a_call_that_cannot_be_captured_spoils_the_capture) {
  CUdeviceptr device = allocate(4);
  CUmodule module = NULL;
  int32_t pageable = 0;
  begin();
  CUgraphExec empty = end();
#define SPOILS(call, words) begin(), REFUSED(call, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, words), expect_spoilt()
  SPOILS(cuMemAlloc_v2(&device, 4), "cuMemAlloc_v2: this is not allowed during a capture");
  SPOILS(cuMemFree_v2(device), "during a capture");
  SPOILS(cuModuleLoadData(&module, SMALL_PTX), "during a capture");
  SPOILS(cuStreamSynchronize(stream), "during a capture");
  SPOILS(cuCtxSynchronize(), "during a capture");
  SPOILS(cuMemcpyDtoH_v2(shown, device, 4), "during a capture");
  SPOILS(cuGraphLaunch(empty, stream), "during a capture");
  SPOILS(cuStreamDestroy_v2(stream), "during a capture");
  SPOILS(cuMemcpyHtoDAsync_v2(device, &pageable, 4, stream), "needs pinned memory");
#undef SPOILS
}

START_TEST(the_legacy_stream_spoils_the_capture_of_a_blocking_one_only) {
  begin();
  OK(append(NULL, number, 1));
  end();
  stream = new_stream(CU_STREAM_DEFAULT);
  begin();
  REFUSED(append(NULL, number, 1), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "legacy stream");
  expect_spoilt();
}

START_TEST(asking_about_the_legacy_stream_spoils_nothing) {
  stream = new_stream(CU_STREAM_DEFAULT);
  begin();
  GIVES(cuStreamIsCapturing(NULL, &(CUstreamCaptureStatus){0}), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  end();
  OK(cuStreamIsCapturing(NULL, &(CUstreamCaptureStatus){0}));
}

START_TEST(captures_begin_and_end_in_pairs) {
  CUgraph graph = NULL;
  REFUSED(cuStreamEndCapture(stream, &graph), CUDA_ERROR_ILLEGAL_STATE, "is not being captured");
  REFUSED(cuStreamBeginCapture_v2(NULL, 0), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "legacy stream");
  begin();
  REFUSED(cuStreamBeginCapture_v2(stream, 0), CUDA_ERROR_ILLEGAL_STATE, "already");
}

static void *run_in_context(void *body) {
  OK(cuCtxPushCurrent_v2(context));
  ((void (*)(void))body)();
  return NULL;
}

static void on_another_thread(void (*body)(void)) {
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, NULL, run_in_context, (void *)body), 0);
  pthread_join(thread, NULL);
}

static void allocate_but_fail_to_end(void) {
  allocate(4);
  REFUSED(cuStreamEndCapture(stream, &(CUgraph){0}), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread");
}

static void fail_to_allocate(void) {
  REFUSED(cuMemAlloc_v2(&(CUdeviceptr){0}, 4), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "during a capture");
}

static void fail_to_wait(void) { REFUSED(cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "capture"); }

START_TEST(the_mode_says_whom_a_capture_restricts) {
  begin();
  on_another_thread(allocate_but_fail_to_end);
  end();
  begin();
  on_another_thread(fail_to_wait);
  expect_spoilt();
  OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  on_another_thread(fail_to_allocate);
  expect_spoilt();
  OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  allocate(4);
  end();
}

static void change_mode(CUstreamCaptureMode from, CUstreamCaptureMode to) {
  OK(cuThreadExchangeStreamCaptureMode(&to));
  ck_assert_uint_eq(to, from);
}

static void allocate_in_each_mode(void) {
  change_mode(CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  allocate(4);
  change_mode(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_RELAXED);
  allocate(4);
}

START_TEST(a_threads_own_mode_says_which_captures_restrict_it) {
  OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  on_another_thread(allocate_in_each_mode);
  change_mode(CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED);
  allocate(4);
  end();
  begin();
  REFUSED(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "during a capture"); // in any mode
  expect_spoilt();
  change_mode(CU_STREAM_CAPTURE_MODE_RELAXED, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  begin();
  fail_to_allocate();
  expect_spoilt();
}

START_TEST(a_graph_does_not_keep_its_memory_alive) {
  CUdeviceptr device = allocate(4);
  begin();
  OK(cuMemcpyDtoHAsync_v2(shown, device, 4, stream));
  CUgraphExec graph = end();
  OK(cuMemFreeHost(shown));
  OK(cuGraphLaunch(graph, stream));
  REFUSED(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS, "has been freed");
}

START_TEST(a_graph_does_not_keep_its_code_alive) {
  CUmodule module = load(SMALL_PTX);
  begin();
  OK(LAUNCH(find_kernel(module, "wide"), SHAPE(.stream = stream), 0));
  CUgraphExec graph = end();
  OK(cuModuleUnload(module));
  OK(cuGraphLaunch(graph, stream));
  REFUSED(cuStreamSynchronize(stream), CUDA_ERROR_LAUNCH_FAILED, "is not a live function");
}

void add_graphs_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, set_up, NULL);
  tcase_add_test(tests, a_graph_replays_the_arguments_of_its_capture_on_the_memory_of_now);
  tcase_add_test(tests, launches_of_one_graph_follow_one_another);
  tcase_add_test(tests, a_call_that_cannot_be_captured_spoils_the_capture);
  tcase_add_test(tests, the_legacy_stream_spoils_the_capture_of_a_blocking_one_only);
  tcase_add_test(tests, asking_about_the_legacy_stream_spoils_nothing);
  tcase_add_test(tests, captures_begin_and_end_in_pairs);
  tcase_add_test(tests, the_mode_says_whom_a_capture_restricts);
  tcase_add_test(tests, a_threads_own_mode_says_which_captures_restrict_it);
  tcase_add_test(tests, a_graph_does_not_keep_its_memory_alive);
  tcase_add_test(tests, a_graph_does_not_keep_its_code_alive);
}
