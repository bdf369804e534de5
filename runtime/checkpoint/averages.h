// A checkpoint says which of its tensors are nn_ema copies, so that a program may use either them or their originals.
#ifndef NNCC_RUNTIME_CHECKPOINT_AVERAGES_H
#define NNCC_RUNTIME_CHECKPOINT_AVERAGES_H

#include "members.h"

#define AVERAGES_KEY "nncc.averages"

// The variable at the start of this one's chain of copies, which may be itself.
int original_of(const nncc_model *model, int variable);

// A table with the original of each copy that matches the glob; NULL if memory runs out.
json_t *describe_averages(const nncc_model *model, const char *glob);

#endif
