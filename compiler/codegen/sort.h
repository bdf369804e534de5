// Heap selection and heapsort: the first k of n elements in order, in O(n log k) steps and the room for k.
//
//   keep the first k in a heap whose root is the last of them in order
//   for each other element:  if it comes before the root, it takes the root's place, and sinks
//   k times:                 move the root to the end of the heap, which shrinks
//
// A record is one integer: above, a key that compares as the element should; below, the element's place. So no two are
// equal, and the sort is stable.
#ifndef NNCC_CODEGEN_SORT_H
#define NNCC_CODEGEN_SORT_H

#include "codegen/emitter.h"

static inline int record_bytes(const Kernel *kernel) {
  return kernel->anchor->operands[0]->node->type == TYPE_I64 ? 16 : 8;
}

// How many elements a row has, and how many results.
static inline Dim sorted_dim(const Kernel *kernel) { return kernel->axes[__builtin_ctz(kernel->inner)]; }
static inline Dim kept_dim(const Kernel *kernel) { return kernel->stores.items[0].access->picked; }

LLVMValueRef record_address(Emitter *e, LLVMValueRef records, LLVMValueRef index);
LLVMValueRef load_record(Emitter *e, LLVMValueRef records, LLVMValueRef index);
void store_record(Emitter *e, LLVMValueRef records, LLVMValueRef index, LLVMValueRef record);

// It comes after that of any element.
LLVMValueRef last_record(Emitter *e);

// Leaves in `records` the first `count`, in order, of the row's elements first, first + step, ... If there are fewer,
// last_record fills up.
void emit_heap_selection(Emitter *e, const Point *row, LLVMValueRef first, int64_t step, LLVMValueRef records,
                         LLVMValueRef count);

// Stores the row's results first, first + step, ... from the records.
void store_places(Emitter *e, const Point *row, LLVMValueRef first, int64_t step, LLVMValueRef records);

#endif
