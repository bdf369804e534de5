// Faults that only a running step can find, and the conditions under which it may change variables.
#ifndef NNCC_DSL_FAULTS_H
#define NNCC_DSL_FAULTS_H

#include "dsl/call.h"

// The step fails if any element of the boolean is true. The message gets the place of the call in progress.
void report_fault(Node *is_wrong, const char *message);

// An optimizer's check: the step fails unless it holds, is not due, or is part of nncc_evaluate. `is_due` may be NULL.
void require_finite(Node *holds, Node *is_due, const char *what);

// Conditions are boolean scalars. A NULL one always holds.
Node *all_of(Node *a, Node *b);

// Nothing recorded so far has failed.
Node *is_faultless(void);

// The step is not part of nncc_evaluate.
Node *is_learning(void);

// Gives the function its fault output, if it can fail.
void finish_faults(void);

#endif
