// The interpreter's parts: tensors, and what each kind of node makes of them.
#ifndef NNCC_REFERENCE_TENSOR_H
#define NNCC_REFERENCE_TENSOR_H

#include "graph/graph.h"

typedef struct {
  int rank;
  int64_t sizes[MAX_RANK], strides[MAX_RANK]; // in this call, and row-major
  int64_t count;
  Scalar *elements;
} Tensor;

// Zeroed memory, for free(). Ends the process with a message if there is none.
void *allocate_zeroed(int64_t count, size_t item_bytes);

// Zeros. The caller frees the elements.
Tensor tensor_create(const Shape *shape, Sizes sizes);

// For each index of a box, in row-major order, the sum of its coordinates times the strides. The caller frees it.
int64_t *list_offsets(int rank, const int64_t *sizes, const int64_t *strides);

// A two-operand primitive on values of that type.
Scalar apply_binary(Op op, Type type, Scalar a, Scalar b);

// A sequence of imitated rounding errors.
typedef struct {
  uint64_t key, count;
} Noise;

// `magnitude` is what the sum would be if none of its terms cancelled.
double disturb_sum(Noise *source, double sum, double magnitude, double terms);
double disturb_factor(Noise *source, double x, Type precision); // an exponential that is rounded to that type

// These fill `result`, which holds zeros. The first takes any node that has operands, but for an effect.
void evaluate(const Node *node, const Tensor *operands, Tensor *result);
void evaluate_product(const Product *product, const Tensor *operands, Tensor *result);
void evaluate_attention(const Node *node, const Tensor *operands, Tensor *result, Noise *noise); // exact without noise

// Gives a node's exact result an error such as f32 code could make. Each trial, counted from 1, makes other errors.
void imitate_rounding(const Node *node, const Tensor *operands, Tensor *result, int trial);

// Leaves the variable's elements as the state would hold them.
void round_to_storage(const Variable *variable, Scalar *elements);

// Runs a graph on those arguments and variables, which are listed by index. Trial 0 is exact.
void interpret(const Graph *graph, Sizes sizes, Scalar *const *arguments, Scalar *const *variables, int trial);

#endif
