// Moves between [channels * r * r, height, width] and [channels, height * r, width * r], as a view of five dimensions.
#include "dsl/compose.h"

enum { IMAGE_RANK = 3, PARTS = 5 };

// Gives the dimension of the channels.
static int begin_shuffle(nn_site_ site, nn_tensor input, int64_t factor) {
  begin_call(site);
  const Node *x = node_of(input);
  if (x->shape.rank < IMAGE_RANK || x->shape.rank > MAX_RANK - PARTS + IMAGE_RANK)
    REJECT("expected channels, a height and a width, after at most %d other dimensions, but got %s", MAX_RANK - PARTS,
           text_of(x));
  checked_size(factor, "the factor");
  return x->shape.rank - IMAGE_RANK;
}

static Dim share_of(const Node *x, int dim, int64_t divisor) {
  Dim share = missing_factor(x->shape.dims[dim], fixed_dim(divisor));
  if (share.size == 0)
    REJECT("dimension %d of %s must be a multiple of %" PRId64, dim, text_of(x), divisor);
  return share;
}

nn_tensor nn_pixel_shuffle_(nn_site_ site, nn_tensor input, int64_t factor) {
  int first = begin_shuffle(site, input, factor);
  Node *x = node_of(input);
  Shape shape = x->shape;
  shape.dims[first] = share_of(x, first, factor * factor);
  for (int d = first + 1; d < shape.rank; d++)
    shape.dims[d] = scale_dim(shape.dims[d], factor);
  x = unflatten(x, first, shape.dims[first], fixed_dim(factor * factor));
  x = unflatten(x, first + 1, fixed_dim(factor), fixed_dim(factor));
  return end_call(reshape(move_dimension(move_dimension(x, first + 2, first + 4), first + 1, first + 2), &shape));
}

nn_tensor nn_pixel_unshuffle_(nn_site_ site, nn_tensor input, int64_t factor) {
  int first = begin_shuffle(site, input, factor);
  Node *x = node_of(input);
  Shape shape = x->shape;
  for (int d = first + 1; d < shape.rank; d++)
    shape.dims[d] = share_of(x, d, factor);
  shape.dims[first] = scale_dim(shape.dims[first], factor * factor);
  for (int d = first + 2; d > first; d--)
    x = unflatten(x, d, shape.dims[d], fixed_dim(factor));
  return end_call(reshape(move_dimension(move_dimension(x, first + 2, first + 1), first + 4, first + 2), &shape));
}
