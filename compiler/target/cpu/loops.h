// Loops over a kernel's axes, restricted to one thread's chunk and one cache block.
#ifndef NNCC_TARGET_CPU_LOOPS_H
#define NNCC_TARGET_CPU_LOOPS_H

#include "codegen/emitter.h"
#include "target/cpu/config.h"

typedef struct {
  LLVMValueRef begin, end;
} Range;

// The thread that runs the code being emitted.
typedef struct {
  LLVMValueRef part, parts; // its index, and the number of threads; NULL if there is just one
  LLVMValueRef workspace;   // its private memory, for packed panels
  Range ranges[MAX_AXES];   // what loops over each axis are now restricted to; NULLs for the whole axis
} Thread;

static inline Thread *thread_of(const Emitter *e) { return e->state; }

// The width of a vector along this axis.
int axis_lanes(const Emitter *e, int axis);

// The vector that starts `distance` further along an axis. At most `left` of its lanes are inside the axis.
Point vector_at(Emitter *e, const Point *point, int axis, int64_t distance, int64_t left);

Range range_of(Emitter *e, int axis);
LLVMValueRef count_strips(Emitter *e, int axis, int64_t step); // that cover that range

// Restricts the split axis, if there is one, to this thread's chunk, which starts at a multiple of `step`.
void restrict_to_thread(Emitter *e, int64_t step);

// A loop over the cache blocks of an axis. Inside it, the axis is restricted to one block.
typedef struct {
  int axis;      // NONE if there is a single block
  Range whole;   // what the blocks cover
  Range outside; // the thread's range, to restore after the loop
  Loop loop;
} Block;

Block begin_block(Emitter *e, int axis);
Block begin_pieces(Emitter *e, int axis, int64_t length); // the same, whatever the configuration says
void end_block(Emitter *e, const Block *block);

// A strip-mined loop. The body of the C loop runs once to emit the main loop, and once for the remainder if there is
// one:
//   for (StripLoop strips = begin_strips(...); next_strip(&strips);) emit(&strips.point, strips.length);
// On a dynamic axis, the last strip may reach past the call's size, though never past the largest.
typedef struct {
  Point point;
  int64_t length;
  Emitter *e;
  int axis;
  int progress; // which loop comes next
  int64_t step;
  bool exact; // set this to stop at the call's last row, with a remainder loop that steps by one
  // Set these to end with strips of `tail_step`, in a call that has at most `tail_reach` left after its whole ones.
  int64_t tail_step, tail_reach;
  LLVMValueRef begin, end;
  Loop loop;
} StripLoop;

StripLoop begin_strips(Emitter *e, const Point *from, int axis, int64_t step);
bool next_strip(StripLoop *strips);

// A loop for each of some axes, in the order of loop_order.h, with `body` inside them.
typedef struct {
  Bits axes;
  int lane_axis; // is vectorised and goes innermost, if it is among them
  int copies;    // the unroll factor of the innermost loop
  void (*body)(Emitter *e, Point *points, int count, void *context); // takes up to MAX_WAYS copies at a time
  void *context;
} LoopNest;

void emit_loop_nest(Emitter *e, const Point *from, LoopNest nest);

#endif
