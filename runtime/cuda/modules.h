// The instances of a program on one GPU share a module, so the driver assembles its PTX once and keeps one copy of the
// code.
#ifndef NNCC_RUNTIME_CUDA_MODULES_H
#define NNCC_RUNTIME_CUDA_MODULES_H

#include "driver.h"

// Loads the instance's module, unless another instance has. After a failure there is nothing to release.
nncc_status share_module(const nncc_model *model, CUmodule *module);
void release_module(CUmodule module);

#endif
