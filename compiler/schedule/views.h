// View folding: a view is never computed, but becomes part of the access of whoever reads it.
//
//   before:  t = transpose(x);   u = t[2:, :];   the kernel reads u[i, j]
//   after:   the kernel reads x[j, i + 2]
#ifndef NNCC_SCHEDULE_VIEWS_H
#define NNCC_SCHEDULE_VIEWS_H

#include "graph/views.h"
#include "schedule/schedule.h"

// Turns an access to `node` into the access to its base, and returns the base.
Node *follow_views(Node *node, Access *access);

// Restates an access to an element as one to the sequence, at the index that `counter` holds for that loop.
void follow_element(Access *access, const Node *loop, Buffer *counter);

#endif
