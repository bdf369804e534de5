// Calls that reverse, rotate or repeat elements. Where they can, they are views, whose gradients are views and sums.
#include "dsl/compose.h"

// y[i] = x[source[i]], for a permutation and its inverse. The differential is the same move written as a scatter, so
// that the gradient is a gather too.
static Node *permuted(Node *x, int dim, Node *source, Node *inverse) {
  Node *y = take(x, dim, source);
  if (!is_float(x->type))
    return y;
  Node *index = spread_along(inverse, x, dim);
  return with_differential(y, build_scatter_add(current_graph(), x, index, &x->shape, y->as.index_dim));
}

nn_tensor nn_flip_(nn_site_ site, nn_tensor input, nn_numbers_ dims) {
  begin_call(site);
  Node *x = node_of(input);
  FOR_EACH_BIT (d, dimensions_of(NN_ABSENT_, &dims, x) & wide_dims(&x->shape)) {
    Node *last = subtract(build_size(current_graph(), x->shape.dims[d]), integer(1));
    Node *mirrored = subtract(last, places_along(x->shape.dims[d]));
    x = permuted(x, d, mirrored, mirrored);
  }
  return end_call(x);
}

static Node *remainder_of(Node *a, Node *b) { return subtract(a, multiply(combine(OP_QUOTIENT, a, b), b)); }

// (i - shift) mod size, for a shift that is nearer to 0 than the size is.
static Node *places_before(Dim dim, Node *size, Node *shift) {
  Node *is_backward = combine(OP_LT, shift, integer(0));
  shift = choose(is_backward, add(shift, size), shift);
  Node *place = subtract(places_along(dim), shift), *wrapped = add(place, size);
  return choose(combine(OP_LT, place, integer(0)), wrapped, place);
}

static Node *roll(Node *x, int dim, int64_t shift) {
  Graph *graph = current_graph();
  Dim whole = x->shape.dims[dim];
  if (is_dynamic(whole)) {
    Node *size = build_size(graph, whole),
         *given = build_constant(graph, TYPE_I64, &(Shape){0}, (Scalar){.integer = shift});
    Node *turn = cast(remainder_of(given, cast(size, TYPE_I64)), TYPE_I32), *source = places_before(whole, size, turn);
    return permuted(x, dim, source, places_before(whole, size, apply(OP_NEG, turn)));
  }
  int64_t moved = (shift % whole.size + whole.size) % whole.size;
  if (moved == 0)
    return x;
  Node *tail = build_slice(graph, x, dim, whole.size - moved, moved);
  return build_concat(graph, dim, 2, (Node *[]){tail, build_slice(graph, x, dim, 0, whole.size - moved)});
}

nn_tensor nn_roll_(nn_site_ site, nn_tensor input, nn_numbers_ shifts, nn_numbers_ dims) {
  begin_call(site);
  Node *x = node_of(input);
  int count = count_numbers(&shifts, "the list of shifts"), dim_count = count_numbers(&dims, "the list of dimensions");
  if (count != dim_count)
    REJECT("there must be a shift for each dimension, but there are %d for %d", count, dim_count);
  for (int i = 0; i < count; i++)
    x = roll(x, dimension_of(dims.values[i], x), shifts.values[i]);
  return end_call(x);
}

// [a b] twice is [a b a b], or interleaved [a a b b]: a broadcast along a new dimension, which then merges.
static Node *repeat(Node *x, int dim, Dim count, bool interleaved) {
  if (same_dim(count, fixed_dim(1)))
    return x;
  Shape merged = x->shape, apart = {.rank = merged.rank + 1};
  Dim size = merged.dims[dim];
  merged.dims[dim] = multiply_dims(size, count);
  check_element_count(&merged);
  if (apart.rank > MAX_RANK) {
    Node *place = places_along(merged.dims[dim]), *period = build_size(current_graph(), interleaved ? count : size);
    return take(x, dim, interleaved ? combine(OP_QUOTIENT, place, period) : remainder_of(place, period));
  }
  int added = dim + interleaved;
  for (int d = 0; d < apart.rank; d++)
    apart.dims[d] = d == added ? count : x->shape.dims[d - (d > added)];
  return reshape(build_spread(current_graph(), x, &apart, bit(added)), &merged);
}

nn_tensor nn_repeat_(nn_site_ site, nn_tensor input, const nn_operand_ *operands) {
  begin_call(site);
  Node *x = node_of(input);
  Shape counts = shape_of(operands, NULL), shape = counts;
  int added = counts.rank - x->shape.rank;
  if (added < 0)
    REJECT("expected a count for each dimension of %s, but got %d", text_of(x), counts.rank);
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = d < added ? fixed_dim(1) : x->shape.dims[d - added];
  x = reshape(x, &shape);
  for (int d = shape.rank - 1; d >= 0; d--)
    x = repeat(x, d, counts.dims[d], false);
  return end_call(x);
}

nn_tensor nn_repeat_interleave_(nn_site_ site, nn_tensor input, nn_operand_ repeats, int64_t dim) {
  begin_call(site);
  Node *x = node_of(input);
  if (repeats.kind == NN_IS_TENSOR_)
    REJECT("the repeats must be a number or an nn_dim, since a shape cannot depend on a tensor's values");
  return end_call(repeat(x, dimension_of(dim, x), dim_of(repeats), true));
}
