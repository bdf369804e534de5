// What the language's calls are composed from: operations on nodes of the current function. Operands broadcast, and
// shapes that do not fit are the user's error. Types must agree already.
#ifndef NNCC_DSL_COMPOSE_H
#define NNCC_DSL_COMPOSE_H

#include "dsl/call.h"

#include <math.h>

bool shapes_broadcast(const Shape *a, const Shape *b);
Shape broadcast_shapes(const Shape *a, const Shape *b);
bool broadcasts_to(const Shape *from, const Shape *to);

Node *combine(Op op, Node *a, Node *b);
Node *choose(Node *condition, Node *if_true, Node *if_false);

// The operands as nodes of one type: PyTorch's promotion of theirs, or `least` if that is wider.
void promote_operands(const nn_operand_ *operands, int count, Type least, Node **nodes);

static inline Node *number(Type type, double value) { return build_number(current_graph(), type, &(Shape){0}, value); }
static inline Node *real(double value) { return number(TYPE_F32, value); }
static inline Node *cast(Node *x, Type type) { return build_cast(current_graph(), x, type); }
static inline Node *to_float(Node *x) { return cast(x, TYPE_F32); }
static inline Node *apply(Op op, Node *x) { return build_unary(current_graph(), op, x); }
static inline Node *detach(Node *x) { return apply(OP_DETACH, x); }
static inline Node *add(Node *a, Node *b) { return combine(OP_ADD, a, b); }
static inline Node *subtract(Node *a, Node *b) { return combine(OP_SUB, a, b); }
static inline Node *multiply(Node *a, Node *b) { return combine(OP_MUL, a, b); }
static inline Node *divide(Node *a, Node *b) { return combine(OP_DIV, a, b); }
static inline Node *square(Node *x) { return multiply(x, x); }
static inline Node *reciprocal(Node *x) { return divide(real(1), x); }
static inline Node *scale(Node *x, double factor) { return factor == 1 ? x : multiply(x, real(factor)); }
static inline Node *both(Node *a, Node *b) { return combine(OP_MIN, a, b); }
static inline Node *either(Node *a, Node *b) { return combine(OP_MAX, a, b); }
static inline Node *is_zero(Node *x) { return combine(OP_EQ, x, number(x->type, 0)); }
static inline Node *is_finite(Node *x) { return combine(OP_LT, apply(OP_ABS, x), real(INFINITY)); }
static inline Node *is_nan(Node *x) { return combine(OP_NE, x, x); }

static inline Node *reduce(Op op, Node *x, Bits dims) { return build_reduce(current_graph(), op, x, dims); }
static inline Bits all_dims(const Node *x) { return bits_below(x->shape.rank); }
static inline Node *sum_all(Node *x) { return reduce(OP_REDUCE_SUM, x, all_dims(x)); }

static inline Node *before_views(Node *x) {
  while (x->op == OP_ARRANGE || x->op == OP_RESHAPE)
    x = x->operands[0];
  return x;
}

// Broadcasts a reduction of `dims` back to the shape of `like`.
static inline Node *spread(Node *x, const Node *like, Bits dims) {
  return build_spread(current_graph(), x, &like->shape, dims);
}

// An f32 scalar: how many elements these dimensions span in this call.
Node *count_along(const Shape *shape, Bits dims);
Node *mean_along(Node *x, Bits dims);

// A call can state its derivative apart from its value, as a differential: a linear expression in the operands, of
// which only the gradient is used. Its coefficients are slopes, which are constants to the first derivative and
// ordinary nodes to the next, so every order stays exact.
Node *times_slope(Node *x, Node *slope);
Node *with_differential(Node *value, Node *differential);

// log1p(exp(-|x|)), without a gradient: what softplus adds to relu.
Node *softplus_excess(Node *x);
Node *softplus(Node *x);

// x less its maximum along `dims`, and the log of the sum of the exponentials of that.
Node *shift_by_maximum(Node *x, Bits dims);
Node *log_sum_exp(Node *shifted, Bits dims);

// With `allow_empty`, a row of nothing but -infinity gives zeros, and not NaN.
Node *softmax(Node *x, Bits dims, bool allow_empty);

// Each element's row-major index within these dimensions, at their sizes in this call.
Node *index_within(const Shape *shape, Bits dims);

// That index for the first of the largest elements, where NaN is larger than any.
Node *first_maximum(Node *x, Bits dims);

// The two shapes must have as many elements in every call. Where only dimensions of one come or go, this is a view that
// fusion sees through.
Node *reshape(Node *x, const Shape *shape);

// The elements of a float tensor that `index`, which lacks `dim`, picks along it; 0 for an index out of range.
// A masked sum joins the kernel that computes x, which a gather cannot.
Node *pick(Node *x, int dim, Node *index);

// x[..., index[i], ...], for an i32 vector `index`.
Node *take(Node *x, int dim, Node *index);

// Room for an index that is worked out while recording, and the i32 vector that holds it.
int32_t *new_table(int64_t count);
Node *vector_of(const int32_t *table, int64_t count);

// The user's tensor of one element, as an f32 scalar.
Node *as_scalar(Node *x, const char *what);

#endif
