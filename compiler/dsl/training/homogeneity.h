// Degrees of homogeneity: a value may be a power of the row count, or of another sum over the batch, times something
// that does not depend on it.
//
//   g = nn_grad(mean(y), x) has degree -1 in the row count, so sum(g * g) * rows^2 adds up over batches.
#ifndef NNCC_DSL_TRAINING_HOMOGENEITY_H
#define NNCC_DSL_TRAINING_HOMOGENEITY_H

#include "dsl/call.h"

typedef struct {
  Node *base; // NULL for degree 0
  double power;
  bool is_positive; // the base is never negative
  bool is_size;     // the base is what a mean divides by
} Degree;

// The degree of a result, from those of the operands, of which some is not 0. False if it is not homogeneous.
bool find_degree(Op op, Type type, int count, Node *const *operands, const Degree *degrees, Degree *result);

#endif
