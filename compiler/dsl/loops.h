// What the other calls need to know of NN_LOOP.
#ifndef NNCC_DSL_LOOPS_H
#define NNCC_DSL_LOOPS_H

#include "dsl/call.h"
#include "graph/loops.h"

// A loop whose body is being recorded.
typedef struct {
  Node *index;
  NodeList carries;
  Node *fault_before;
} OpenLoop;

OpenLoop open_loop(Dim count, bool reverse);
Node *add_carry(OpenLoop *loop, Node *initial);

// Takes each carry's next value, and returns the loop's end.
Node *close_loop(OpenLoop *loop, Node *const *values);

// The values that x has had in the iterations, along a new dimension.
Node *history_of(Node *x, Node *end, int dim);

// x[..., t, ...], where that dimension is as long as the loop and x is from outside it.
Node *element_along(Node *x, int dim, Node *index);

// A tensor that has every value that the node takes, and lies in no loop.
Node *outside_loops(Node *x);

// A number for each iteration of the loop and those around it, as an i64 scalar.
Node *number_iterations(Node *loop);

// Rejects the call in progress inside a loop. `advice` says what to do instead.
void check_outside_loops(const char *what, const char *advice);

// Rejects a gradient inside a loop that passes a carried value, which may depend on x through earlier iterations.
void check_within_iteration(const Node *scalar, const Node *x);

// Comes after dead nodes are gone. Rejects a function whose loops would store more than a tensor can hold.
void finish_loops(void);

#endif
