// Named streams of random numbers. A stream's state is the count of its draws.
#ifndef NNCC_DSL_OPS_RANDOM_H
#define NNCC_DSL_OPS_RANDOM_H

#include "dsl/settings.h"

// For an initial value only: uniform between -bound and bound, or standard normal.
Node *draw_initial_weights(const Shape *shape, double bound);
Node *draw_initial_normal(const Shape *shape);

// The user's number or scalar tensor. A number becomes the variable nncc.dropout.STREAM, but 0 is no setting at all.
Setting dropout_rate(const char *stream, nn_tensor p, const char *what);
void check_dropout_rate(nn_tensor p, const char *what); // for a call that then drops nothing

// Zeroes each element with probability p, and scales up the others. If there is a p, this is a draw from the stream.
Node *dropout(const char *stream, Node *x, Setting p);

// What that multiplies each element by.
Node *dropout_factors(const char *stream, const Shape *shape, Setting p);

// Takes the draws that serve only initial values out of the current function, numbers the others, and advances
// their streams. This removes the function's dead nodes, so its other effects must be there already.
void finish_draws(void);

// Drops the counters of streams that no function draws from.
void remove_idle_streams(void);

#endif
