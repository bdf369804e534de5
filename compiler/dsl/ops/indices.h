// Keeps a user's indices inside their tensors, at the least cost: by proof, by a rule on an input that the runtime
// checks before the call, or else by a check in the graph that reports a fault after it.
#ifndef NNCC_DSL_OPS_INDICES_H
#define NNCC_DSL_OPS_INDICES_H

#include "dsl/call.h"

// The index as i32. Each element lies in [0, limit), or equals *ignored if that is given.
Node *guard_index(Node *index, Dim limit, const int64_t *ignored);

// A view where it can be one, and else a gather. A call in which the part does not fit reports a fault.
Node *narrow(Node *x, int dim, Dim start, Dim length);

// nn_narrow from a start that the step computes. A negative one counts from the end.
Node *narrow_from(Node *x, int dim, Node *start, Dim length);

// False if no element of this integer tensor can have the value.
bool may_contain(const Node *x, int64_t value);

#endif
