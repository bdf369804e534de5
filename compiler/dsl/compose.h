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

// They begin a call of one tensor. The first converts it to f32, and the second refuses booleans.
Node *begin_with_float(nn_site_ site, nn_tensor x);
Node *begin_with_number(nn_site_ site, nn_tensor x);

// Begins a call of several operands, and gives them in f32 and broadcast to one shape.
void begin_with_floats(nn_site_ site, const nn_operand_ *operands, int count, Node **x);

static inline Node *number(Type type, double value) { return build_number(current_graph(), type, &(Shape){0}, value); }
static inline Node *real(double value) { return number(TYPE_F32, value); }
static inline Node *integer(int64_t value) { return number(TYPE_I32, (double)value); }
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
static inline Node *is_infinite(Node *x) { return combine(OP_EQ, apply(OP_ABS, x), real(INFINITY)); }

static inline Node *reduce(Op op, Node *x, Bits dims) { return build_reduce(current_graph(), op, x, dims); }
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

// x, with a note of the same value in a form that shows how it combines over batches.
Node *with_textbook(Node *x, Node *textbook);

// Ends a call whose result lacks these dimensions of x, or with `keepdim` has them with the size 1.
nn_tensor end_reduction(Node *result, const Node *x, Bits dims, bool keepdim);

// A call can state its derivative apart from its value, as a differential: a linear expression in the operands, of
// which only the gradient is used. Its coefficients are slopes, which are constants to the first derivative and
// ordinary nodes to the next, so every order stays exact.
Node *times_slope(Node *x, Node *slope);
Node *with_differential(Node *value, Node *differential);
Node *with_slope(Node *value, Node *x, Node *slope); // of an elementwise function of x

// y, with a note that its stated slope may be infinite, so that optimizers check the gradients that pass through it.
Node *with_pole(Node *y);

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
Node *first_extreme(Op reduction, Node *x, Bits dims); // or of the smallest, where NaN is smaller than any

// The maximum or minimum, all of whose gradient goes to the element that first_extreme() gave.
Node *extreme_at(Op reduction, Node *x, Bits dims, Node *winner);

// The two shapes must have as many elements in every call. Where only dimensions of one come or go, this is a view that
// fusion sees through.
Node *reshape(Node *x, const Shape *shape);

// The elements of a float tensor that `index`, which lacks `dim`, picks along it; 0 for an index out of range.
// A masked sum joins the kernel that computes x, which a gather cannot.
Node *pick(Node *x, int dim, Node *index);

// x[..., index[i], ...], for an i32 vector `index`.
Node *take(Node *x, int dim, Node *index);

// Each element's index in a dimension of this size, as an i32 vector.
static inline Node *places_along(Dim size) { return build_position(current_graph(), &(Shape){1, {size}}); }

// A vector, broadcast so that it runs along that dimension of `like`.
static inline Node *spread_along(Node *vector, const Node *like, int dim) {
  return spread(vector, like, all_dims(like) & ~bit(dim));
}

// Two dimensions in the place of one.
Node *unflatten(Node *x, int dim, Dim outer, Dim inner);

// A view that has the dimension `from` at the place `to`, and the others in their order.
Node *move_dimension(Node *x, int from, int to);

// Room for an index that is worked out while recording, and the i32 vector that holds it.
int32_t *new_table(int64_t count);
Node *vector_of(const int32_t *table, int64_t count);

// The user's tensor of one element, as an f32 scalar.
Node *as_scalar(Node *x, const char *what);

#endif
