// Finds the totals over a batch, such as sums, means and maxima, and the rule by which each combines over several
// batches.
#ifndef NNCC_DSL_TRAINING_TOTALS_H
#define NNCC_DSL_TRAINING_TOTALS_H

#include "dsl/call.h"

typedef struct {
  Combining rule;
  Node *value;    // in one batch; for COMBINE_RATIO, the numerator
  Node *weight;   // for COMBINE_RATIO: the denominator, a single number without a gradient
  Node *means[2]; // for COMBINE_CO_MOMENT: what the two factors were centred on
  bool is_fixed;  // it does not depend on the batch
  int64_t terms;  // that a row adds to each element of the weight or the co-moment
} Total;

typedef enum {
  CONSTANT,
  FIXED,   // the same for any batch
  ROWWISE, // has a part for each row
  TOTAL,   // combines by its rule
  DERIVED, // a function of totals
  OPAQUE,  // anything else
} Class;

typedef struct {
  Class class;
  Total total;
  Node *same_as;     // an equal node that is easier to classify, or NULL
  bool is_rows;      // a fixed multiple of the row count
  bool is_extensive; // it grows or shrinks with the batch, as a sum does and a mean does not
  bool is_coupled;   // rows have affected one another
  bool learns;       // it passes a gradient on to a parameter
} Traits;

static inline bool is_invariant(const Traits *t) { return t->class == CONSTANT || t->class == FIXED; }

// What is known of the current function's nodes. For a formula that will be differentiated, totals are scalars.
typedef struct Classifier Classifier;
Classifier *create_classifier(Arena *arena, bool for_gradient);

// A node has traits once it, or a later one, has been classified.
void classify_up_to(Classifier *classifier, const Node *x);
const Traits *traits_of(const Classifier *classifier, const Node *x);

#endif
