// Loads a shared artifact.
#ifndef NNCC_RUNTIME_PLATFORM_LOADING_H
#define NNCC_RUNTIME_PLATFORM_LOADING_H

#include <nncc/runtime.h>

// Gives a handle for close_library, and the program, which is yet to be checked.
nncc_status load_artifact(const char *path, void **library, const nncc_program **program);

#endif
