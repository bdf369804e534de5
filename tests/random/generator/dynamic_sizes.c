// Sizes that each call gives beside the rows, and the steps of a graph and of a model that only they allow.
#include "dynamic_sizes.h"

#include "graph/build.h"

// Sizes

int count_dynamic_sizes(Generator *g) { return one_in(g, 3) ? ONE_OF(g, int, 1, 1, 1, 2, 2, MAX_DYNAMIC) : 0; }

int64_t any_size_limit(Generator *g) {
  return one_in(g, 16) ? 1 : g->scale == LARGE_IMAGES ? 2 + below(g, 33) : g->palette[below(g, PALETTE_SIZES)];
}

Dim any_dynamic_dim(Generator *g) {
  const SizeTable *sizes = g->graph->sizes;
  Dim dim = dim_of_formula(sizes->dynamic.items[below(g, sizes->dynamic.count)]);
  if (!one_in(g, 6))
    return dim;
  Dim other = one_in(g, 2) ? scale_dim(dim, 2 + below(g, 3)) : add_dims(dim, fixed_dim(below(g, 4) - 1));
  return keep_positive(other) ? other : dim;
}

Shape any_merging(Generator *g, Shape shape) {
  if (shape.rank < 2)
    return shape;
  int d = below(g, shape.rank - 1);
  shape.dims[d] = multiply_dims(shape.dims[d], shape.dims[d + 1]);
  return shape_without(&shape, bit(d + 1));
}

Shape any_splitting(Generator *g, Shape shape) {
  int d = shape.rank ? below(g, shape.rank) : NONE;
  if (d == NONE || shape.rank == RANK_LIMIT || !is_dynamic(shape.dims[d]))
    return shape;
  const SizeFormula *formula = shape.dims[d].formula;
  Dim inner = formula->op != SIZE_PRODUCT ? dim_of_formula(formula) : one_in(g, 2) ? formula->left : formula->right;
  shape.dims[d] = missing_factor(shape.dims[d], inner);
  return with_dim(&shape, d + 1, inner);
}

// A part of a dimension that fits in every call, of which one or both vary. False if none came up.
static bool choose_part(Generator *g, Dim whole, int64_t *start, Dim *size) {
  if (!has_dynamic_sizes(g) || follows_rows(whole))
    return false;
  *start = below(g, 3);
  *size = !is_dynamic(whole) ? any_dynamic_dim(g)
          : one_in(g, 3)     ? fixed_dim(1)
                             : add_dims(whole, fixed_dim(-*start - below(g, 2)));
  return keep_positive(*size) && never_exceeds(add_dims(*size, fixed_dim(*start)), whole);
}

// Graphs

Node *dynamic_slice_step(Generator *g, Node *x) {
  int dim = x->shape.rank ? below(g, x->shape.rank) : NONE;
  int64_t start;
  Dim size;
  if (dim == NONE || !choose_part(g, x->shape.dims[dim], &start, &size))
    return NULL;
  return build_narrow(g->graph, x, dim, start, size);
}

// Other steps run along the merged dimension, and it is split again if it is still there.
Node *merged_dims_step(Generator *g, Node *x) {
  if (!has_dynamic_dim(&x->shape))
    return NULL;
  Shape fine = x->shape, coarse = any_merging(g, fine);
  x = build_reshape(g->graph, x, &coarse);
  for (int steps = below(g, 3); steps > 0; steps--) {
    Node *next = any_step(g)(g, x);
    x = next ? tamed(g, next) : x;
  }
  if (!same_shape(&x->shape, &coarse) || one_in(g, 3))
    fine = any_splitting(g, x->shape);
  return build_reshape(g->graph, x, &fine);
}

// Models

void declare_dynamic_sizes(Generator *g) {
  for (int count = count_dynamic_sizes(g), i = 0; i < count; i++)
    nn_dynamic(nn_name("size%d", i), any_size_limit(g));
}

static nn_tensor part_of_any_dim(Model *m, nn_tensor x) {
  int dim = below(m->g, rank_of(x));
  int64_t start;
  Dim size;
  if (choose_part(m->g, shape_at(x)->dims[dim], &start, &size))
    return nn_narrow(x, dim, start, public_dim(size));
  return nn_narrow(x, dim, -1, 1);
}

// As a class token goes before a sequence, or new keys after a cache's.
static nn_tensor joined_to_any_size(Model *m, nn_tensor x) {
  int dim = below(m->g, rank_of(x));
  Shape piece = *shape_at(x), joined = piece;
  piece.dims[dim] = one_in(m->g, 2) ? any_dynamic_dim(m->g) : fixed_dim(1);
  joined.dims[dim] = add_dims(joined.dims[dim], piece.dims[dim]);
  if (follows_rows(joined.dims[dim]) || !fits(m->g, &joined))
    return x;
  nn_tensor both = nn_cat(dim, tensor_like(m, &piece), x);
  nn_dim size = nn_dim_add(nn_dim_of(x, dim), public_dim(piece.dims[dim]));
  return nn_mul(both, nn_div(nn_dim_mul(size, 2), nn_dim_add(size, joined.dims[dim].size)));
}

nn_tensor dynamic_size_step(Model *m, nn_tensor x) {
  if (!has_dynamic_sizes(m->g) || !rank_of(x))
    return x;
  if (one_in(m->g, 2))
    return one_in(m->g, 2) ? part_of_any_dim(m, x) : joined_to_any_size(m, x);
  Shape shape = one_in(m->g, 3) ? any_splitting(m->g, *shape_at(x)) : any_merging(m->g, *shape_at(x));
  return WITH_SHAPE(nn_reshape, &shape, x);
}
