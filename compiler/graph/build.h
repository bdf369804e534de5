// Builds nodes, working out their types and shapes. Nothing converts or broadcasts by itself, and a misuse is an
// assertion: the model language checks a user's call before it comes here.
#ifndef NNCC_GRAPH_BUILD_H
#define NNCC_GRAPH_BUILD_H

#include "graph/graph.h"

static inline Bits all_dims(const Node *x) { return bits_below(x->shape.rank); }

// A floating constant keeps its double value, and is rounded to its type when code is generated.
Node *build_constant(Graph *graph, Type type, const Shape *shape, Scalar value);
Node *build_number(Graph *graph, Type type, const Shape *shape, double value);
Node *build_number_like(Graph *graph, const Node *like, double value);
Node *build_position(Graph *graph, const Shape *shape);                // i32
Node *build_index_along(Graph *graph, const Shape *shape, int dim);    // i32: each element's index in that dimension
Node *build_index_within(Graph *graph, const Shape *shape, Bits dims); // row-major, at the call's sizes
Node *build_rows(Graph *graph);                                        // an i32 scalar
Node *build_size(Graph *graph, Dim dim);                               // an i32 scalar: its size in this call
Node *build_table(Graph *graph, Type type, const Shape *shape, const void *data); // copies the data
Node *build_input(Graph *graph, Argument *argument);
Node *build_variable(Graph *graph, Variable *variable);

// Operands have one shape and, but for a condition, one type. Comparisons give booleans. MIN, MAX and comparisons
// take any type; NEG, ABS, RELU, ADD, SUB and MUL any but booleans, and wrap around on integers; QUOTIENT, integers;
// the rest, floats.
Node *build_unary(Graph *graph, Op op, Node *x);
Node *build_binary(Graph *graph, Op op, Node *a, Node *b);
Node *build_ternary(Graph *graph, Op op, Node *a, Node *b, Node *c);

// To a boolean: x != 0. Between integers: wraps. From a float: toward zero, saturating, with NaN as 0.
Node *build_cast(Graph *graph, Node *x, Type type);

// A random primitive, from two i64 scalars. docs/numerics.md defines the values.
Node *build_random(Graph *graph, Op op, Node *seed, Node *draws, const Shape *shape, uint64_t stream, int64_t draw);

// A view that changes nothing is the operand itself.
// The operand's dimensions that `source_dim` leaves out must have size 1.
Node *build_arrange(Graph *graph, Node *x, const Shape *shape, const int8_t *source_dim);
Node *build_permute(Graph *graph, Node *x, const int8_t *source_dim);
Node *build_broadcast(Graph *graph, Node *x, const Shape *shape);          // by NumPy's rule
Node *build_spread(Graph *graph, Node *x, const Shape *shape, Bits added); // undoes a reduction of `added`
Node *build_slice(Graph *graph, Node *x, int dim, int64_t start, int64_t size);
Node *build_narrow(Graph *graph, Node *x, int dim, int64_t start, Dim size); // which must fit in every call
Node *build_reshape(Graph *graph, Node *x, const Shape *shape);              // with as many elements in every call

// Sums take f32, i32 and i64, and keep the type. NaN passes through a maximum or minimum.
Node *build_reduce(Graph *graph, Op op, Node *x, Bits dims);

Node *build_product(Graph *graph, Node *left, Node *right, const Shape *shape, const Product *product);
Node *build_concat(Graph *graph, int dim, int count, Node *const *pieces); // along a fixed dimension

// Joins copies of a scalar to the ends of a dimension. A negative count cuts.
Node *build_pad(Graph *graph, Node *x, int dim, int64_t before, int64_t after, Node *value);

// The index is i32, and has the shape of what is gathered or scattered.
Node *build_gather(Graph *graph, Node *table, Node *index, const int8_t *index_dim);
Node *build_take(Graph *graph, Node *x, int dim, Node *index); // the index is a vector
Node *build_scatter(Graph *graph, Op op, Node *table, Node *index, Node *values, const int8_t *index_dim);
Node *build_scatter_add(Graph *graph, Node *values, Node *index, const Shape *table,
                        const int8_t *index_dim); // into zeros

// i32: the places along `dim` of the first `count` elements in order. The sort is stable, NaN is above any number, and
// the two zeros are equal. `count` is that dimension or a fixed size; what a call lacks of it is 0.
Node *build_sort(Graph *graph, Node *x, int dim, Dim count, bool descending);

Node *build_scan(Graph *graph, Node *a, Node *b, bool reverse);

Node *build_exchange(Graph *graph, Op op, Op combiner, Node *x);

// One part of OP_ATTENTION or OP_ATTENTION_GRADIENT.
Node *build_attention(Graph *graph, Op op, Node *const *operands, Attention attention, int part);

Node *build_output(Graph *graph, Argument *argument, Node *value);
Node *build_assign(Graph *graph, Variable *variable, Node *value);

#endif
