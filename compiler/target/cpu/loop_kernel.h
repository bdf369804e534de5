// The parts of a row kernel's loops that a nest of reductions runs too.
#ifndef NNCC_TARGET_CPU_LOOP_KERNEL_H
#define NNCC_TARGET_CPU_LOOP_KERNEL_H

#include "target/cpu/loops.h"

// Loops over some of the outer axes, with this thread's part of any that is split.
void emit_outer_loops(Emitter *e, const Point *start, LoopNest nest);

// The unroll factor of the innermost loop over those axes.
int count_copies(const Emitter *e, Bits axes);

// How many rows, or vectors of rows, to reduce at a time.
int count_interleaved_rows(const Emitter *e);

// Runs all passes over those rows. Their points then know the results.
void reduce_rows(Emitter *e, Point *starts, int count);

// Stores what follows from the totals, which the point knows; or this part's partial sums of them.
void store_totals(Emitter *e, Point *point);

#endif
