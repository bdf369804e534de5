// An instance beside a graph that the application is capturing.
#include "tally.h"

#include <pthread.h>

static void begin_capture(CUstream stream) {
  EXPECT_CUDA(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static void end_unharmed(CUstream stream) {
  CUgraph graph = NULL;
  EXPECT_CUDA(cuStreamEndCapture(stream, &graph));
  EXPECT_CUDA(cuGraphDestroy(graph));
}

static int expect_default_mode(const nncc_progress *progress, void *context) {
  (void)progress, (void)context;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  EXPECT_CUDA(cuThreadExchangeStreamCaptureMode(&mode));
  ck_assert_uint_eq(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  return 0;
}

static nncc_status step(nncc_model *model) {
  return nncc_call(model, "f", 1, ROW_INPUTS(sample_rows(1)), OUTPUTS(NULL, NULL, NULL));
}

static nncc_status fit(nncc_model *model) {
  return nncc_fit(model, "f", 6, ROW_INPUTS(sample_rows(6)), RUN_OPTIONS(.epochs = 2, .callback = expect_default_mode),
                  NULL);
}

static void *use_an_instance(void *stream) {
  nncc_model *model = create_toy(new_tally(TWO_KERNELS, 1)->toy, 0, 0);
  expect_ok(step(model));
  expect_ok(fit(model));
  expect_ok(nncc_set(model, "hash", &(int32_t){hash_of(model) + 1}, sizeof(int32_t)));
  expect_ok(nncc_reset(model, 1));
  expect_ok(nncc_set_async(model, true));
  expect_ok(step(model));
  expect_ok(nncc_set_stream(model, stream));
  expect_ok(step(model));
  expect_ok(nncc_wait(model));
  expect_ok(step(model));
  nncc_close(model);
  expect_default_mode(NULL, NULL);
  return NULL;
}

START_TEST(nothing_spoils_the_capture_of_another_stream) {
  use_gpu(0);
  CUstream captured = new_stream(), other = new_stream();
  begin_capture(captured);
  use_an_instance(other);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, NULL, use_an_instance, other), 0);
  pthread_join(thread, NULL);
  end_unharmed(captured);
}
END_TEST

// Its own stream is captured, or it has the default stream and a blocking one is.
START_TEST(an_instance_whose_stream_a_capture_holds_is_busy) {
  use_gpu(0);
  CUstream captured = NULL;
  EXPECT_CUDA(cuStreamCreate(&captured, CU_STREAM_DEFAULT));
  nncc_model *model = create_tally(ONE_KERNEL), *x86 = create_tally(ON_X86);
  expect_ok(nncc_set_stream(model, _i ? captured : NULL));
  expect_ok(nncc_set_async(model, true));
  expect_ok(step(model));

  begin_capture(captured);
  expect_refused(step(model), NNCC_ERROR_BUSY, "being captured");
  expect_refused(fit(model), NNCC_ERROR_BUSY, "being captured");
  expect_refused(nncc_wait(model), NNCC_ERROR_BUSY, "being captured");
  expect_refused(nncc_set_stream(model, new_stream()), NNCC_ERROR_BUSY, "being captured");
  expect_default_mode(NULL, NULL);
  end_unharmed(captured);

  expect_ok(step(x86));
  ck_assert_int_eq(hash_of(model), hash_of(x86));
  EXPECT_CUDA(cuStreamDestroy_v2(captured));
}
END_TEST

void add_captures_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_test(tests, nothing_spoils_the_capture_of_another_stream);
  tcase_add_loop_test(tests, an_instance_whose_stream_a_capture_holds_is_busy, 0, 2);
}
