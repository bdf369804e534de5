// Kernels as functions that launches call, and LLVM inlines. The kernels of a horizontal group that have the same code
// form a bundle, which has that code once. Its words are what tells them apart: offsets of buffers, and literals.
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
  int place;                // in the horizontal group
} Bundle;

typedef LIST(Bundle) BundleList;

// The slowest come first, as blocks start in order. Unless `merges`, each kernel is a bundle of its own.
BundleList bundle_kernels(Module *module, const Routine *routine, const Addresses *addresses, HorizontalGroup group,
                          bool merges);

static inline int64_t count_bundle_blocks(const Bundle *bundle) {
  return bundle->count * mapping_of(bundle->kernel)->blocks;
}

int64_t most_workspace_bytes(BundleList bundles);

// Two i32s. The kernels work on `rows`, but leave the state alone if `taken` is 0.
typedef struct {
  LLVMValueRef rows, taken;
} StepRows;

// Runs one of the bundle's blocks. `words` points to its words in memory; or is NULL, to use those of its one kernel.
// `block` counts among those of that kernel, unless there `are_several`.
void emit_bundle(const Launch *launch, const Bundle *bundle, LLVMValueRef words, bool are_several, StepRows rows,
                 LLVMValueRef block);

#endif
