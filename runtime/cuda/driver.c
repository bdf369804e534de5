// A failure to open the driver is not remembered, so every attempt gets its own message.
#include "driver.h"

#include "platform/loading.h"
#include "platform/threads.h"

#include <stddef.h>

enum { LEAST_VERSION = 11080 }; // the first with all of driver.def

Driver driver;

static nncc_status status_for(CUresult result) {
  switch (result) {
  case CUDA_ERROR_OUT_OF_MEMORY: return NNCC_ERROR_RESOURCE;
  case CUDA_ERROR_INVALID_PTX: return NNCC_ERROR_FORMAT;
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return NNCC_ERROR_UNSUPPORTED;
  default: return NNCC_ERROR_DEVICE;
  }
}

nncc_status report_driver_failure(const char *function, CUresult result) {
  if (result == CUDA_ERROR_STUB_LIBRARY)
    return FAIL(NNCC_ERROR_DEVICE,
                "there is no CUDA driver: " CUDA_DRIVER_LIBRARY " is the toolkit's stub, which is only for "
                "linking; take its folder off LD_LIBRARY_PATH");
  if (result == CUDA_ERROR_NO_DEVICE)
    return FAIL(NNCC_ERROR_DEVICE, "there is no GPU: the CUDA driver finds none, or CUDA_VISIBLE_DEVICES hides them");
  const char *name = NULL, *text = NULL;
  if (driver.cuGetErrorName(result, &name) == CUDA_SUCCESS && driver.cuGetErrorString(result, &text) == CUDA_SUCCESS)
    return FAIL(status_for(result), "the GPU failed in %s: %s (%s)", function, text, name);
  return FAIL(status_for(result), "the GPU failed in %s, with error %u", function, result);
}

// Gives the name of one that is missing, or NULL.
static const char *find_functions(void *library) {
  const char *missing = NULL;
#define CUDA_FUNCTION(name, parameters)                                                                                \
  driver.name = (CUresult(*) parameters)find_symbol(library, #name);                                                   \
  missing = driver.name ? missing : #name;
#include "driver.def"
  return missing;
}

static nncc_status load_driver(void) {
  // Never unloaded: the driver starts threads, and the application may be using it too.
  const char *reason = NULL;
  void *library = load_system_library(CUDA_DRIVER_LIBRARY, &reason);
  if (!library)
    return FAIL(NNCC_ERROR_DEVICE, "there is no CUDA driver: %s", reason);
  const char *missing = find_functions(library);
  if (!missing)
    return CUDA(cuInit, 0);

  int version = 0;
  if (!driver.cuDriverGetVersion || driver.cuDriverGetVersion(&version) != CUDA_SUCCESS)
    return FAIL(NNCC_ERROR_DEVICE, "there is no CUDA driver: " CUDA_DRIVER_LIBRARY " lacks %s, and gives no version",
                missing);
  return FAIL(NNCC_ERROR_UNSUPPORTED, "the runtime needs a driver for CUDA %d.%d; this one is for %d.%d, and lacks %s",
              VERSION_PARTS(LEAST_VERSION), VERSION_PARTS(version), missing);
}

nncc_status open_driver(void) {
  static Mutex lock = MUTEX_INIT;
  static bool is_open;
  lock_mutex(&lock);
  nncc_status status = is_open ? NNCC_OK : load_driver();
  is_open = status == NNCC_OK;
  unlock_mutex(&lock);
  return status;
}
