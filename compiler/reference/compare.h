// Judges one call of compiled code, element by element, against the reference run from the same state.
//
// No fixed tolerance can do this: right code lands far from the exact result where terms cancel, where Adam divides
// noise by itself, or where a ReLU or an argmax is on its edge. So an element that is not close is still accepted if
// imitated f32 rounding moves it about as far; nothing else is.
#ifndef NNCC_REFERENCE_COMPARE_H
#define NNCC_REFERENCE_COMPARE_H

#include "graph/graph.h"

// Tensors are dense, of their own types and their sizes in the call, and listed by index.
typedef struct {
  const Graph *function; // or the initializer
  Sizes sizes;
  void *const *arguments; // inputs and outputs
  bool faulted;
  void *const *before, *const *after; // every variable
} Observation;

// The largest relative difference among some tensors: the norm of the error over that of an output, or of a
// variable's change.
typedef struct {
  const char *name; // NULL if none differs
  double relative;
} Difference;

typedef struct {
  Difference outputs, variables;
  LIST(const char *) mismatches; // a line for each tensor that rounding does not explain
} Comparison;

Comparison compare_with_reference(Arena *arena, const Program *program, const Observation *seen);

// The variables as the initializer finds them: zeros, but for the seed.
void **blank_variables(Arena *arena, const Program *program, int64_t seed);

#endif
