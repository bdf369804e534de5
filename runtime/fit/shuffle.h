// The order of the rows in shuffled epochs.
#ifndef NNCC_RUNTIME_FIT_SHUFFLE_H
#define NNCC_RUNTIME_FIT_SHUFFLE_H

#include <nncc/runtime.h>

// An order depends only on the seed, `epochs` and the row count, so those are all that it takes to make it again.
// A zeroed shuffler is new.
typedef struct {
  uint64_t epochs; // begun since the instance was created, reset or reseeded
  uint32_t *order;
  int64_t capacity;
} Shuffler;

// Keeps the current order.
nncc_status reserve_order(Shuffler *shuffler, int64_t rows);
void free_shuffler(Shuffler *shuffler);

// All that decides the order of the epoch that was begun last, and the way back from that to `order`.
uint64_t latest_order_key(const Shuffler *shuffler, uint64_t seed);
void restore_order(Shuffler *shuffler, uint64_t key, int64_t rows);

// Begins so many epochs, for all of which there is room. `order` gets a permutation for each, all equally likely.
void shuffle_epochs(Shuffler *shuffler, uint64_t seed, int64_t rows, int64_t epochs);

#endif
