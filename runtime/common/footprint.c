#include "footprint.h"

#include "arithmetic.h"

#include <nncc/abi.h>

uint64_t aligned_bytes(uint64_t bytes) { return ALIGN_UP(bytes, NNCC_ABI_ALIGNMENT); }

static uint64_t record_bytes(const ProgramCounts *counts) {
  return BYTES_PER_INSTANCE + counts->variables * BYTES_PER_VARIABLE + counts->functions * BYTES_PER_FUNCTION +
         counts->arguments * BYTES_PER_ARGUMENT + counts->rules * BYTES_PER_RULE + counts->scalers * BYTES_PER_SCALER +
         counts->tallies * BYTES_PER_TALLY + counts->tally_elements * BYTES_PER_TALLY_ELEMENT;
}

// A buffer has padding before it, and slack after it.
static uint64_t buffer_bytes(uint64_t bytes) { return NNCC_ABI_ALIGNMENT + aligned_bytes(bytes) + NNCC_ABI_ALIGNMENT; }

void cover_variant(Footprint *footprint, const ProgramCounts *counts, uint64_t state_bytes, uint64_t scratch_bytes,
                   uint64_t workspace_bytes) {
  uint64_t bytes = aligned_bytes(record_bytes(counts)) + buffer_bytes(counts->staging_bytes) +
                   buffer_bytes(state_bytes) + buffer_bytes(scratch_bytes) + buffer_bytes(workspace_bytes);
  uint64_t thread_bytes = aligned_bytes(workspace_bytes) + BYTES_PER_THREAD;
  footprint->bytes = MAX(footprint->bytes, bytes);
  footprint->thread_bytes = MAX(footprint->thread_bytes, thread_bytes);
}
