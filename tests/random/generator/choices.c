// The choices that both generators make: steps, sizes and shapes.
#include "dynamic_sizes.h"
#include "generator.h"

#include <math.h>

int below(Generator *g, int64_t limit) { return (int)sample_below(&g->sampler, limit); }
bool one_in(Generator *g, int odds) { return below(g, odds) == 0; }

void shuffle_dims(Generator *g, int8_t *order, int rank) {
  for (int d = 0; d < rank; d++) {
    int other = below(g, d + 1);
    order[d] = (int8_t)d;
    order[d] = order[other];
    order[other] = (int8_t)d;
  }
}

int64_t any_divisor(Generator *g, int64_t whole) {
  int64_t divisor = one_in(g, 3) ? whole : 1 + below(g, whole);
  while (whole % divisor)
    divisor--;
  return divisor;
}

bool comes_up(Generator *g, Odds odds) { return below(g, 16) < (is_large(g) ? odds.large : odds.small); }

// Sizes

// A round size, one next to it, or any.
static int64_t any_size(Generator *g, int64_t least, int64_t most) {
  int64_t size = least + below(g, most - least + 1), round = round_up(size, size > 100 ? 64 : 16);
  return ONE_OF(g, int64_t, size, size, round, round, round - 1, round + 1);
}

void choose_sizes(Generator *g, int64_t large_element_limit) {
  g->scale = one_in(g, 8) ? ONE_OF(g, Scale, LARGE_MATRICES, LARGE_MATRICES, LARGE_IMAGES, LARGE_IMAGES, LONG_VECTORS)
                          : SMALL_TENSORS;
  g->element_limit = is_large(g) ? large_element_limit : 6000;
  int64_t *sizes = g->palette, side = (int64_t)sqrt((double)g->element_limit);
  sizes[0] = 2 + below(g, 3);
  sizes[1] = 2 + below(g, 8);
  sizes[2] = ONE_OF(g, int, 6, 8, 12, 15, 16, 17, 24);
  sizes[3] = ONE_OF(g, int, 7, 10, 31, 32, 33, 48, 65, 100);
  switch (g->scale) {
  case SMALL_TENSORS: break;
  case LARGE_MATRICES:
    sizes[1] = any_size(g, side / 12, side / 3);
    sizes[2] = any_size(g, side / 4, side);
    sizes[3] = any_size(g, side / 2, 3 * side);
    break;
  case LARGE_IMAGES: sizes[1] = any_size(g, 16, side / 4); break;
  case LONG_VECTORS: sizes[3] = any_size(g, g->element_limit / 100, g->element_limit / 6); break;
  }
}

int64_t any_row_limit(Generator *g) {
  if (g->scale == LARGE_MATRICES)
    return g->palette[1 + below(g, 2)] + below(g, 2);
  return is_large(g) ? ONE_OF(g, int, 1, 2, 3, 5, 8, 17) : ONE_OF(g, int, 1, 2, 5, 5, 8, 13, 16, 19, 32, 45);
}

Dim any_fixed_dim(Generator *g) { return fixed_dim(one_in(g, 8) ? 1 : g->palette[below(g, PALETTE_SIZES)]); }

static Dim batch_dim(Generator *g) { return SHAPE(g->graph, ROWS * (one_in(g, 8) ? 2 + below(g, 3) : 1))->dims[0]; }

Dim any_dim(Generator *g) {
  if (has_dynamic_sizes(g) && one_in(g, 3))
    return any_dynamic_dim(g);
  return g->graph->max_rows && one_in(g, 6) ? batch_dim(g) : any_fixed_dim(g);
}

Shape any_shape(Generator *g) {
  Shape shape;
  do {
    shape = (Shape){.rank = ONE_OF(g, int, 0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4)};
    for (int d = 0; d < shape.rank; d++)
      shape.dims[d] = any_dim(g);
    if (g->graph->max_rows && shape.rank && !has_rows(&shape) && !one_in(g, 4)) {
      int place = one_in(g, 3) ? below(g, shape.rank) : 0;
      shape.dims[place] = batch_dim(g);
    }
  } while (element_count(&shape) > g->element_limit);
  return shape;
}

static Shape any_example(Generator *g) {
  int rank = g->scale == SMALL_TENSORS ? 1 + below(g, 3) : g->scale == LARGE_IMAGES ? 3 : ONE_OF(g, int, 1, 1, 2);
  Shape shape = {.rank = rank};
  for (int d = 0; d < rank; d++)
    shape.dims[d] = rank == 3 && d > 0 ? fixed_dim(2 + below(g, is_large(g) ? 33 : 9)) : any_fixed_dim(g);
  for (int d = rank == 3; d < rank && has_dynamic_sizes(g); d++)
    shape.dims[d] = one_in(g, 2) ? any_dynamic_dim(g) : shape.dims[d];
  return shape;
}

Shape any_batch_of_examples(Generator *g) {
  enum { FIRST_TRIES = 20 }; // in which a large program insists on a large shape
  for (int tries = 0;; tries++) {
    Shape example = any_example(g);
    Shape shape = with_dim(&example, 0, g->graph->max_rows ? SHAPE(g->graph, ROWS)->dims[0] : any_fixed_dim(g));
    if (fits(g, &shape) && (!is_large(g) || tries > FIRST_TRIES || element_count(&shape) > g->element_limit / 20))
      return shape;
  }
}

// Shapes from shapes

int any_fixed_place(Generator *g, const Node *x) {
  int dim = x->shape.rank ? below(g, x->shape.rank) : NONE;
  return dim == NONE || is_dynamic(x->shape.dims[dim]) ? NONE : dim;
}

bool fits(const Generator *g, const Shape *shape) {
  return shape->rank <= RANK_LIMIT && element_count(shape) <= g->element_limit;
}

Shape with_dim(const Shape *shape, int place, Dim dim) {
  Shape longer = {.rank = shape->rank + 1};
  for (int d = 0; d < longer.rank; d++)
    longer.dims[d] = d == place ? dim : shape->dims[d - (d > place)];
  return longer;
}

Bits any_dims(Generator *g, const Node *x) {
  return one_in(g, 2) ? bit(below(g, x->shape.rank)) : 1 + (Bits)below(g, bits_below(x->shape.rank));
}

static Shape merged(Generator *g, Shape shape) {
  if (shape.rank < 2)
    return shape;
  int d = below(g, shape.rank - 1);
  Dim inner = shape.dims[d + 1];
  if (is_dynamic(inner))
    return shape;
  shape.dims[d].size *= inner.size;
  return shape_without(&shape, bit(d + 1));
}

static Shape split(Generator *g, Shape shape) {
  if (shape.rank == 0 || shape.rank == RANK_LIMIT)
    return shape;
  int d = below(g, shape.rank);
  int64_t whole = fixed_factor(shape.dims[d]), inner = 1 + below(g, whole);
  while (whole % inner)
    inner--;
  shape.dims[d].size /= inner;
  return with_dim(&shape, d + 1, fixed_dim(inner));
}

Shape any_regrouping(Generator *g, Shape shape) {
  for (int merges = below(g, 3); merges > 0; merges--)
    shape = merged(g, shape);
  for (int splits = below(g, 3); splits > 0; splits--)
    shape = split(g, shape);
  return shape;
}
