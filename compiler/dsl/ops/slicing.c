// Python's x[start:end:step]. Along a dynamic size, a bound that would be clamped in some calls and not in others gives
// no formula for the result's size. It is then taken as it is, and a call in which it does not fit reports a fault.
#include "dsl/compose.h"
#include "dsl/ops/indices.h"

// base + offset. They stay apart, since no formula can be 0 in the largest call.
typedef struct {
  Dim base; // dynamic, or 0
  int64_t offset;
} Bound;

static Bound bound_at(Dim place, int64_t offset) {
  return is_dynamic(place) ? (Bound){place, offset} : (Bound){fixed_dim(0), place.size + offset};
}

static Bound bound_of(nn_operand_ given, Dim whole, const char *what) {
  Dim place = given.kind == NN_IS_DIM_ ? dim_of(given) : fixed_dim(integer_of(given, what));
  if (place.size < 0)
    return place.size <= -greatest_size(whole) ? bound_at(fixed_dim(0), 0) : bound_at(whole, place.size);
  return bound_at(
      (is_dynamic(place) ? never_exceeds(whole, place) : place.size >= greatest_size(whole)) ? whole : place, 0);
}

static bool has_negative_term(Dim dim) {
  if (!is_dynamic(dim))
    return false;
  return dim.size < 0 || (dim.formula->op == SIZE_SUM &&
                          (has_negative_term(dim.formula->left) || has_negative_term(dim.formula->right)));
}

static Dim distance_between(Bound start, Bound end, const Node *x, int dim) {
  Dim distance = add_dims(end.base, scale_dim(start.base, -1));
  if (has_negative_term(distance) || !same_dim(add_dims(distance, start.base), end.base))
    REJECT("this slice of dimension %d of %s would shrink as a size grows, which no size can", dim, text_of(x));
  if (follows_rows(distance) && end.offset != start.offset)
    REJECT("this slice of dimension %d of %s follows the row count, so it cannot leave out a fixed part", dim,
           text_of(x));
  if (distance.size + end.offset - start.offset < 1)
    REJECT("this slice of dimension %d of %s is empty, which no tensor can be", dim, text_of(x));
  return checked_dim(add_dims(distance, fixed_dim(end.offset - start.offset)), "the slice's size");
}

// Every second of [a b c d e f] from b on is a column of [[a b] [c d] [e f]].
static Node *column_of(Node *x, int dim, int64_t start, int64_t count, int64_t step) {
  Shape shape = x->shape;
  int64_t first = min_of(start, shape.dims[dim].size - count * step);
  shape.dims[dim] = fixed_dim(count);
  Node *rows =
      unflatten(build_slice(current_graph(), x, dim, first, count * step), dim, fixed_dim(count), fixed_dim(step));
  return reshape(build_slice(current_graph(), rows, dim + 1, start - first, 1), &shape);
}

static Node *slice(Node *x, int dim, Bound start, Bound end, int64_t step) {
  Dim whole = x->shape.dims[dim], distance = distance_between(start, end, x, dim);
  if (distance.size > whole.size)
    REJECT("cannot take %s elements in dimension %d of %s", text_of_dim(distance), dim, text_of(x));
  if (follows_rows(distance) && fixed_factor(distance) % step != 0)
    REJECT("dimension %d of %s follows the row count, so the step must divide the slice's size", dim, text_of(x));
  step = min_of(step, distance.size);
  Dim count = step == 1 ? distance : floor_divide_dim(add_dims(distance, fixed_dim(step - 1)), step);
  if (step == 1 && (!is_dynamic(start.base) || start.offset == 0))
    return narrow(x, dim, add_dims(start.base, fixed_dim(start.offset)), count);
  if (!is_dynamic(whole) && !is_dynamic(start.base) && !is_dynamic(count) && count.size * step <= whole.size &&
      x->shape.rank < MAX_RANK)
    return column_of(x, dim, start.offset, count.size, step);
  Node *first = add(build_size(current_graph(), start.base), integer(start.offset));
  Node *index = add(multiply(places_along(count), integer(step)), first);
  bool fits = least_size(start.base) + start.offset >= 0 &&
              never_exceeds(add_dims(end.base, fixed_dim(max_of(end.offset, 0))), whole);
  return take(x, dim, fits ? index : guard_index(index, whole, NULL));
}

nn_tensor nn_slice_(nn_site_ site, nn_tensor input, int64_t along, const nn_operand_ *bounds,
                    nn_slice_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  int dim = dimension_of(along, x);
  if (options.step < 1)
    REJECT(".step must be at least 1, but is %" PRId64 "; to reverse, use nn_flip", options.step);
  Bound start = bound_of(bounds[0], x->shape.dims[dim], "the start");
  return end_call(slice(x, dim, start, bound_of(bounds[1], x->shape.dims[dim], "the end"), options.step));
}
