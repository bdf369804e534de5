// Where -tune departs from the cost model. Every setting gives right results, and 0 leaves the choice to the model.
#ifndef NNCC_SCHEDULE_TUNING_H
#define NNCC_SCHEDULE_TUNING_H

#include <stdint.h>

// Things that the search for layouts can be made to favour (1) or avoid (-1), throughout the program.
typedef enum { LEAN_TRANSPOSITIONS, LEAN_DOT_PRODUCTS, LEAN_TURNS, LEAN_BATCH_IN_LANES, LEANING_COUNT } Leaning;

// Of one x86 product.
typedef enum {
  KNOB_WIDTH,        // how many of the best tile widths to pass over
  KNOB_HEIGHT,       // 1: the best tile with another number of rows
  KNOB_ROW_AXIS,     // 1: the best tile with its rows along another axis
  KNOB_BLOCKS,       // 1: twice as large; -1: half
  KNOB_PACK_VECTORS, // 1: the opposite of what the model says, as for the next two
  KNOB_PACK_ROWS,
  KNOB_DEFER_EPILOGUE,
  KNOB_OPENBLAS, // 1: call it
  KNOB_COUNT,
} Knob;

typedef struct {
  int8_t knobs[KNOB_COUNT];
} Tweak;

enum { MAX_CPU_NAME = 32 };

// It holds no pointer, and so can be copied and stored as bytes.
typedef struct {
  char cpu[MAX_CPU_NAME]; // code for any other is not tuned
  int8_t leanings[LEANING_COUNT];
  int product_count;
  Tweak products[]; // in the order of the functions and their kernels
} Tuning;

static inline Tweak tweak_of(const Tuning *tuning, int product) {
  return tuning && product < tuning->product_count ? tuning->products[product] : (Tweak){0};
}

#endif
