#include "platform/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

void *allocate_memory(size_t count, size_t bytes) { return calloc(count, bytes); }

void free_memory(void *memory) { free(memory); }

void prefer_huge_pages(void *memory, size_t bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }
