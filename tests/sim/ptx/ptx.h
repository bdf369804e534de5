// Executes PTX text on the host, as strictly as a card or more so. It knows nothing of drivers, streams or the limits
// of a particular card, and takes no locks: calls on one device must not overlap.
#ifndef NNCC_PTX_H
#define NNCC_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef enum {
  PTX_OK,
  PTX_INVALID_TEXT,   // a module that cannot be loaded
  PTX_INVALID_LAUNCH, // a grid, block or parameter size that the kernel does not allow
  PTX_OUT_OF_BOUNDS,  // also freed memory, and the wrong state space
  PTX_MISALIGNED,
  PTX_UNINITIALISED,
  PTX_RACE,
  PTX_DIVERGENCE, // at a barrier, or at an instruction that lanes run together
  PTX_TRAP,
  PTX_RUNAWAY,
} PtxStatus;

// A function that takes one fills it in when it fails.
typedef struct {
  PtxStatus status;
  char message[512];
} PtxError;

// Memory

// One address space. Devices with different ordinals, from 0 to 63, have no address in common.
typedef struct PtxDevice PtxDevice;
PtxDevice *ptx_device_create(int ordinal);
void ptx_device_destroy(PtxDevice *device); // frees what is still allocated; unload the modules first

// Uninitialised memory, aligned to 256 bytes and no more, at an address that is never used again and on which the host
// faults. Gives 0 if the host has no room.
uint64_t ptx_allocate(PtxDevice *device, size_t size);
bool ptx_free(PtxDevice *device, uint64_t address); // false unless a live allocation starts there

// Lets kernels and the functions below reach host memory, at the host's address. It counts as initialised.
void ptx_map_host(PtxDevice *device, void *host, size_t size);
bool ptx_unmap_host(PtxDevice *device, void *host); // false unless a mapping starts there

typedef struct {
  uint64_t start;
  size_t size;
  bool is_host;
} PtxRange;

// Finds the live allocation, mapping or module variable that holds an address. `range` may be NULL.
bool ptx_find_range(const PtxDevice *device, uint64_t address, PtxRange *range);

// What ptx_copy_out gives for a byte that was never written. Four of them are a NaN.
#define PTX_UNINITIALISED_BYTE 0xff

// These fail only with PTX_OUT_OF_BOUNDS. Bytes that were never written may be copied, and stay uninitialised in a
// copy within the device.
PtxStatus ptx_copy_in(PtxDevice *device, uint64_t to, const void *from, size_t size, PtxError *error);
PtxStatus ptx_copy_out(PtxDevice *device, void *to, uint64_t from, size_t size, PtxError *error);
PtxStatus ptx_copy_within(PtxDevice *device, uint64_t to, uint64_t from, size_t size, PtxError *error);
// Writes `count` times the low `width` bytes of `value`, where `width` is 1, 2 or 4.
PtxStatus ptx_fill(PtxDevice *device, uint64_t to, uint32_t value, int width, size_t count, PtxError *error);
// Also fails with PTX_UNINITIALISED, naming the first byte that was never written.
PtxStatus ptx_check_initialised(PtxDevice *device, uint64_t address, size_t size, PtxError *error);

// Modules

typedef struct PtxModule PtxModule;
typedef struct PtxKernel PtxKernel;

// Gives NULL and PTX_INVALID_TEXT, with the line and the cause, for anything that the executor does not know.
PtxModule *ptx_load(PtxDevice *device, const char *text, PtxError *error);
void ptx_unload(PtxModule *module);
int ptx_module_version(const PtxModule *module); // 78 for .version 7.8
int ptx_module_target(const PtxModule *module);  // 80 for .target sm_80
// Finds a .global or .const variable, which the module has allocated and initialised.
bool ptx_find_variable(const PtxModule *module, const char *name, PtxRange *range);

PtxKernel *ptx_find_kernel(const PtxModule *module, const char *name); // or NULL
int ptx_kernel_count(const PtxModule *module);
PtxKernel *ptx_kernel_at(const PtxModule *module, int index);

typedef struct {
  size_t offset, size;
} PtxParameter;

typedef struct {
  const char *name;
  int parameter_count;
  const PtxParameter *parameters;
  size_t parameter_bytes, static_shared_bytes, local_bytes;
  uint32_t max_threads;       // the product of .maxntid, or 0
  uint32_t required_block[3]; // .reqntid, or zeros
} PtxKernelInfo;

const PtxKernelInfo *ptx_kernel_info(const PtxKernel *kernel);

// Launches

// A request is one instruction of one warp.
typedef struct {
  uint64_t thread_instructions, warp_instructions;
  uint64_t barriers;                        // one for each time that a block passes one
  uint64_t global_requests, global_sectors; // a sector is an aligned 32 bytes
  // Requests that touch more than 2n sectors, where n would hold their distinct bytes if those were contiguous.
  uint64_t uncoalesced;
  uint64_t shared_requests;
  uint64_t bank_conflicts; // passes through the banks beyond those that a request of its width always needs
} PtxCounts;

void ptx_add_counts(PtxCounts *total, const PtxCounts *more);

typedef struct {
  uint32_t grid[3], block[3];
  size_t dynamic_shared_bytes;
  const void *parameters; // laid out as PtxKernelInfo says
  size_t parameter_bytes;
  // A programmatic dependent launch, which may start while the one before it runs. Each thread must execute
  // griddepcontrol.wait before it touches global memory, and some thread must, or later launches could overtake both.
  bool overlaps;
  uint64_t instruction_limit; // in warp instructions for each block; 0 for a generous default
} PtxLaunch;

// Runs the whole grid before it returns, or stops at the first fault, which the message describes with its kernel, PTX
// line, block and thread. Sets `counts`, unless it is NULL, to those of this launch.
PtxStatus ptx_launch(PtxKernel *kernel, const PtxLaunch *launch, PtxCounts *counts, PtxError *error);

// Prints the counts of all of the kernel's launches so far, and then up to `limit` of its lines: those with the most
// uncoalesced requests and bank conflicts.
void ptx_print_profile(const PtxKernel *kernel, FILE *file, int limit);

#endif
