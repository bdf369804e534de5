// How much memory an instance takes on a CPU. The compiler writes this figure into the generated header, and the
// runtime asks it of memory that an application supplies; both get it from here.
#ifndef NNCC_RUNTIME_COMMON_FOOTPRINT_H
#define NNCC_RUNTIME_COMMON_FOOTPRINT_H

#include <stdint.h>

// Upper bounds for the runtime's own records, on any system. parts.c asserts that the structs fit.
enum {
  BYTES_PER_INSTANCE = 4096,
  BYTES_PER_VARIABLE = 128,
  BYTES_PER_FUNCTION = 448,
  BYTES_PER_ARGUMENT = 512,
  BYTES_PER_RULE = 48,
  BYTES_PER_SCALER = 192,
  BYTES_PER_TALLY = 192,
  BYTES_PER_TALLY_ELEMENT = 48,
  BYTES_PER_THREAD = 64,
};

// Over all of a program's functions, internal ones included.
typedef struct {
  uint64_t variables, functions, arguments, rules, scalers, tallies, tally_elements;
  uint64_t staging_bytes; // the most for one function: the aligned_bytes of its arguments, added up
} ProgramCounts;

// A zeroed footprint has no variant yet.
typedef struct {
  uint64_t bytes;        // with one thread
  uint64_t thread_bytes; // for each further thread
} Footprint;

// Rounds up to NNCC_ABI_ALIGNMENT.
uint64_t aligned_bytes(uint64_t bytes);

// Raises the footprint, so that it also holds a variant with these sizes.
void cover_variant(Footprint *footprint, const ProgramCounts *counts, uint64_t state_bytes, uint64_t scratch_bytes,
                   uint64_t workspace_bytes);

#endif
