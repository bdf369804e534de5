// The blocks of a CPU's attention kernel, and where in the workspace it keeps them.
#ifndef NNCC_TARGET_CPU_ATTENTION_BLOCKS_H
#define NNCC_TARGET_CPU_ATTENTION_BLOCKS_H

#include "target/cpu/isa.h"

enum { MAX_QUERY_VECTORS = 4 }; // in a block

// Those that end in _T have the block's queries along their columns, as have the scores and the statistics.
typedef enum {
  M_KEY,   // all of one matrix of the stack
  M_VALUE, // likewise
  M_QUERY,
  M_QUERY_T,
  M_OUTPUT, // or its gradient
  M_OUTPUT_T,
  M_SCORES, // a row for each key of a block; they become the weights
  M_STATISTICS,

  // Only for the gradient.
  M_KEY_GRADIENT,
  M_VALUE_GRADIENT,
  M_QUERY_GRADIENT_T,
  M_SCORES_GRADIENT,
  M_FACTORS,
  MATRIX_COUNT,
} AttentionMatrix;

enum { STATISTIC_ROWS = 3 };

typedef struct {
  int queries, keys; // in a block
  int last_queries;  // in a narrower last block, with padding; or 0
  int64_t offsets[MATRIX_COUNT], columns[MATRIX_COUNT];
  int64_t bytes;
} AttentionBlocks;

AttentionBlocks choose_attention_blocks(const Processor *processor, const Kernel *kernel);
double attention_cycles(const Processor *processor, const Kernel *kernel);

#endif
