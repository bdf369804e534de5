// The room that nncc_fit needs for a chunk of steps, which an instance reserves when it is created.
#ifndef NNCC_RUNTIME_CUDA_RUN_LAYOUT_H
#define NNCC_RUNTIME_CUDA_RUN_LAYOUT_H

#include "common/arithmetic.h"
#include "fit/scaler.h"
#include "queue.h"

enum { MOST_CHUNK_STEPS = 4096, MOST_TABLE_BYTES = 4 << 20, MOST_SEGMENTS = 2 };

// The table of scores has a row for each step, and in it a cell for each output that a score reads.
static inline size_t table_cell_bytes(const Argument *output) {
  return output->is_scored ? ALIGN_UP(output->bytes, sizeof(int64_t)) : 0;
}

static inline size_t table_row_bytes(const Plan *plan) {
  size_t bytes = 0;
  for (int a = plan->function->input_count; a < plan->argument_count; a++)
    bytes += table_cell_bytes(&plan->arguments[a]);
  return bytes;
}

static inline int64_t most_chunk_steps(const Plan *plan) {
  int64_t fitting = 1 + MOST_TABLE_BYTES / ((int64_t)table_row_bytes(plan) + 1);
  return MIN(MOST_CHUNK_STEPS, fitting);
}

static inline size_t most_table_bytes(const Plan *plan) { return most_chunk_steps(plan) * table_row_bytes(plan); }

// Pinned memory for the end of each segment, and for the snapshots of the loss scalers between them.
static inline size_t segment_bytes(const Plan *plan) {
  return padded(MOST_SEGMENTS * sizeof(int32_t) +
                (MOST_SEGMENTS + 1) * sizeof(ScalerSnapshot) * plan->function->scaler_count);
}

#endif
