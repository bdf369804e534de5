// What tests can ask of the simulated CUDA driver, besides the driver API. Link to nncc_sim, or use dlsym.
#ifndef NNCC_TESTS_SIM_CONTROL_H
#define NNCC_TESTS_SIM_CONTROL_H

#include <stdint.h>

// Each starts from the environment variable NNCC_SIM_ and its name in capitals, or else from the value here.
typedef struct {
  int64_t stub;           // 0; if 1, this is the toolkit's stub library, and every call says so
  int64_t driver_version; // 13000, as cuDriverGetVersion gives it
  int64_t capability;     // 90, for 9.0
  int64_t devices;        // 1, at most 8; with 0, cuInit finds no device
  int64_t memory_bytes;   // 4 GiB on each device
  int64_t eager;          // 0; if 1, work runs as soon as it is queued, and not as late as it can

  // These count down as the events happen, so 1 is the next one, and a value still above 0 has not struck. 0 is never.
  // A call that synchronises, frees, destroys, unloads, pops, releases or ends a capture does so, and then fails.
  int64_t fail_call;   // this driver call fails: "out of memory" if it creates something, or else "unknown"
  int64_t fail_launch; // this launch of a kernel or graph is refused at once, and the context stays usable
  int64_t fail_kernel; // this kernel faults when it runs: the wait fails, as does every later call in its context

  // 0. With 1, the counts are printed on stderr at exit, in all and for each kernel. With 2, unloading a module also
  // prints the lines of its PTX that have the most uncoalesced accesses and bank conflicts.
  int64_t report;
} nncc_sim_settings;

typedef struct {
  int64_t calls;           // of the driver API, but for those that name an error
  int64_t kernel_launches; // by cuLaunchKernel outside a capture
  int64_t graph_launches;
  int64_t waits;                           // synchronisations, synchronous copies, and frees that have to wait
  int64_t allocations, pinned_allocations; // made, whether or not they were freed
  int64_t pageable_copies;                 // to or from host memory that is not pinned, for which a card may wait

  // The rest count work as it runs, from a stream or from a graph: that is, at the wait that covers it.
  int64_t kernels;
  int64_t overlapped_kernels; // of those, the programmatic dependent launches
  int64_t library_calls;      // products of the stand-in for cuBLASLt
  int64_t copies_to_device, bytes_to_device;
  int64_t copies_to_host, bytes_to_host;
  int64_t copies_on_device, bytes_on_device;
  int64_t memsets;
  int64_t instructions; // one for each warp that executes one
  int64_t uncoalesced_accesses, bank_conflicts;
} nncc_sim_counts;

// What is alive. Releasing a context does not hide a leak in it, unless a kernel has faulted there.
typedef struct {
  int64_t allocations, allocated_bytes, pinned_allocations;
  int64_t modules, streams, events;
  int64_t graphs;          // captured and instantiated
  int64_t library_objects; // handles and descriptors
  int64_t context_retains;
  int64_t context_depth; // of the calling thread's stack
} nncc_sim_resources;

// The settings in force. Change them in place, while no other thread is calling the driver.
nncc_sim_settings *nncc_sim_get_settings(void);

nncc_sim_counts nncc_sim_get_counts(void);
// For the kernels of this name: `kernels`, `instructions`, `uncoalesced_accesses` and `bank_conflicts`.
nncc_sim_counts nncc_sim_get_kernel_counts(const char *kernel);
void nncc_sim_reset_counts(void);

nncc_sim_resources nncc_sim_get_resources(void);

// The name of the call that `fail_call` last struck, or "".
const char *nncc_sim_failed_call(void);

// As on a card, a kernel's fault outlasts its context: the device is of no more use to the process. This undoes that.
void nncc_sim_forget_faults(void);

// A violation is a mistake of the caller or of a kernel, which is also printed on stderr. Injected failures, a lack of
// memory and a card or driver too old are not violations. Resetting the counts does not forget them.
int64_t nncc_sim_violation_count(void);
const char *nncc_sim_last_violation(void); // "" if there has been none

#endif
