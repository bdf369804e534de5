// Where -tune departs from the cost model. Every setting gives right results, and 0 leaves the choice to the model.
// A setting is a rank: how many of the candidates that the model prefers are passed over.
#ifndef NNCC_SCHEDULE_TUNING_H
#define NNCC_SCHEDULE_TUNING_H

#include "support/choice.h"

// Things that the search for layouts can be made to favour or avoid, throughout the program.
typedef enum {
  PREFERENCE_TRANSPOSITIONS,
  PREFERENCE_DOT_PRODUCTS,
  PREFERENCE_TRANSPOSED_TILES,
  PREFERENCE_BATCH_IN_LANES,
  PREFERENCE_COUNT
} LayoutPreference;
enum { NO_PREFERENCE, FAVOUR, AVOID };

// Of one product.
typedef enum {
  KNOB_WIDTH,        // how many of the best tile widths to pass over
  KNOB_HEIGHT,       // 1: the best tile with another number of rows
  KNOB_ROW_AXIS,     // 1: the best tile with its rows along another axis
  KNOB_BLOCKS,       // 1: twice as large; 2: half
  KNOB_PACK_VECTORS, // 1: the opposite of what the model says, as for the next two
  KNOB_PACK_ROWS,
  KNOB_DEFER_EPILOGUE,
  KNOB_LIBRARY, // 1: leave it to the target's library
  KNOB_COUNT,
} Knob;

typedef struct {
  int8_t knobs[KNOB_COUNT];
} Tweak;

enum { MAX_CPU_NAME = 32 };

// It holds no pointer, and so can be copied and stored as bytes.
typedef struct {
  char cpu[MAX_CPU_NAME]; // code for any other is not tuned
  int8_t preferences[PREFERENCE_COUNT];
  int product_count;
  Tweak products[]; // in the order of the functions and their kernels
} Tuning;

enum { NO_PRODUCT = -1, WHOLE_PROGRAM = -2 }; // the sites of decisions, besides the numbers of products

static inline Decision knob_decision(Knob knob, int product) { return (Decision){(int)knob, product}; }
static inline Decision preference_decision(LayoutPreference preference) {
  return (Decision){(int)preference, WHOLE_PROGRAM};
}

Chooser *tuned_chooser(Arena *arena, const Tuning *tuning);

#endif
