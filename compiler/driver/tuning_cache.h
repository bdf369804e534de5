// Keeps what -tune found, in a file for each key. The cache is never needed: trouble with it only costs time.
#ifndef NNCC_DRIVER_TUNING_CACHE_H
#define NNCC_DRIVER_TUNING_CACHE_H

#include "driver/pipeline.h"

typedef struct {
  const Tuning *tuning;
  const char *summary; // of what it gained
} Finding;

static inline size_t tuning_bytes(int product_count) {
  return sizeof(Tuning) + (size_t)product_count * sizeof(ProductTuning);
}

// Stands for this build of nncc, the program and its flags; and for the GPU of this name or, if that is NULL, for this
// processor and the threads that an instance would have.
uint64_t tuning_key(const Program *program, const CompileOptions *options, const char *gpu);

// Under XDG_CACHE_HOME or HOME; NULL if there is neither.
const char *default_cache_folder(Arena *arena);

// Its tuning is NULL if the entry is absent or damaged, or belongs to another key.
Finding load_finding(Arena *arena, const char *folder, uint64_t key);

// Creates the folder if need be. A reader sees all of the entry or none. False, with errno set, on failure.
bool store_finding(Arena *arena, const char *folder, uint64_t key, Finding finding);

#endif
