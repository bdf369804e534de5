// Kernels as functions that launches call, and LLVM inlines. Those of a wave that have the same code form a bundle,
// which needs that code only once.
#ifndef NNCC_TARGET_NVPTX_BUNDLES_H
#define NNCC_TARGET_NVPTX_BUNDLES_H

#include "schedule/horizontal_fusion.h"
#include "target/nvptx/launch.h"

typedef struct {
  const Kernel *kernel; // the first, which stands for all
  LLVMValueRef function;
  BufferList buffers; // of the first
  int count;
  LIST(LLVMValueRef) words; // constant i64s; for each kernel, the offset of each buffer and then its literals
  int code;                 // equal for bundles that differ only in their words and counts
  int place;                // in the wave
} Bundle;

typedef LIST(Bundle) BundleList;

// The slowest come first, as blocks start in order. Unless `merges`, each kernel is a bundle of its own.
BundleList bundle_wave(Module *module, const Addresses *addresses, HorizontalGroup wave, bool merges);

static inline int64_t count_bundle_blocks(const Bundle *bundle) {
  return bundle->count * mapping_of(bundle->kernel)->blocks;
}

// Runs one of the bundle's blocks. `words` points to its words in memory; or is NULL, to use those of its one kernel.
void emit_bundle(const Launch *launch, const Bundle *bundle, LLVMValueRef words, LLVMValueRef rows, LLVMValueRef block);

#endif
