#include "platform/memory.h"

#include <sys/mman.h>

void prefer_huge_pages(void *memory, size_t bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }
