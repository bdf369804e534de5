// The arithmetic of optimizers: clipping, SGD, Adam and RMSprop.
#ifndef NNCC_DSL_UPDATE_RULES_H
#define NNCC_DSL_UPDATE_RULES_H

#include "dsl/optimizers.h"

// The 2-norm of all the gradients together.
Node *gradient_norm(const Step *step);

// As torch.nn.utils.clip_grad_norm_
Node *clipping_factor(Node *norm, double max_norm);

#endif
