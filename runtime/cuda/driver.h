// The CUDA driver, which is loaded when it is first needed and then stays.
#ifndef NNCC_RUNTIME_CUDA_DRIVER_H
#define NNCC_RUNTIME_CUDA_DRIVER_H

#include "driver_types.h"
#include "platform/error.h"

typedef struct {
#define CUDA_FUNCTION(name, parameters) CUresult(*name) parameters;
#include "driver.def"
} Driver;

extern Driver driver;

// Fills `driver` in and starts it, unless that has been done. Nothing else here works before it has succeeded.
nncc_status open_driver(void);

// Words and a status for a result that is not CUDA_SUCCESS.
nncc_status report_driver_failure(const char *function, CUresult result) __attribute__((cold));

static inline nncc_status check_result(const char *function, CUresult result) {
  return result == CUDA_SUCCESS ? NNCC_OK : report_driver_failure(function, result);
}

// Calls the driver, and gives a status.
#define CUDA(function, ...) check_result(#function, driver.function(__VA_ARGS__))

// The arguments of "%d.%d" for a version such as 11080.
#define VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

#endif
