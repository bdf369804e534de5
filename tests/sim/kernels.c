// Holds a launch to a card's limits, and hands it to the executor when its turn comes.
#include "sim/launch_config.h"
#include "sim/modules.h"
#include "sim/streams.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

// A block has 65536 registers, and the assembler may give a thread 255 unless the kernel states its block size.
enum { THREADS_THAT_ALWAYS_FIT = 256 };
enum { OVERLAPPING_CAPABILITY = 90, FIRST_DRIVER_TO_CAPTURE_OVERLAP = 12030 };

static const uint32_t MAX_GRID[3] = {INT32_MAX, 65535, 65535}, MAX_BLOCK[3] = {1024, 1024, 64};

static uint32_t stated_threads(const PtxKernelInfo *info) {
  const uint32_t *required = info->required_block;
  return required[0] ? required[0] * required[1] * required[2] : info->max_threads;
}

static uint32_t max_threads(const PtxKernelInfo *info) {
  uint32_t stated = stated_threads(info);
  return stated == 0 ? THREADS_THAT_ALWAYS_FIT : stated < MAX_BLOCK_THREADS ? stated : MAX_BLOCK_THREADS;
}

CUresult get_function_attribute(int *value, CUfunction_attribute attribute, CUfunction handle) {
  EXPECT(value);
  const Function *function = find_object(FUNCTION, handle);
  if (!function)
    return CUDA_ERROR_INVALID_HANDLE;
  const PtxKernelInfo *info = ptx_kernel_info(function->kernel);
  switch (attribute) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = (int)max_threads(info); break;
  case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = (int)info->static_shared_bytes; break;
  case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: *value = (int)info->local_bytes; break;
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = (int)function->max_dynamic_shared_bytes; break;
  default: return violation(CUDA_ERROR_NOT_SUPPORTED, "attribute %u is not simulated", attribute);
  }
  return CUDA_SUCCESS;
}

CUresult set_function_attribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  Function *function = find_object(FUNCTION, handle);
  if (!function)
    return CUDA_ERROR_INVALID_HANDLE;
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    return violation(CUDA_ERROR_NOT_SUPPORTED, "attribute %u is not simulated", attribute);
  const PtxKernelInfo *info = ptx_kernel_info(function->kernel);
  if (value < 0 || value + info->static_shared_bytes > (size_t)max_shared_bytes())
    return violation(CUDA_ERROR_INVALID_VALUE, "%s asks for %zu + %d bytes of shared memory, and sm_%d has %d",
                     info->name, info->static_shared_bytes, value, (int)settings.capability, max_shared_bytes());
  function->max_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

static CUresult check_extent(const char *what, const uint32_t extent[3], const uint32_t limit[3]) {
  for (int i = 0; i < 3; i++)
    if (extent[i] == 0 || extent[i] > limit[i])
      return violation(CUDA_ERROR_INVALID_VALUE, "the %s's %c is %u, and must be from 1 to %u", what, "xyz"[i],
                       extent[i], limit[i]);
  return CUDA_SUCCESS;
}

static CUresult check_launch(const Function *function, const PtxLaunch *launch) {
  const PtxKernelInfo *info = ptx_kernel_info(function->kernel);
  TRY(check_extent("grid", launch->grid, MAX_GRID));
  TRY(check_extent("block", launch->block, MAX_BLOCK));
  uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  if (threads > max_threads(info) && (stated_threads(info) || threads > MAX_BLOCK_THREADS))
    return violation(CUDA_ERROR_INVALID_VALUE, "a block of %u threads is too large for %s", threads, info->name);
  if (threads > max_threads(info))
    return violation(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                     "%s has no .maxntid, so its registers may not fit a block of %u threads", info->name, threads);
  if (info->required_block[0] && memcmp(info->required_block, launch->block, sizeof launch->block) != 0)
    return violation(CUDA_ERROR_INVALID_VALUE, "the block differs from the .reqntid of %s", info->name);
  if (launch->dynamic_shared_bytes > function->max_dynamic_shared_bytes)
    return violation(CUDA_ERROR_INVALID_VALUE, "%s is given %zu bytes of dynamic shared memory, and is allowed %zu",
                     info->name, launch->dynamic_shared_bytes, function->max_dynamic_shared_bytes);
  return CUDA_SUCCESS;
}

static CUresult run_kernel(const Operation *operation, Context *context) {
  const Function *function = find_object_anywhere(FUNCTION, operation->kernel.function);
  if (!function || strikes(&settings.fail_kernel))
    return CUDA_ERROR_LAUNCH_FAILED;
  PtxLaunch launch = operation->kernel.launch;
  launch.parameters = operation->data;
  launch.parameter_bytes = operation->data_bytes;
  PtxCounts run = {0};
  PtxError error = {0};
  fenv_t callers_mode; // a card neither sees nor changes it
  fegetenv(&callers_mode);
  fesetenv(FE_DFL_ENV);
  PtxStatus status = ptx_launch(function->kernel, &launch, &run, &error);
  fesetenv(&callers_mode);
  counts.overlapped_kernels += launch.overlaps;
  context->clock += (int64_t)run.warp_instructions;
  count_kernel(ptx_kernel_info(function->kernel)->name, &run);
  return status == PTX_OK ? CUDA_SUCCESS : executor_violation(&error);
}

static CUresult submit_kernel(Stream *stream, const Function *function, const PtxLaunch *launch, void **arguments) {
  const PtxKernelInfo *info = ptx_kernel_info(function->kernel);
  for (int i = 0; i < info->parameter_count; i++)
    EXPECT(arguments && arguments[i]);
  char *packed = zeroed(info->parameter_bytes);
  for (int i = 0; i < info->parameter_count; i++)
    memcpy(packed + info->parameters[i].offset, arguments[i], info->parameters[i].size);
  Operation operation = {.run = run_kernel,
                         .kernel = {function->object.handle, *launch},
                         .data = packed,
                         .data_bytes = info->parameter_bytes};
  CUresult result = submit(stream, &operation);
  free(packed);
  return result;
}

static CUresult queue_launch(CUfunction handle, const PtxLaunch *launch, CUstream stream, void **arguments,
                             void **extra) {
  if (extra)
    return violation(CUDA_ERROR_NOT_SUPPORTED, "arguments in `extra` are not simulated");
  const Function *function = find_object(FUNCTION, handle);
  if (!function)
    return CUDA_ERROR_INVALID_HANDLE;
  Stream *queue = NULL;
  TRY(find_stream(&queue, stream));
  TRY(check_launch(function, launch));
  bool is_captured = queue->capture.status != CU_STREAM_CAPTURE_STATUS_NONE;
  if (launch->overlaps && settings.capability < OVERLAPPING_CAPABILITY)
    return violation(CUDA_ERROR_NOT_SUPPORTED, "a programmatic dependent launch needs sm_90");
  if (launch->overlaps && is_captured && settings.driver_version < FIRST_DRIVER_TO_CAPTURE_OVERLAP)
    return violation(CUDA_ERROR_NOT_SUPPORTED, "capturing a programmatic dependent launch needs CUDA 12.3");
  if (!is_captured)
    TRY(injected_launch_failure());
  TRY(submit_kernel(queue, function, launch, arguments));
  counts.kernel_launches += !is_captured;
  return CUDA_SUCCESS;
}

CUresult launch_kernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                       unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,
                       void **extra) {
  PtxLaunch launch = {
      .grid = {grid_x, grid_y, grid_z}, .block = {block_x, block_y, block_z}, .dynamic_shared_bytes = shared_bytes};
  return queue_launch(handle, &launch, stream, arguments, extra);
}

CUresult launch_configured(const CUlaunchConfig *config, CUfunction handle, void **arguments, void **extra) {
  const LaunchConfig *given = (const LaunchConfig *)config;
  EXPECT(given && (given->attrs || given->numAttrs == 0));
  PtxLaunch launch = {.grid = {given->gridDimX, given->gridDimY, given->gridDimZ},
                      .block = {given->blockDimX, given->blockDimY, given->blockDimZ},
                      .dynamic_shared_bytes = given->sharedMemBytes};
  for (unsigned i = 0; i < given->numAttrs; i++) {
    if (given->attrs[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      return violation(CUDA_ERROR_NOT_SUPPORTED, "launch attribute %u is not simulated", given->attrs[i].id);
    launch.overlaps = given->attrs[i].value.programmaticStreamSerializationAllowed != 0;
  }
  return queue_launch(handle, &launch, given->hStream, arguments, extra);
}
