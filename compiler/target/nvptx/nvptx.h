// The nvptx target: what the passes ask of it, and its emitter.
#ifndef NNCC_TARGET_NVPTX_NVPTX_H
#define NNCC_TARGET_NVPTX_NVPTX_H

#include "codegen/descriptor.h"
#include "target/nvptx/machine.h"

Target nvptx_target(const Gpu *gpu);

// Makes a module of its own with a kernel for each launch. The variant's `ptx` is that module, written in `format`.
Variant emit_nvptx(const Schedule *schedule, const Gpu *gpu, CodeFormat format);

#endif
