// Calls that give a diagonal, or sliding windows, along a new last dimension.
#include "dsl/compose.h"
#include "dsl/ops/indices.h"

// What is left of a dimension after so many elements.
static Dim rest_of(const Node *x, int dim, int64_t skipped) {
  Dim whole = x->shape.dims[dim];
  if (skipped >= whole.size)
    REJECT("this diagonal of %s is empty, which no tensor can be", text_of(x));
  if (skipped > 0 && follows_rows(whole))
    REJECT("dimension %d of %s follows the row count, so a diagonal cannot leave out a fixed part", dim, text_of(x));
  return checked_dim(add_dims(whole, fixed_dim(-skipped)), "the diagonal's size");
}

nn_tensor nn_diagonal_(nn_site_ site, nn_tensor input, nn_diagonal_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  int down = dimension_of(options.dim1, x), across = dimension_of(options.dim2, x);
  if (down == across)
    REJECT("dimension %d of %s is named twice", down, text_of(x));
  int64_t offset = min_of(max_of(options.offset, -MAX_ELEMENTS), MAX_ELEMENTS);
  int64_t top = max_of(-offset, 0), left = max_of(offset, 0);
  Dim height = rest_of(x, down, top), width = rest_of(x, across, left);
  if (!never_exceeds(height, width) && !never_exceeds(width, height))
    REJECT("the diagonal of %s would have the lesser of the sizes %s and %s, which is not the same one in every call",
           text_of(x), text_of_dim(height), text_of_dim(width));
  x = narrow(x, down, fixed_dim(top), never_exceeds(height, width) ? height : width);
  x = move_dimension(x, down, x->shape.rank - 1);
  across -= across > down;
  Shape shape = shape_without(&x->shape, bit(across));
  int8_t index_dim[MAX_RANK] = {0};
  for (int d = 0; d < x->shape.rank; d++)
    index_dim[d] = (int8_t)(d == across ? NONE : d - (d > across));
  Node *column = add(build_index_along(current_graph(), &shape, shape.rank - 1), integer(left));
  return end_call(build_gather(current_graph(), x, column, index_dim));
}

static Node *gather_windows(Node *x, int dim, int64_t size, int64_t step) {
  Dim whole = x->shape.dims[dim];
  if (follows_rows(whole))
    REJECT("dimension %d of %s follows the row count, so the windows must tile it", dim, text_of(x));
  Dim starts = checked_dim(add_dims(whole, fixed_dim(1 - size)), "the number of places for a window");
  Shape taps = {2, {floor_divide_dim(add_dims(starts, fixed_dim(step - 1)), step), fixed_dim(size)}};
  check_element_count(&taps);
  Node *start = multiply(build_index_along(current_graph(), &taps, 0), integer(step));
  Node *place = add(start, build_index_along(current_graph(), &taps, 1));
  x = take(x, dim, reshape(place, &(Shape){1, {scale_dim(taps.dims[0], size)}}));
  return unflatten(x, dim, taps.dims[0], taps.dims[1]);
}

nn_tensor nn_unfold_(nn_site_ site, nn_tensor input, int64_t along, int64_t size, int64_t step) {
  begin_call(site);
  Node *x = node_of(input);
  int dim = dimension_of(along, x);
  Dim whole = x->shape.dims[dim];
  if (checked_size(size, "the window's size") > whole.size)
    REJECT("cannot take %" PRId64 " elements in dimension %d of %s", size, dim, text_of(x));
  step = checked_size(min_of(step, whole.size), "the step");
  Dim tiles = missing_factor(whole, fixed_dim(size));
  x = size == step && tiles.size ? unflatten(x, dim, tiles, fixed_dim(size)) : gather_windows(x, dim, size, step);
  return end_call(move_dimension(x, dim + 1, x->shape.rank - 1));
}
