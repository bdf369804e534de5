// Memory that an instance takes piece by piece and frees all at once.
#ifndef NNCC_RUNTIME_CORE_HEAP_H
#define NNCC_RUNTIME_CORE_HEAP_H

#include "platform/linkage.h"

#include <stddef.h>

// A zeroed heap is empty.
typedef struct {
  struct Block *blocks;
} Heap;

// Zeroed memory at a multiple of NNCC_ABI_ALIGNMENT, with as much slack after it. NULL if there is none.
void *heap_allocate(Heap *heap, size_t bytes) PRIVATE_SYMBOL(heap_allocate);

// The same, for a buffer that every step touches. A large block asks for huge pages, which spare the TLB and fill the
// cache's sets evenly.
void *heap_allocate_hot(Heap *heap, size_t bytes);

void heap_free(Heap *heap) PRIVATE_SYMBOL(heap_free);

#define NEW_ARRAY(heap, Element, count) ((Element *)heap_allocate(heap, sizeof(Element) * (size_t)(count)))

#endif
