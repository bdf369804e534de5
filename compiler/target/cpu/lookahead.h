// Software prefetch of what the next phase of a product will touch, spread over the current phase.
#ifndef NNCC_TARGET_CPU_LOOKAHEAD_H
#define NNCC_TARGET_CPU_LOOKAHEAD_H

#include "target/cpu/panel_prefetch.h"

enum { MAX_STREAMS = 6 };

// A contiguous range of memory to prefetch.
typedef struct {
  const Buffer *buffer;
  LLVMValueRef start;
  int64_t bytes;
} Stream;

// Where prefetches are issued: before each run of the microkernel's innermost loops, or at each term inside them. A
// run sums one tile at one tap or pixel.
typedef enum { AT_EACH_RUN, AT_EACH_TERM } Pace;

// The memory that the next phase will be the first to touch.
typedef struct {
  int count;
  Stream streams[MAX_STREAMS];
  Pace pace;
  int64_t portions;    // into which each stream is cut
  LLVMValueRef issued; // a local that counts the portions prefetched so far
  PanelPrefetch panel;
} Lookahead;

// Each is called at the start of a phase, and gives no streams if the kernel has no phases of that kind. `axis` is that
// of the innermost loop around the tiles.
Lookahead look_ahead_to_next_pixel(Emitter *e, const Point *start, int axis);
Lookahead look_ahead_to_next_rows(Emitter *e, const Point *corner);
Lookahead look_ahead_to_next_block(Emitter *e);
Lookahead look_ahead_to_next_column(Emitter *e, const Point *corner, const Panel *panel);

// Prefetches the next portion of each stream, if `pace` is the lookahead's.
void prefetch_next_portion(Emitter *e, const Lookahead *ahead, Pace pace);

bool is_looked_ahead(const Lookahead *ahead, const Buffer *buffer);

#endif
