// The Fisher-Yates shuffle, inside out, on SplitMix64 with Lemire's unbiased reduction to a range.
#include "shuffle.h"

#include "platform/error.h"
#include "platform/memory.h"

#include <inttypes.h>
#include <string.h>

nncc_status reserve_order(Shuffler *shuffler, int64_t rows) {
  if (rows > UINT32_MAX)
    return FAIL(NNCC_ERROR_ARGUMENT, "cannot shuffle %" PRId64 " rows; the limit is %" PRIu32, rows, UINT32_MAX);
  if (rows <= shuffler->capacity)
    return NNCC_OK;
  uint32_t *order = allocate_memory(rows, sizeof *order);
  if (!order)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory for shuffling %" PRId64 " rows", rows);
  if (shuffler->order)
    memcpy(order, shuffler->order, shuffler->capacity * sizeof *order);
  free_memory(shuffler->order);
  shuffler->order = order;
  shuffler->capacity = rows;
  return NNCC_OK;
}

void free_shuffler(Shuffler *shuffler) {
  if (shuffler->order) // an instance in supplied memory must not reach the allocator
    free_memory(shuffler->order);
}

static uint64_t next_bits(uint64_t *state) {
  uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

static uint32_t next_below(uint64_t *state, uint32_t bound) {
  for (;;) {
    uint64_t scaled = (next_bits(state) >> 32) * bound;
    uint32_t fraction = (uint32_t)scaled;
    if (fraction >= bound || fraction >= -bound % bound) // the first test nearly always avoids the division
      return scaled >> 32;
  }
}

// The seed is mixed first, so that neighbouring seeds do not share epochs.
static uint64_t order_key(uint64_t seed, uint64_t epoch) { return next_bits(&seed) + epoch; }

static void shuffle(uint32_t *order, uint64_t key, int64_t rows) {
  uint64_t state = next_bits(&key);
  for (uint32_t row = 0; row < rows; row++) {
    uint32_t place = next_below(&state, row + 1);
    order[row] = order[place];
    order[place] = row;
  }
}

void shuffle_epochs(Shuffler *shuffler, uint64_t seed, int64_t rows, int64_t epochs) {
  for (int64_t e = 0; e < epochs; e++)
    shuffle(shuffler->order + e * rows, order_key(seed, shuffler->epochs++), rows);
}

uint64_t latest_order_key(const Shuffler *shuffler, uint64_t seed) { return order_key(seed, shuffler->epochs - 1); }

void restore_order(Shuffler *shuffler, uint64_t key, int64_t rows) { shuffle(shuffler->order, key, rows); }
