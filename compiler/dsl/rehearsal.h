// Holds the second run of a loop's body to the first. A body that changes a C variable would be recorded as its second
// iteration, and every iteration would then do that:
//
//   nn_tensor y = a;
//   NN_LOOP (t, n, &h) { h = nn_add(h, y); y = b; }      the second run adds b, so `a` would never be added
#ifndef NNCC_DSL_REHEARSAL_H
#define NNCC_DSL_REHEARSAL_H

#include "dsl/call.h"

// Each comes just before a run of the innermost loop's body, or after the last.
void begin_rehearsal(void);
void begin_second_run(void);
void end_second_run(void);

// What the call in progress is, and what it is given. In a second run, these reject what the first did not have.
void rehearse_call(void);
void rehearse_tensor(const Node *x);
void rehearse_bytes(const void *bytes, size_t count);

#endif
