// How many threads are worth running.
#ifndef NNCC_RUNTIME_PLATFORM_LINUX_CORES_H
#define NNCC_RUNTIME_PLATFORM_LINUX_CORES_H

#include <nncc/runtime.h>

enum { MAX_THREADS = 1024 };

// The cores that this thread may run on, but no more than its control groups' CPU quota.
int usable_cores(void);

// The tightest quota, in cores rounded up, of the groups listed in the file `membership` and of their ancestors,
// wherever the file `mounts` says that their hierarchies are. MAX_THREADS if there is none.
int quota_in_cores(const char *membership, const char *mounts);

// Takes `requested` unless it is 0; then NNCC_THREADS; then `cores`.
nncc_status choose_thread_count(int64_t requested, int cores, int *threads);

#endif
