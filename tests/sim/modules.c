// Loads PTX that the driver is new enough to read and the card to run.
#include "sim/modules.h"

#include "sim/work.h"

#include <string.h>

enum { MAX_PARAMETER_BYTES = 4096, PROFILE_LINES = 5, FIRST_DRIVER_TO_SPLIT = 13000 };

typedef struct {
  Object object;
  PtxModule *ptx;
} Module;

static void release_module(Object *object) {
  for (Function *function = next_object(FUNCTION, NULL), *next; function; function = next) {
    next = next_object(FUNCTION, &function->object);
    if (function->module == object)
      destroy_object(&function->object);
  }
  PtxModule *ptx = ((Module *)object)->ptx;
  for (int i = 0; settings.report >= 2 && i < ptx_kernel_count(ptx); i++)
    ptx_print_profile(ptx_kernel_at(ptx, i), stderr, PROFILE_LINES);
  ptx_unload(ptx);
}

static CUresult check_versions(const PtxModule *ptx, PtxError *error) {
  int version = ptx_module_version(ptx), newest = max_ptx_version();
  if (version > newest) {
    snprintf(error->message, sizeof error->message, ".version %d.%d is newer than this driver's %d.%d", version / 10,
             version % 10, newest / 10, newest % 10);
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  }
  if (ptx_module_target(ptx) > settings.capability) {
    snprintf(error->message, sizeof error->message, ".target sm_%d is above this card's sm_%d", ptx_module_target(ptx),
             (int)settings.capability);
    return CUDA_ERROR_INVALID_PTX;
  }
  return CUDA_SUCCESS;
}

static CUresult check_size(const char *kernel, const char *what, size_t bytes, size_t limit, PtxError *error) {
  if (bytes <= limit)
    return CUDA_SUCCESS;
  snprintf(error->message, sizeof error->message, "%s has %zu bytes of %s, and the limit is %zu", kernel, bytes, what,
           limit);
  return violation(CUDA_ERROR_INVALID_PTX, "%s", error->message);
}

static CUresult check_module(const PtxModule *ptx, PtxError *error) {
  TRY(check_versions(ptx, error));
  for (int i = 0; i < ptx_kernel_count(ptx); i++) {
    const PtxKernelInfo *info = ptx_kernel_info(ptx_kernel_at(ptx, i));
    TRY(check_size(info->name, "static shared memory", info->static_shared_bytes, PLAIN_SHARED_BYTES, error));
    TRY(check_size(info->name, "parameters", info->parameter_bytes, MAX_PARAMETER_BYTES, error));
  }
  return CUDA_SUCCESS;
}

static CUresult assemble(CUmodule *handle, const char *text, PtxError *error) {
  PtxModule *ptx = ptx_load(current_context()->memory, text, error);
  if (!ptx)
    return violation(CUDA_ERROR_INVALID_PTX, "%s", error->message);
  CUresult result = check_module(ptx, error);
  if (result != CUDA_SUCCESS) {
    ptx_unload(ptx);
    return result;
  }
  Module *module = create_object(MODULE, sizeof(Module), release_module);
  module->ptx = ptx;
  for (int i = 0; i < ptx_kernel_count(ptx); i++) {
    Function *function = create_object(FUNCTION, sizeof(Function), NULL);
    function->module = &module->object;
    function->kernel = ptx_kernel_at(ptx, i);
    function->max_dynamic_shared_bytes = PLAIN_SHARED_BYTES - ptx_kernel_info(function->kernel)->static_shared_bytes;
  }
  *handle = module->object.handle;
  return CUDA_SUCCESS;
}

// A log's size is the option's value itself, and is replaced by the length of what was written.
static void write_log(void *const *buffer, void **size, const char *text) {
  if (!buffer || !size || !*buffer || !*size)
    return;
  snprintf(*buffer, (uintptr_t)*size, "%s", text);
  *size = as_pointer(strlen(*buffer));
}

// NOLINTNEXTLINE(readability-non-const-parameter): as in cuda.h
CUresult load_module_with(CUmodule *handle, const void *text, unsigned count, CUjit_option *options, void **values) {
  EXPECT(handle && text && (count == 0 || (options && values)));
  void **given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES + 1] = {0};
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == CU_JIT_SPLIT_COMPILE && settings.driver_version >= FIRST_DRIVER_TO_SPLIT)
      continue;
    if (options[i] < CU_JIT_INFO_LOG_BUFFER || options[i] > CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      return violation(CUDA_ERROR_NOT_SUPPORTED, "option %u is not simulated", options[i]);
    given[options[i]] = &values[i];
  }
  PtxError error = {0};
  CUresult result = assemble(handle, text, &error);
  write_log(given[CU_JIT_INFO_LOG_BUFFER], given[CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES], "");
  write_log(given[CU_JIT_ERROR_LOG_BUFFER], given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES], error.message);
  return result;
}

CUresult load_module(CUmodule *handle, const void *text) { return load_module_with(handle, text, 0, NULL, NULL); }

CUresult unload_module(CUmodule handle) {
  Object *module = find_object(MODULE, handle);
  if (!module)
    return CUDA_ERROR_INVALID_HANDLE;
  finish_before_freeing();
  destroy_object(module);
  return current_context()->fault;
}

CUresult get_function(CUfunction *found, CUmodule handle, const char *name) {
  EXPECT(found && name);
  const Module *module = find_object(MODULE, handle);
  if (!module)
    return CUDA_ERROR_INVALID_HANDLE;
  const PtxKernel *kernel = ptx_find_kernel(module->ptx, name);
  FOR_EACH_OBJECT (const Function, function, FUNCTION)
    if (function->kernel == kernel) {
      *found = function->object.handle;
      return CUDA_SUCCESS;
    }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult get_variable(CUdeviceptr *address, size_t *bytes, CUmodule handle, const char *name) {
  EXPECT(name);
  const Module *module = find_object(MODULE, handle);
  if (!module)
    return CUDA_ERROR_INVALID_HANDLE;
  PtxRange range;
  if (!ptx_find_variable(module->ptx, name, &range))
    return CUDA_ERROR_NOT_FOUND;
  if (address)
    *address = range.start;
  if (bytes)
    *bytes = range.size;
  return CUDA_SUCCESS;
}
