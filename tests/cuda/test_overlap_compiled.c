// griddepcontrol, as nvcc writes it.
#include "card.h"

START_TEST(only_the_kernel_that_waits_first_may_overlap) {
  open_card(0);
  nncc_sim_get_settings()->driver_version = 99000; // whatever nvcc's version may be
  CUmodule module =
      load(MUST_RUN(NVCC, "-ptx", "-arch=sm_90", "-o", "/dev/stdout", SOURCE_DIR "/tests/cuda/kernels/overlap.cu"));
  int32_t *number = new_pinned(1);
  OK(launch_early(find_kernel(module, "waits_first"), NULL, address_of(number)));
  OK(cuStreamSynchronize(NULL));
  ck_assert_int_eq(*number, 2);
  OK(launch_early(find_kernel(module, "waits_last"), NULL, address_of(number)));
  REFUSED(cuStreamSynchronize(NULL), CUDA_ERROR_LAUNCH_FAILED, "before griddepcontrol.wait");
}

void add_overlap_compiled_tests(TCase *tests) { tcase_add_test(tests, only_the_kernel_that_waits_first_may_overlap); }
