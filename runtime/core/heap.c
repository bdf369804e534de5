#include "heap.h"

#include "common/arithmetic.h"
#include "platform/memory.h"

#include <nncc/abi.h>

struct Block {
  struct Block *next;
};

static void *allocate_aligned(Heap *heap, size_t bytes, size_t alignment) {
  size_t overhead = sizeof(struct Block) + 2 * alignment;
  struct Block *block = bytes <= PTRDIFF_MAX - overhead ? allocate_memory(1, bytes + overhead) : NULL;
  if (!block)
    return NULL;
  block->next = heap->blocks;
  heap->blocks = block;
  char *start = (char *)(block + 1);
  return start + -(uintptr_t)start % alignment;
}

void *heap_allocate(Heap *heap, size_t bytes) { return allocate_aligned(heap, bytes, NNCC_ABI_ALIGNMENT); }

void *heap_allocate_hot(Heap *heap, size_t bytes) {
  if (bytes < HUGE_PAGE_BYTES / 8)
    return heap_allocate(heap, bytes);
  void *block = allocate_aligned(heap, bytes, HUGE_PAGE_BYTES);
  if (block)
    prefer_huge_pages(block, ALIGN_UP(bytes, HUGE_PAGE_BYTES));
  return block;
}

void heap_free(Heap *heap) {
  while (heap->blocks) {
    struct Block *block = heap->blocks;
    heap->blocks = block->next;
    free_memory(block);
  }
}
