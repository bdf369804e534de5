// What can spoil a gradient and leave the loss finite.
#ifndef NNCC_DSL_TRAINING_HAZARDS_H
#define NNCC_DSL_TRAINING_HAZARDS_H

#include "dsl/call.h"

typedef struct {
  // The tensors to check, so that NaN or infinity in an input either shows in one of them, or shows in the loss, or
  // does no harm.
  NodeList data;
  const Node *pole; // the first node whose slope may not be finite even so; or NULL
} Hazards;

// The loss is in these parts, which are checked anyway.
Hazards find_hazards(int count, Node *const *parts);

#endif
