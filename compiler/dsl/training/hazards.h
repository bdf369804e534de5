// Data that can spoil a gradient and leave the loss finite.
#ifndef NNCC_DSL_TRAINING_HAZARDS_H
#define NNCC_DSL_TRAINING_HAZARDS_H

#include "dsl/call.h"

// The tensors to check, so that NaN or infinity in an input either shows in one of them, or shows in the loss, or
// does no harm.
NodeList find_hazards(const Node *loss);

#endif
