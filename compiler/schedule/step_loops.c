#include "schedule/step_loops.h"

const Node *loop_directly_inside(const Node *outer, const Node *inner) {
  while (outer_loop(inner) != outer)
    inner = outer_loop(inner);
  return inner;
}

static bool lies_in(const StepList *steps, int step, const Node *loop) {
  return step < steps->count && encloses(loop, steps->items[step].kernel->loop);
}

StepSpan span_at(const StepList *steps, int first, const Node *outer) {
  if (!lies_in(steps, first, outer))
    return (StepSpan){first, first, NULL};
  const Node *own = steps->items[first].kernel->loop;
  StepSpan span = {first, first + 1, own == outer ? NULL : loop_directly_inside(outer, own)};
  while (span.loop && lies_in(steps, span.end, span.loop))
    span.end++;
  return span;
}
