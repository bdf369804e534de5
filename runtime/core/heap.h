// An arena: memory that is taken piece by piece and freed all at once. It is the system's, or else the application's.
#ifndef NNCC_RUNTIME_CORE_HEAP_H
#define NNCC_RUNTIME_CORE_HEAP_H

#include "platform/linkage.h"

#include <stddef.h>

// A zeroed heap is empty, and takes its memory from the system.
typedef struct {
  struct Block *blocks;
  char *next, *end; // what is left of the application's memory, or NULL
} Heap;

// One that never calls an allocator. The memory may hold anything.
Heap heap_in(void *memory, size_t bytes);

// All of these give zeroed memory, or NULL if there is none. An instance's own are counted in ../parts.c.
void *heap_allocate_records(Heap *heap, size_t bytes, size_t alignment) PRIVATE_SYMBOL(heap_allocate_records);
#define NEW_ARRAY(heap, Element, count)                                                                                \
  ((Element *)heap_allocate_records(heap, sizeof(Element) * (size_t)(count), _Alignof(Element)))

// A buffer, at a multiple of NNCC_ABI_ALIGNMENT and with as much slack after it.
void *heap_allocate(Heap *heap, size_t bytes) PRIVATE_SYMBOL(heap_allocate);

// The same, for one that every step touches. A large block of the system's asks for huge pages, which spare the TLB
// and fill the cache's sets evenly.
void *heap_allocate_hot(Heap *heap, size_t bytes);

void heap_free(Heap *heap) PRIVATE_SYMBOL(heap_free);

#endif
