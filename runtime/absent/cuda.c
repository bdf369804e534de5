// In place of cuda/, where the platform has no driver. Every instance is on a CPU.
#include "cuda/gpu.h"
#include "fit/fit.h"
#include "system.h"

static nncc_status refuse(void) { return FAIL(NNCC_ERROR_DEVICE, "the runtime for " SYSTEM_NAME " cannot use GPUs"); }

static nncc_status probe(const nncc_program *program, const nncc_abi_variant *variant, int64_t device, bool *can_run) {
  *can_run = false;
  return refuse();
}

const Backend cuda_backend = {.target = NNCC_ABI_NVPTX, .probe = probe};
const Runner cuda_runner = {0};

nncc_status nncc_device_count(int *count) {
  REQUIRE(count);
  *count = 0;
  return refuse();
}

nncc_status nncc_device_name(int device, char *name, size_t bytes) { return refuse(); }

static nncc_status do_nothing(const nncc_model *model) {
  REQUIRE(model);
  return NNCC_OK;
}

nncc_status nncc_set_stream(nncc_model *model, void *stream) { return do_nothing(model); }
nncc_status nncc_set_async(nncc_model *model, int async) { return do_nothing(model); }
nncc_status nncc_wait(nncc_model *model) { return do_nothing(model); }
