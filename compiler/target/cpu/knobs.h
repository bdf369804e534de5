// What -tune may change in the code for a CPU.
#ifndef NNCC_TARGET_CPU_KNOBS_H
#define NNCC_TARGET_CPU_KNOBS_H

#include "schedule/tuning.h"

// Kinds of plan that layout assignment can be made to favour or avoid.
enum {
  PREFERENCE_DOT_PRODUCTS = FIRST_TARGET_PREFERENCE,
  PREFERENCE_TRANSPOSED_TILES,
  PREFERENCE_BATCH_IN_LANES,
  PREFERENCE_COUNT
};

// Of one product.
typedef enum {
  KNOB_WIDTH,        // how many of the best tile widths to pass over
  KNOB_HEIGHT,       // 1: the best tile with another number of rows
  KNOB_ROW_AXIS,     // 1: the best tile with its rows along another axis
  KNOB_BLOCKS,       // 1: twice as large; 2: half
  KNOB_PACK_VECTORS, // 1: the opposite of what the model says, as for the next two
  KNOB_PACK_ROWS,
  KNOB_PIPELINE_EPILOGUE,
  KNOB_LIBRARY, // 1: leave it to the target's library
  KNOB_COUNT,
} Knob;

extern const SearchSpace cpu_search_space;

#endif
