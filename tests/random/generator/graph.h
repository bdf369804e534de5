// The parts of the generator of graphs.
#ifndef NNCC_TESTS_RANDOM_GRAPH_H
#define NNCC_TESTS_RANDOM_GRAPH_H

#include "generator.h"

// Operands

Type any_type(Generator *g);

// Mostly a recent value, so that chains grow long; sometimes an old one or a new leaf.
Node *any_value(Generator *g);

// An earlier value if one can be viewed so, or else a new leaf.
Node *value_like(Generator *g, Type type, const Shape *shape);

Variable *new_variable(Generator *g, Type type, const Shape *shape);

// Scales or clamps a value that has grown large, so that nothing overflows.
Node *tamed(Generator *g, Node *x);

// A float in the program's 16-bit type, if it has one, but for one time in so many.
Node *narrowed(Generator *g, Node *x, int odds);

// Steps: each builds on `x`, and gives NULL if it does not apply.

typedef Node *Step(Generator *g, Node *x);
Step *any_step(Generator *g);
Step product_step, convolution_step, overwrite_step, sort_step;
Step partial_update; // of a variable

// An input that is known to be in range, or any value, which is then clamped.
Node *any_index(Generator *g, const Shape *shape, Dim picked);

// The gradient of a random scalar function of `x`, or NULL.
Node *gradient_from(Generator *g, Node *x, Node *wrt);

#endif
