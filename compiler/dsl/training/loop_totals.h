// How what a loop gives combines over batches.
//
// A carried value without a batch dimension is at first taken to be the same for any batch. If its next value shows
// otherwise, the loop has coupled its rows, unless the value is a running sum that nothing else reads:
//
//   NN_LOOP(t, steps, &h, &loss) { h = step(h); loss = nn_add(loss, nn_mse_loss(h, target)); }      loss is a mean
#ifndef NNCC_DSL_TRAINING_LOOP_TOTALS_H
#define NNCC_DSL_TRAINING_LOOP_TOTALS_H

#include "dsl/training/totals.h"

// Of any node of KIND_LOOP but an element, whose operands are classified.
Traits classify_loop_node(const Classifier *c, Node *x, bool has_batch);

#endif
