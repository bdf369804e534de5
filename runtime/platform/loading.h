// Loading of shared libraries.
#ifndef NNCC_RUNTIME_PLATFORM_LOADING_H
#define NNCC_RUNTIME_PLATFORM_LOADING_H

#include <nncc/runtime.h>

// Gives a handle for unload_artifact, and the program, which is yet to be checked.
nncc_status load_artifact(const char *path, void **library, const nncc_program **program);
void unload_artifact(void *library);

// For load_artifact. Refuses a compiled file for another platform, by its first bytes.
enum { PLATFORM_MARK_BYTES = 20 };
nncc_status check_platform(const char *path, const void *start, size_t bytes);

// Searches the system's folders. The library then stays for good. On failure it gives NULL, and sets *reason.
void *load_system_library(const char *name, const char **reason);

// NULL if there is none. A NULL library means all that the process has loaded for general use.
void *find_symbol(void *library, const char *name);

#endif
