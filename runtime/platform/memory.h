// Memory from the system.
#ifndef NNCC_RUNTIME_PLATFORM_MEMORY_H
#define NNCC_RUNTIME_PLATFORM_MEMORY_H

#include "system.h"

#include <stdlib.h>

// Zeroed, or NULL if there is not enough. A large block costs nothing until it is touched.
static inline void *allocate_memory(size_t count, size_t bytes) { return HAS_ALLOCATOR ? calloc(count, bytes) : NULL; }

static inline void free_memory(void *memory) { // accepts NULL
  if (HAS_ALLOCATOR)
    free(memory);
}

enum { HUGE_PAGE_BYTES = 2 << 20 };

// Only advice. Both the address and the size are multiples of HUGE_PAGE_BYTES.
void prefer_huge_pages(void *memory, size_t bytes);

#endif
