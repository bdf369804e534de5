// The free parts of a block of memory that grows when none will do.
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
} Holes;

// Gives the offset.
int64_t take_hole(Holes *holes, int64_t bytes);
void leave_hole(Holes *holes, int64_t offset, int64_t bytes);

#endif
