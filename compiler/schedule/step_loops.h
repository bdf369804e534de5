// Loops over steps. Each kernel names the loop that it runs in, and the kernels of a loop are consecutive:
//
//   t = 0;   h = h0;   repeat count times {   p = h @ w;   h = tanh(p + x[t]);   t = t + 1   }
//
// The index is an ordinary buffer, which the body's last kernel moves on. So a target need only repeat the steps.
#ifndef NNCC_SCHEDULE_STEP_LOOPS_H
#define NNCC_SCHEDULE_STEP_LOOPS_H

#include "graph/loops.h"
#include "schedule/schedule.h"

// The steps from `first` up to `end`: all of one loop, or else a single step and a NULL loop.
typedef struct {
  int first, end;
  const Node *loop;
} StepSpan;

// What starts at that step, directly inside `outer`. Empty once the step is not inside it.
StepSpan span_at(const StepList *steps, int first, const Node *outer);

// Binds `span` to each part of the body of `outer`, which starts at that step.
#define FOR_EACH_SPAN(span, steps, start, outer)                                                                       \
  for (StepSpan span = span_at(steps, start, outer); (span).end > (span).first;                                        \
       (span) = span_at(steps, (span).end, outer))

// Of the loops around `inner`, and itself, the one that lies directly inside `outer`.
const Node *loop_directly_inside(const Node *outer, const Node *inner);

// How often the kernel runs in a call, at the full sizes.
static inline double count_runs(const Kernel *kernel) { return (double)count_iterations(kernel->loop); }

#endif
