// The CPU quota of control groups.
#ifndef NNCC_RUNTIME_PLATFORM_LINUX_CORES_H
#define NNCC_RUNTIME_PLATFORM_LINUX_CORES_H

#include "platform/threads.h"

// The tightest quota, in cores rounded up, of the groups listed in the file `membership` and of their ancestors,
// wherever the file `mounts` says that their hierarchies are. MAX_THREADS if there is none.
int quota_in_cores(const char *membership, const char *mounts);

#endif
