// The work of stand-in libraries; library.h has the interface.
#include "sim/streams.h"

#include <fenv.h>

int64_t library_objects;
static Context *running; // whose work it is

static CUresult run_work(const Operation *operation, Context *context) {
  running = context;
  counts.library_calls++;
  fenv_t callers_mode;
  fegetenv(&callers_mode);
  fesetenv(FE_DFL_ENV);
  bool is_done = operation->work(operation->data);
  fesetenv(&callers_mode);
  return is_done ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

CUresult queue_library_work(CUstream handle, nncc_sim_work *work, const void *data, size_t bytes) {
  Stream *stream = NULL;
  TRY(find_stream(&stream, handle));
  return submit(stream, &(Operation){.run = run_work, .work = work, .data = (void *)data, .data_bytes = bytes});
}

static bool has_succeeded(PtxStatus status, const PtxError *error) {
  return status == PTX_OK || executor_violation(error) == CUDA_SUCCESS;
}

bool nncc_sim_read(void *to, CUdeviceptr from, size_t bytes) {
  PtxError error = {0};
  return has_succeeded(ptx_copy_out(running->memory, to, from, bytes, &error), &error);
}

bool nncc_sim_write(CUdeviceptr to, const void *from, size_t bytes) {
  PtxError error = {0};
  return has_succeeded(ptx_copy_in(running->memory, to, from, bytes, &error), &error);
}

void nncc_sim_count_library_objects(int change) {
  lock_driver();
  library_objects += change;
  unlock_driver();
}
