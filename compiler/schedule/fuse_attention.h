// Fusion around attention: what feeds each score goes into its kernel, and so do the copies of its results.
//
//   before:  f = dropout's factors;   y = attention output;   m = attention peak;   z = cast(y)
//   after:   one kernel, which draws f for each score and stores y, m and z
#ifndef NNCC_SCHEDULE_FUSE_ATTENTION_H
#define NNCC_SCHEDULE_FUSE_ATTENTION_H

#include "graph/attention.h"
#include "schedule/groups.h"

static inline bool is_for_each_score(Use use) {
  return is_attention(use.user->op) && (use.operand == MASK || use.operand == FACTORS);
}

// A mask or dropout's factors are as large as the scores. If only attention uses them, it computes them for each score,
// and they are never stored. Unlike other inlined nodes, these may read memory.
void inline_score_operands(Grouping *grouping, const bool *in_memory);

// Puts a part of an attention in the group of its earlier parts. False if there are none.
bool join_other_parts(Grouping *grouping, Node *node);

// If the node only permutes or converts a result of attention, that kernel stores it too.
bool merge_into_attention(Grouping *grouping, Node *copy);

#endif
