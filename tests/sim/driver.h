// What the parts of the simulated driver share. One lock, taken in entry.c, covers all of it.
#ifndef NNCC_TESTS_SIM_DRIVER_H
#define NNCC_TESTS_SIM_DRIVER_H

#include "sim/api.h"
#include "sim/control.h"
#include "sim/library.h"
#include "sim/ptx/ptx.h"

#define CALL(name, implementation, rules, parameters, arguments) CUresult implementation parameters;
#include "api.def"

#define TRY(expression)                                                                                                \
  do {                                                                                                                 \
    CUresult tried = expression;                                                                                       \
    if (tried != CUDA_SUCCESS)                                                                                         \
      return tried;                                                                                                    \
  } while (0)

#define EXPECT(condition)                                                                                              \
  do {                                                                                                                 \
    if (!(condition))                                                                                                  \
      return violation(CUDA_ERROR_INVALID_VALUE, "expected %s", #condition);                                           \
  } while (0)

// To the driver API an address, a handle and a size may each be a number or a pointer.
static inline void *as_pointer(uint64_t number) {
  return (void *)number; // NOLINT(performance-no-int-to-ptr): see above
}

// entry.c

void lock_driver(void);
void unlock_driver(void);
const char *call_name(void);
bool call_will_fail(void); // for a call that completes its work first

// control.c

extern nncc_sim_settings settings;
extern nncc_sim_counts counts;

void read_environment(void);
bool strikes(int64_t *countdown);
void count_kernel(const char *name, const PtxCounts *run);
// Records and prints a mistake, and gives `result`.
CUresult violation(CUresult result, const char *format, ...) __attribute__((format(printf, 2, 3)));
int64_t violation_count(void);

// devices.c

enum { MAX_DEVICES = 8, MAX_BLOCK_THREADS = 1024, PLAIN_SHARED_BYTES = 48 << 10 };

CUresult check_initialised(void);
CUresult check_device(CUdevice device);
int max_shared_bytes(void); // for a kernel that asks for more than PLAIN_SHARED_BYTES
int max_ptx_version(void);

// library.c

extern int64_t library_objects;

CUresult queue_library_work(CUstream handle, nncc_sim_work *work, const void *data, size_t bytes);

// contexts.c

// A device's primary context. Its address is its handle.
typedef struct CUctx_st {
  CUdevice device;
  int retains;
  PtxDevice *memory; // NULL until the first retain. It outlives releases, so that no address is used twice.
  int64_t allocated_bytes;
  CUresult fault;
  int64_t clock; // that events read: the instructions that warps have executed, which is no measure of speed
} Context;

extern Context contexts[MAX_DEVICES];

Context *current_context(void); // or NULL
int context_depth(void);

#endif
