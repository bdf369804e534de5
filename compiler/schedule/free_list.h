// A best-fit free list, over a block of memory that grows when no hole is large enough. Buffer assignment uses it.
//
//   before:  holes of 64 bytes at 0 and of 16 at 128;   take_hole(16) gives 128
//   after:   a hole of 64 bytes at 0
#ifndef NNCC_SCHEDULE_FREE_LIST_H
#define NNCC_SCHEDULE_FREE_LIST_H

#include "support/arena.h"

#include <stdint.h>

typedef struct {
  int64_t offset, bytes;
} Hole;

typedef struct {
  Arena *arena;
  LIST(Hole) list; // by offset; no two touch
  int64_t end;     // of the block
} FreeList;

// Gives the offset.
int64_t take_hole(FreeList *holes, int64_t bytes);
void leave_hole(FreeList *holes, int64_t offset, int64_t bytes);

#endif
