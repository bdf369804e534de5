// Finds the totals over a batch, such as sums, means and maxima, and the rule by which each combines over several
// batches.
#ifndef NNCC_DSL_TRAINING_TOTALS_H
#define NNCC_DSL_TRAINING_TOTALS_H

#include "dsl/training/homogeneity.h"
#include "dsl/training/row_blocks.h"

// Accumulation takes a backward pass for each element of a total that learns. This many may come from totals that have
// several.
enum { MOST_BACKWARD_PASSES = 64 };

typedef struct {
  Combining rule;
  Node *value;    // in one batch; for COMBINE_RATIO, the numerator
  Node *weight;   // for COMBINE_RATIO: the denominator, a single number without a gradient
  Node *means[2]; // for COMBINE_CO_MOMENT: what the two factors were centred on
  Node *pivot;    // for a mean that accumulation has shifted: by how much
  bool is_fixed;  // it does not depend on the batch
  bool learns, means_learn[2];
  Dim terms; // that a row adds to each element of the weight or the co-moment
} Total;

typedef LIST(Total) TotalList;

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
  bool is_rows;      // a multiple of the row count, the same for any batch
  bool has_size;     // it depends on the value of an nn_dynamic
  bool is_extensive; // it grows or shrinks with the batch, as a sum does and a mean does not
  bool is_coupled;   // rows have affected one another
  bool learns;       // it passes a gradient on to a parameter
  Degree degree;     // without a batch dimension, it has one only if nothing else in it depends on the batch
  Cuts cuts;
  const Node *sized_at; // where it came to depend on the size of the batch, other than by a factor; or NULL
} Traits;

static inline bool is_invariant(const Traits *t) { return t->class == CONSTANT || t->class == FIXED; }

typedef enum {
  FOR_SCORE,
  FOR_UPDATE,       // by one call, which only needs the weights of its means: totals are scalars
  FOR_ACCUMULATION, // gradients must combine too
} Purpose;

// What is known of the current function's nodes.
typedef struct Classifier Classifier;
Classifier *create_classifier(Arena *arena, Purpose purpose);

// A node has traits once it, or one that is computed from it, has been classified.
void classify_up_to(Classifier *classifier, Node *x);
const Traits *traits_of(const Classifier *classifier, const Node *x);

#endif
