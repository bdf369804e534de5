#include "dsl/compose.h"

#include <math.h>

static bool is_one(Dim dim) { return same_dim(dim, fixed_dim(1)); }

static Dim dim_from_end(const Shape *shape, int place) {
  return place < shape->rank ? shape->dims[shape->rank - 1 - place] : fixed_dim(1);
}

static bool dims_broadcast(Dim a, Dim b) { return same_dim(a, b) || is_one(a) || is_one(b); }

bool shapes_broadcast(const Shape *a, const Shape *b) {
  for (int place = 0; place < a->rank; place++)
    if (!dims_broadcast(dim_from_end(a, place), dim_from_end(b, place)))
      return false;
  return true;
}

Shape broadcast_shapes(const Shape *a, const Shape *b) {
  Shape shape = {.rank = (int)max_of(a->rank, b->rank)};
  for (int place = 0; place < shape.rank; place++) {
    Dim of_a = dim_from_end(a, place), of_b = dim_from_end(b, place);
    if (!dims_broadcast(of_a, of_b))
      REJECT("cannot broadcast %s with %s; %s and %s must match, or one of them be 1", text_of_shape(a),
             text_of_shape(b), text_of_dim(of_a), text_of_dim(of_b));
    shape.dims[shape.rank - 1 - place] = is_one(of_a) ? of_b : of_a;
  }
  check_element_count(&shape);
  return shape;
}

bool broadcasts_to(const Shape *from, const Shape *to) {
  for (int place = 0; place < from->rank; place++)
    if (!is_one(dim_from_end(from, place)) && !same_dim(dim_from_end(from, place), dim_from_end(to, place)))
      return false;
  return from->rank <= to->rank;
}

Node *combine(Op op, Node *a, Node *b) {
  Shape shape = broadcast_shapes(&a->shape, &b->shape);
  a = build_broadcast(current_graph(), a, &shape);
  b = build_broadcast(current_graph(), b, &shape);
  return build_binary(current_graph(), op, a, b);
}

Node *choose(Node *condition, Node *if_true, Node *if_false) {
  Shape arms = broadcast_shapes(&if_true->shape, &if_false->shape), shape = broadcast_shapes(&condition->shape, &arms);
  condition = build_broadcast(current_graph(), condition, &shape);
  if_true = build_broadcast(current_graph(), if_true, &shape);
  if_false = build_broadcast(current_graph(), if_false, &shape);
  return build_ternary(current_graph(), OP_SELECT, condition, if_true, if_false);
}

static int promotion_rank(Type type) {
  switch (type) {
  case TYPE_BOOL: return 0;
  case TYPE_U8: return 1;
  case TYPE_I32: return 2;
  case TYPE_I64: return 3;
  default: return 4;
  }
}

static Type wider_type(Type a, Type b) { return promotion_rank(a) > promotion_rank(b) ? a : b; }

// A number never wraps around: it widens the type until it fits.
static Type type_holding(nn_operand_ x, Type type) {
  if (x.kind == NN_IS_REAL_)
    return TYPE_F32;
  if (x.kind == NN_IS_INTEGER_ && x.integer != (int32_t)x.integer)
    return wider_type(type, TYPE_I64);
  if (x.kind == NN_IS_INTEGER_ && x.integer == (uint8_t)x.integer && type == TYPE_U8)
    return type;
  return wider_type(type, TYPE_I32);
}

static Type promoted_type(const nn_operand_ *operands, int count) {
  Type of_arrays = TYPE_BOOL, of_scalars = TYPE_BOOL;
  for (int i = 0; i < count; i++)
    if (operands[i].kind == NN_IS_TENSOR_) {
      const Node *x = node_of(operands[i].tensor);
      Type *type = x->shape.rank ? &of_arrays : &of_scalars;
      *type = wider_type(*type, x->type);
    }
  // A scalar tensor counts only if it is of a higher kind: boolean, integer, float.
  Type type = of_arrays == TYPE_BOOL || is_float(of_scalars) ? of_scalars : of_arrays;
  for (int i = 0; i < count; i++)
    if (operands[i].kind != NN_IS_TENSOR_)
      type = type_holding(operands[i], type);
  return type;
}

static Node *node_as(nn_operand_ x, Type type) {
  if (x.kind == NN_IS_TENSOR_)
    return cast(node_of(x.tensor), type);
  if (x.kind == NN_IS_DIM_)
    return cast(build_size(current_graph(), dim_of(x)), type);
  if (is_float(type))
    return real(x.kind == NN_IS_REAL_ ? x.real : (double)x.integer);
  return build_constant(current_graph(), type, &(Shape){0}, (Scalar){.integer = x.integer});
}

void promote_operands(const nn_operand_ *operands, int count, Type least, Node **nodes) {
  for (int i = 0; i < count; i++)
    check_operand(operands[i]);
  Type type = wider_type(promoted_type(operands, count), least);
  for (int i = 0; i < count; i++)
    nodes[i] = node_as(operands[i], type);
}

Node *begin_with_float(nn_site_ site, nn_tensor x) {
  begin_call(site);
  return to_float(node_of(x));
}

Node *begin_with_number(nn_site_ site, nn_tensor x) {
  begin_call(site);
  if (node_of(x)->type == TYPE_BOOL)
    REJECT("expected numbers, but got bool %s; use nn_cast", text_of(node_of(x)));
  return node_of(x);
}

void begin_with_floats(nn_site_ site, const nn_operand_ *operands, int count, Node **x) {
  begin_call(site);
  promote_operands(operands, count, TYPE_F32, x);
  Shape shape = x[0]->shape;
  for (int i = 1; i < count; i++)
    shape = broadcast_shapes(&shape, &x[i]->shape);
  for (int i = 0; i < count; i++)
    x[i] = build_broadcast(current_graph(), x[i], &shape);
}

Node *count_along(const Shape *shape, Bits dims) {
  Node *count = real(1);
  FOR_EACH_BIT (d, dims)
    count = multiply(count, to_float(build_size(current_graph(), shape->dims[d])));
  return count;
}

Node *mean_along(Node *x, Bits dims) {
  Node *sum = reduce(OP_REDUCE_SUM, x, dims);
  Node *mean = divide(sum, count_along(&x->shape, dims));
  note_of(mean)->is_mean = true;
  return mean;
}

nn_tensor end_reduction(Node *result, const Node *x, Bits dims, bool keepdim) {
  Shape kept = x->shape;
  FOR_EACH_BIT (d, dims)
    kept.dims[d] = fixed_dim(1);
  return end_call_as_is(keepdim ? build_spread(current_graph(), result, &kept, dims) : result);
}

Node *with_textbook(Node *x, Node *textbook) {
  note_of(x)->textbook = textbook;
  return x;
}

Node *times_slope(Node *x, Node *slope) {
  Node *unused = build_number_like(current_graph(), x, 0);
  return build_ternary(current_graph(), OP_WITH_SLOPE, unused, x, build_broadcast(current_graph(), slope, &x->shape));
}

Node *with_differential(Node *value, Node *differential) {
  Node *one = build_number_like(current_graph(), value, 1);
  return build_ternary(current_graph(), OP_WITH_SLOPE, detach(value), differential, one);
}

Node *with_slope(Node *value, Node *x, Node *slope) {
  return build_ternary(current_graph(), OP_WITH_SLOPE, detach(value), x, slope);
}

Node *with_pole(Node *y) {
  note_of(y)->has_pole = true;
  return y;
}

Node *softplus_excess(Node *x) { return apply(OP_LOG1P, apply(OP_EXP, apply(OP_NEG, apply(OP_ABS, detach(x))))); }

// The formula that cannot overflow has a kink at 0 that the function lacks, so the slope is given apart.
Node *softplus(Node *x) {
  Node *excess = softplus_excess(x), *value = add(apply(OP_RELU, detach(x)), excess);
  return build_ternary(current_graph(), OP_WITH_SLOPE, value, x, apply(OP_SIGMOID, x));
}

// No result depends on the shift, so it needs no gradient.
Node *shift_by_maximum(Node *x, Bits dims) {
  return subtract(x, spread(reduce(OP_REDUCE_MAX, detach(x), dims), x, dims));
}

Node *log_sum_exp(Node *shifted, Bits dims) {
  return apply(OP_LOG, reduce(OP_REDUCE_SUM, apply(OP_EXP, shifted), dims));
}

// The gradient is y * (dy - sum(dy * y)), which needs nothing but the result.
Node *softmax(Node *x, Bits dims, bool allow_empty) {
  Node *peak = reduce(OP_REDUCE_MAX, detach(x), dims);
  Node *is_empty = allow_empty ? combine(OP_EQ, peak, real(-INFINITY)) : NULL;
  Node *weights = apply(OP_EXP, subtract(x, spread(is_empty ? choose(is_empty, real(0), peak) : peak, x, dims)));
  Node *total = reduce(OP_REDUCE_SUM, weights, dims);
  Node *y = multiply(weights, spread(reciprocal(is_empty ? choose(is_empty, real(1), total) : total), x, dims));
  Node *direct = times_slope(x, y), *shared = apply(OP_NEG, reduce(OP_REDUCE_SUM, direct, dims));
  return with_differential(y, add(direct, times_slope(spread(shared, x, dims), y)));
}

Node *index_within(const Shape *shape, Bits dims) { return build_index_within(current_graph(), shape, dims); }

Node *first_maximum(Node *x, Bits dims) { return first_extreme(OP_REDUCE_MAX, x, dims); }

Node *first_extreme(Op reduction, Node *x, Bits dims) {
  Node *wins = combine(OP_EQ, x, spread(reduce(reduction, x, dims), x, dims));
  if (is_float(x->type))
    wins = either(wins, is_nan(x));
  // Some element wins, so the others may pose as the last; then the result is visibly a valid index.
  Node *last = number(TYPE_I32, (double)(greatest_size(count_in_dims(&x->shape, dims)) - 1));
  return reduce(OP_REDUCE_MIN, choose(wins, index_within(&x->shape, dims), last), dims);
}

Node *extreme_at(Op reduction, Node *x, Bits dims, Node *winner) {
  if (!is_float(x->type))
    return reduce(reduction, x, dims);
  winner = spread(winner, x, dims);
  Node *won = combine(OP_EQ, index_within(&x->shape, dims), winner);
  Node *picked = reduce(OP_REDUCE_SUM, choose(won, x, real(0)), dims);
  return with_differential(reduce(reduction, x, dims), picked);
}

Node *reshape(Node *x, const Shape *shape) {
  Regrouping runs = {0};
  find_runs(&x->shape, shape, &runs);
  int8_t source_dim[MAX_RANK] = {0};
  for (int run = 0; run < runs.count; run++) {
    int from = __builtin_ctz(runs.from[run]), to = __builtin_ctz(runs.to[run]);
    if (runs.from[run] != bit(from) || !same_dim(x->shape.dims[from], shape->dims[to]))
      return build_reshape(current_graph(), x, shape);
    source_dim[to] = (int8_t)from;
  }
  return build_arrange(current_graph(), x, shape, source_dim);
}

Node *pick(Node *x, int dim, Node *index) {
  Node *place = build_index_along(current_graph(), &x->shape, dim);
  Node *picked = combine(OP_EQ, place, spread(index, x, bit(dim)));
  return reduce(OP_REDUCE_SUM, choose(picked, x, real(0)), bit(dim));
}

Node *take(Node *x, int dim, Node *index) {
  Shape shape = x->shape;
  shape.dims[dim] = index->shape.dims[0];
  check_element_count(&shape);
  return build_take(current_graph(), x, dim, index);
}

Node *unflatten(Node *x, int dim, Dim outer, Dim inner) {
  Shape shape = {.rank = x->shape.rank + 1};
  check_rank(shape.rank);
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = d == dim ? outer : d == dim + 1 ? inner : x->shape.dims[d - (d > dim)];
  return reshape(x, &shape);
}

Node *move_dimension(Node *x, int from, int to) {
  int8_t source_dim[MAX_RANK] = {0};
  for (int d = 0, other = 0; d < x->shape.rank; d++) {
    other += other == from;
    source_dim[d] = (int8_t)(d == to ? from : other++);
  }
  return build_permute(current_graph(), x, source_dim);
}

int32_t *new_table(int64_t count) {
  spend(count * (int64_t)sizeof(int32_t) / (int64_t)sizeof(Node));
  return NEW_ARRAY(recorder.arena, int32_t, count);
}

Node *vector_of(const int32_t *table, int64_t count) {
  return build_table(current_graph(), TYPE_I32, &(Shape){1, {fixed_dim(count)}}, table);
}

Node *as_scalar(Node *x, const char *what) {
  if (element_count(&x->shape) != 1 || has_dynamic_dim(&x->shape))
    REJECT("%s must be a scalar, but has the shape %s; reduce it with nn_mean or nn_sum", what, text_of(x));
  return to_float(reshape(x, &(Shape){0}));
}
