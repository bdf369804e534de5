#include "heap.h"

#include "common/arithmetic.h"
#include "platform/memory.h"

#include <nncc/abi.h>
#include <string.h>

enum { LEAST_BYTES_IN_HUGE_PAGES = HUGE_PAGE_BYTES / 8 };

struct Block {
  struct Block *next;
};

static void *take_from_system(Heap *heap, size_t bytes, size_t alignment) {
  size_t overhead = sizeof(struct Block) + 2 * alignment;
  struct Block *block = bytes <= PTRDIFF_MAX - overhead ? allocate_memory(1, bytes + overhead) : NULL;
  if (!block)
    return NULL;
  block->next = heap->blocks;
  heap->blocks = block;
  char *start = (char *)(block + 1);
  return start + -(uintptr_t)start % alignment;
}

static void *take_from_application(Heap *heap, size_t bytes, size_t alignment, size_t slack) {
  size_t padding = -(uintptr_t)heap->next % alignment, left = heap->end - heap->next;
  if (padding + slack > left || bytes > left - padding - slack)
    return NULL;
  char *start = heap->next + padding;
  heap->next = start + bytes + slack;
  return memset(start, 0, bytes + slack);
}

Heap heap_in(void *memory, size_t bytes) { return (Heap){.next = memory, .end = (char *)memory + bytes}; }

void *heap_allocate_records(Heap *heap, size_t bytes, size_t alignment) {
  return heap->end ? take_from_application(heap, bytes, alignment, 0)
                   : take_from_system(heap, bytes, NNCC_ABI_ALIGNMENT);
}

void *heap_allocate(Heap *heap, size_t bytes) {
  return heap->end ? take_from_application(heap, bytes, NNCC_ABI_ALIGNMENT, NNCC_ABI_ALIGNMENT)
                   : take_from_system(heap, bytes, NNCC_ABI_ALIGNMENT);
}

void *heap_allocate_hot(Heap *heap, size_t bytes) {
  if (heap->end || bytes < LEAST_BYTES_IN_HUGE_PAGES)
    return heap_allocate(heap, bytes);
  void *block = take_from_system(heap, bytes, HUGE_PAGE_BYTES);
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
