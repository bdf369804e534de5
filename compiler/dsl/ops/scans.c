// Scans. Floats have a primitive, the linear recurrence. Integers must be exact, so they take Hillis and Steele's scan,
// in which each element joins the one 1, 2, 4, ... places before it:
//
//   a  b  c  d    ->    a  a+b  b+c  c+d    ->    a  a+b  a+b+c  a+b+c+d
#include "dsl/compose.h"

nn_tensor nn_linear_scan_(nn_site_ site, const nn_operand_ *operands, nn_scan_options_ options) {
  Node *x[2];
  begin_with_floats(site, operands, 2, x);
  if (x[0]->shape.rank == 0)
    REJECT("there is no dimension to scan: both operands are scalars");
  return end_call_as_is(build_scan(current_graph(), x[0], x[1], options.reverse));
}

static Node *scan_by_doubling(Op op, Node *x, int dim) {
  Node *place = places_along(x->shape.dims[dim]);
  for (int64_t distance = 1; distance < x->shape.dims[dim].size; distance *= 2) {
    Node *joined = combine(op, x, take(x, dim, subtract(place, integer(distance))));
    x = choose(spread_along(combine(OP_LE, integer(distance), place), x, dim), joined, x);
  }
  return x;
}

static Node *running_sum(Node *x, int dim) {
  if (is_float(x->type)) {
    Node *terms = move_dimension(x, dim, 0), *ones = build_number_like(current_graph(), terms, 1);
    return move_dimension(build_scan(current_graph(), ones, terms, false), 0, dim);
  }
  if (type_bytes(x->type) == 1 && highest_integer(x->type) * x->shape.dims[dim].size <= 1 << 24) // f32 holds each sum
    return cast(running_sum(to_float(x), dim), TYPE_I64);
  return scan_by_doubling(OP_ADD, cast(x, TYPE_I64), dim);
}

static Node *widened(Node *x) { return is_float(x->type) ? x : cast(x, TYPE_I64); }

nn_tensor nn_cumsum_(nn_site_ site, nn_tensor input, int64_t dim) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = dimensions_of(dim, NULL, x);
  return end_call_as_is(dims ? running_sum(x, last_bit(dims)) : widened(x));
}

// The recurrence whose only term is the first factor. Its gradient divides by nothing, so factors may be 0.
static Node *running_product(Node *x, int dim) {
  if (!is_float(x->type))
    return scan_by_doubling(OP_MUL, cast(x, TYPE_I64), dim);
  Node *factors = move_dimension(x, dim, 0),
       *is_first = is_zero(build_index_along(current_graph(), &factors->shape, 0));
  Node *terms = choose(is_first, factors, real(0));
  return move_dimension(build_scan(current_graph(), choose(is_first, real(1), factors), terms, false), 0, dim);
}

nn_tensor nn_cumprod_(nn_site_ site, nn_tensor input, int64_t dim) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dims = dimensions_of(dim, NULL, x);
  return end_call_as_is(dims ? running_product(x, last_bit(dims)) : widened(x));
}

nn_tensor nn_prod_(nn_site_ site, nn_tensor input, nn_reduce_options_ options) {
  begin_call(site);
  Node *x = node_of(input), *product = widened(x);
  Bits dims = dimensions_of(options.dim, &options.dims, x);
  FOR_EACH_BIT (d, dims) {
    Node *last = subtract(build_size(current_graph(), x->shape.dims[d]), integer(1));
    product = take(running_product(product, d), d, reshape(last, &(Shape){1, {fixed_dim(1)}}));
  }
  Shape rest = shape_without(&x->shape, dims);
  return end_reduction(reshape(product, &rest), x, dims, options.keepdim);
}
