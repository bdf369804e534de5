// Memory from the system.
#ifndef NNCC_RUNTIME_PLATFORM_MEMORY_H
#define NNCC_RUNTIME_PLATFORM_MEMORY_H

#include <stddef.h>

// Zeroed, or NULL if there is not enough. A large block should cost nothing until it is touched.
void *allocate_memory(size_t count, size_t bytes);
void free_memory(void *memory); // accepts NULL

enum { HUGE_PAGE_BYTES = 2 << 20 };

// Only advice. Both the address and the size are multiples of HUGE_PAGE_BYTES.
void prefer_huge_pages(void *memory, size_t bytes);

#endif
