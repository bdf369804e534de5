// Software prefetch for a kernel that alternates between copying and multiplying, as attention and Winograd's
// convolution do. It lists the memory that it will touch next, and the products work that list off:
//
//   before:  for each block b:  copy b, from memory;               for each tile:  sum
//   after:   for each block b:  copy b, from L2;  list b + 1;      for each tile:  prefetch a few of the list;  sum
//
// The last that was listed is fetched first.
#ifndef NNCC_TARGET_CPU_PREFETCH_LIST_H
#define NNCC_TARGET_CPU_PREFETCH_LIST_H

#include "codegen/emitter.h"

// What the list takes at the start of a thread's workspace.
int64_t prefetch_list_bytes(const Processor *processor);

typedef struct {
  LLVMValueRef count; // a local; NULL if the kernel has no list
} PrefetchList;

PrefetchList begin_prefetch_list(Emitter *e);
void clear_prefetch_list(Emitter *e, PrefetchList list);

// Whether an access is worth listing in runs along that axis.
bool is_listable(const Emitter *e, const Access *access, int axis);

// Lists the elements from the point on, over the axis's current range. What a full list cannot hold is left out.
void list_run(Emitter *e, PrefetchList list, const Access *access, const Point *point, int axis);

// Prefetches as much as memory delivers during that many vector multiply-adds.
void prefetch_listed(Emitter *e, PrefetchList list, LLVMValueRef multiply_adds);

#endif
