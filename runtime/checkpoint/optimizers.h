// Which optimizers a file has, which keys are theirs, and whether they are the program's.
#ifndef NNCC_RUNTIME_CHECKPOINT_OPTIMIZERS_H
#define NNCC_RUNTIME_CHECKPOINT_OPTIMIZERS_H

#include "loading.h"

#define OPTIMIZERS_KEY "nncc.optimizers"

// A table with the algorithm of each; NULL if memory runs out.
json_t *describe_optimizers(const nncc_program *program);

// Gives the source such a table. For a file that lacks one the keys tell the names, and the algorithms are "".
nncc_status read_optimizers(Load *load, Source *source);

// Sets the kind and the owner of a key that is an optimizer's.
void claim_for_optimizer(Key *key);

// One algorithm's learning rate and step count are wrong for another. So this skips the keys of each optimizer that
// differs from the program's optimizer of that name, and records a conflict in the source.
nncc_status compare_optimizers(Load *load, Source *source);

#endif
