// What the two generators of random programs share. No expression in them draws twice, since C leaves the order open.
#ifndef NNCC_TESTS_RANDOM_GENERATOR_H
#define NNCC_TESTS_RANDOM_GENERATOR_H

#include "dsl/recorder.h"
#include "reference/sample.h"
#include "support/graphs.h"

enum { PALETTE_SIZES = 4, RANK_LIMIT = 5 };

// All but the first are large enough for cache blocking, for sums in chunks and for threads.
typedef enum { SMALL_TENSORS, LARGE_MATRICES, LARGE_IMAGES, LONG_VECTORS } Scale;

typedef struct {
  Sampler sampler;
  Type half; // unless it is f32, most factors of products and some other values are rounded to it
  Scale scale;
  int64_t palette[PALETTE_SIZES]; // few sizes, so that tensors often fit each other
  int64_t element_limit;
  Program *program;
  Graph *graph;            // the function in hand
  NodeList values;         // what later steps may build on
  LIST(double) magnitudes; // for each node of the graph, about how large its elements get
} Generator;

Program *random_graph(Generator *g);                  // of primitives, in any way that the verifier allows
Program *random_model(Generator *g, NameList *calls); // of the calls of <nncc/model.h>, which it lists

// Choices

int below(Generator *g, int64_t limit);
bool one_in(Generator *g, int odds);
#define ONE_OF(g, Element, ...) ((Element[]){__VA_ARGS__})[below(g, COUNT_OF(((Element[]){__VA_ARGS__})))]
int64_t any_divisor(Generator *g, int64_t whole);
void shuffle_dims(Generator *g, int8_t *order, int rank); // fills `order`

// How often something is chosen, out of 16, in a small program and in a large one.
typedef struct {
  int small, large;
} Odds;

bool comes_up(Generator *g, Odds odds);

// Sizes

void choose_sizes(Generator *g, int64_t large_element_limit);
static inline bool is_large(const Generator *g) { return g->scale != SMALL_TENSORS; }
bool fits(const Generator *g, const Shape *shape);

int64_t any_row_limit(Generator *g);
Dim any_fixed_dim(Generator *g);
Dim any_dim(Generator *g);
Shape any_shape(Generator *g);

// As a model's input has it: the batch, if there is one, then features, a sequence of them, or channels of an image.
Shape any_batch_of_examples(Generator *g);

int any_fixed_place(Generator *g, const Node *x); // a dimension that is not the batch, or NONE
Bits any_dims(Generator *g, const Node *x);       // at least one
Shape with_dim(const Shape *shape, int place, Dim dim);
Shape any_regrouping(Generator *g, Shape shape); // that a reshape can make of it

#endif
