// Running statistics. A layer moves them at once, and an optimizer that skips its step takes that back.
#ifndef NNCC_DSL_LAYERS_STATISTICS_H
#define NNCC_DSL_LAYERS_STATISTICS_H

#include "dsl/call.h"

// Makes an update, of which the caller gives the slot, batch, term, keep and counts.
void update_statistic(StatisticUpdate update);

// From here on, the updates that this loss answers for count only if the boolean scalar `is_good` holds. Updates for
// other losses stand, and so does a later nn_assign.
void keep_statistics_if(Node *is_good, const Node *loss);

#endif
