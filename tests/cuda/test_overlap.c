// Programmatic dependent launch.
#include "card.h"

#define WAIT "griddepcontrol.wait;"
#define READ "ld.global.u32 %r, [%at];"
#define WRITE "st.global.u32 [%at], 7;"

static CUfunction load_kernel(int target, const char *body) {
  return find_kernel(load(arena_format(test_arena(),
                                       ".version 7.8\n.target sm_%d\n.address_size 64\n.entry k(.param .u64 p) {\n"
                                       ".reg .b64 %%at; .reg .b32 %%r; ld.param.u64 %%at, [p]; %s ret; }",
                                       target, body)),
                     "k");
}

START_TEST(a_kernel_that_waits_first_may_overlap) {
  open_card(0);
  int32_t *number = new_pinned(1);
  OK(launch_early(load_kernel(90, WAIT "griddepcontrol.launch_dependents;" READ WRITE), NULL, address_of(number)));
  OK(cuStreamSynchronize(NULL));
  ck_assert_int_eq(*number, 7);
  ck_assert_int_eq(nncc_sim_get_counts().overlapped_kernels, 1);
}

static const char *const MISTAKES[][2] = {{READ WAIT, "before griddepcontrol.wait: a global read"},
                                          {WRITE WAIT, "before griddepcontrol.wait: a global write"},
                                          {"", "ends without griddepcontrol.wait"}};

START_TEST(a_kernel_that_waits_too_late_is_refused_only_if_it_overlaps) {
  open_card(0);
  CUfunction kernel = load_kernel(90, MISTAKES[_i][0]);
  CUdeviceptr number = address_of(new_pinned(1));
  OK(LAUNCH(kernel, SHAPE(0), number));
  OK(cuStreamSynchronize(NULL));
  OK(launch_early(kernel, NULL, number));
  REFUSED(cuStreamSynchronize(NULL), CUDA_ERROR_LAUNCH_FAILED, MISTAKES[_i][1]);
}

START_TEST(overlap_needs_sm_90_and_its_capture_needs_cuda_12_3) {
  open_card(0);
  CUfunction kernel = load_kernel(80, "");
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  nncc_sim_get_settings()->capability = 89;
  REFUSED(launch_early(kernel, stream, 0), CUDA_ERROR_NOT_SUPPORTED, "needs sm_90");
  nncc_sim_get_settings()->capability = 90;
  nncc_sim_get_settings()->driver_version = 12020;
  OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  REFUSED(launch_early(kernel, stream, 0), CUDA_ERROR_NOT_SUPPORTED, "needs CUDA 12.3");
}

void add_overlap_tests(TCase *tests) {
  tcase_add_test(tests, a_kernel_that_waits_first_may_overlap);
  tcase_add_loop_test(tests, a_kernel_that_waits_too_late_is_refused_only_if_it_overlaps, 0, COUNT_OF(MISTAKES));
  tcase_add_test(tests, overlap_needs_sm_90_and_its_capture_needs_cuda_12_3);
}
