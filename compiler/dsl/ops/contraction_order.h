// The order in which an einsum multiplies its terms, two at a time.
#ifndef NNCC_DSL_OPS_CONTRACTION_ORDER_H
#define NNCC_DSL_OPS_CONTRACTION_ORDER_H

#include "graph/shape.h"

typedef uint64_t LabelSet;

static inline LabelSet only_label(int label) { return UINT64_C(1) << label; }

// Term `right` is multiplied into term `left`, which then has these labels.
typedef struct {
  int left, right;
  LabelSet kept;
} Contraction;

// count - 1 steps, after which term 0 is the result. Each label must be in the output or in two of the terms.
const Contraction *order_contractions(Arena *arena, int count, const LabelSet *terms, LabelSet output,
                                      const Dim *sizes);

#endif
