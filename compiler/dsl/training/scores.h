// Tells the runtime how each output that is a single number combines over the batches of a run.
#ifndef NNCC_DSL_TRAINING_SCORES_H
#define NNCC_DSL_TRAINING_SCORES_H

// For the current function, once its outputs are in order. Adds internal outputs, and perhaps internal functions.
void add_scores(void);

#endif
