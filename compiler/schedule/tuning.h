// Autotuning: where -tune departs from the cost model. A setting is a rank among the candidates of one choice: 0 takes
// the cost model's favourite, 1 the runner-up, and so on. Every setting gives right results.
#ifndef NNCC_SCHEDULE_TUNING_H
#define NNCC_SCHEDULE_TUNING_H

#include "support/choice.h"

// A preference makes layout assignment favour or avoid something, throughout the program. The first is for the
// transpositions between kernels; a target numbers the others, and marks its plans with them.
enum { PREFERENCE_TRANSPOSITIONS, FIRST_TARGET_PREFERENCE, MAX_PREFERENCES = 4 };
enum { NO_PREFERENCE, FAVOUR, AVOID };

// A knob is one of the choices that a target makes for each product. The target numbers them.
enum { MAX_KNOBS = 8 };

typedef struct {
  int8_t knobs[MAX_KNOBS];
} ProductTuning;

enum { MAX_CPU_NAME = 32 };

// It holds no pointer, and so can be copied and stored as bytes.
typedef struct {
  char cpu[MAX_CPU_NAME]; // the value of -mcpu that it is for; code for any other is not tuned
  int8_t preferences[MAX_PREFERENCES];
  int product_count;
  ProductTuning products[]; // in the order of the functions and their kernels
} Tuning;

typedef struct {
  int knob;
  int8_t rank;
} Setting;

// Settings that compete: each product keeps at most one of them.
typedef struct {
  const Setting *settings;
  int count;
} TuningRound;

// What -tune tries on a target.
typedef struct {
  int preference_count;
  const TuningRound *rounds; // each starts from the winner of the one before
  int round_count;
  Setting use_library;      // tried last, if the target has a library for products
  TuningRound of_functions; // tried first, on each function alone. Function f is site f, and the products follow.
  const char *knob_names;   // for -knob, in order and with commas between; or NULL
  bool is_timed_by_events;  // on a device, and not by the host's clock
} SearchSpace;

enum { NO_PRODUCT = -1, WHOLE_PROGRAM = -2 }; // the sites of decisions, besides the numbers of products

static inline Decision knob_decision(int knob, int product) { return (Decision){knob, product}; }
static inline Decision preference_decision(int preference) { return (Decision){preference, WHOLE_PROGRAM}; }

Chooser *tuned_chooser(Arena *arena, const Tuning *tuning);

// Takes this setting at every site, and otherwise follows the cost model.
Chooser *knob_chooser(Arena *arena, Setting setting);

#endif
