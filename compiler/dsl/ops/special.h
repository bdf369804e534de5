// The standard normal distribution, for GELU. The two share an exponential.
#ifndef NNCC_DSL_OPS_SPECIAL_H
#define NNCC_DSL_OPS_SPECIAL_H

#include "dsl/compose.h"

Node *normal_density(Node *x);
Node *normal_cdf(Node *x);

#endif
