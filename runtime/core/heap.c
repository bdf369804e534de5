// Blocks come from calloc, so that large ones cost nothing until they are touched.
#include "heap.h"

#include <nncc/abi.h>
#include <stdlib.h>
#include <sys/mman.h>

struct Block {
  struct Block *next;
};

static void *allocate_aligned(Heap *heap, size_t bytes, size_t alignment) {
  size_t overhead = sizeof(struct Block) + 2 * alignment;
  struct Block *block = bytes <= PTRDIFF_MAX - overhead ? calloc(1, bytes + overhead) : NULL;
  if (!block)
    return NULL;
  block->next = heap->blocks;
  heap->blocks = block;
  char *start = (char *)(block + 1);
  return start + -(uintptr_t)start % alignment;
}

void *heap_allocate(Heap *heap, size_t bytes) { return allocate_aligned(heap, bytes, NNCC_ABI_ALIGNMENT); }

void *heap_allocate_hot(Heap *heap, size_t bytes) {
  enum { HUGE_PAGE = 2 << 20 };
  if (bytes < HUGE_PAGE / 8)
    return heap_allocate(heap, bytes);
  void *block = allocate_aligned(heap, bytes, HUGE_PAGE);
  if (block) // a system without huge pages refuses, and nothing is lost
    madvise(block, bytes + -bytes % HUGE_PAGE, MADV_HUGEPAGE);
  return block;
}

void heap_free(Heap *heap) {
  while (heap->blocks) {
    struct Block *block = heap->blocks;
    heap->blocks = block->next;
    free(block);
  }
}
