// What attention's two forms share: all queries at once, or a block of them at a time.
#ifndef NNCC_DSL_LAYERS_ATTENTION_H
#define NNCC_DSL_LAYERS_ATTENTION_H

#include "dsl/compose.h"

// A whole call, or one block of it.
typedef struct {
  Node *query, *key, *value; // [..., length, width]
  Node *mask;                // or NULL
  bool is_causal;
  int64_t first_query; // its place in the whole sequence
  double scale, dropout_p;
  const char *stream;
} Attention;

static inline Dim length_of(const Node *x) { return x->shape.dims[x->shape.rank - 2]; }

// [..., queries, keys]
Shape shape_of_scores(const Attention *attention);
Node *attention_weights(const Attention *attention);

// Whether the sequences are long enough to gain from blocks, and can be cut into them.
bool suits_blocks(const Attention *attention);

// The result is not yet rounded for a 16-bit region.
Node *attend_in_blocks(Attention whole);

#endif
