// NVIDIA GPUs. The artifact holds a module of PTX for each, with a kernel for each launch.
#ifndef NNCC_TARGET_NVPTX_NVPTX_H
#define NNCC_TARGET_NVPTX_NVPTX_H

#include "codegen/target.h"

extern const Target nvptx_target;

#endif
