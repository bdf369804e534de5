// The calls that write to a part of a tensor, those that sort, and sparse updates.
#include "model.h"

#include <math.h>

static nn_tensor any_write(Model *m, nn_tensor x, int dim) {
  Shape shape = *shape_at(x);
  int64_t size = shape.dims[dim].size;
  shape.dims[dim] = any_dim(m->g);
  if (!fits(m->g, &shape))
    return x;
  nn_tensor source = tensor_like(m, &shape);
  bool by_slices = one_in(m->g, 2), adds = one_in(m->g, 2);
  nn_tensor index = new_indices(m, by_slices ? &(Shape){1, {shape.dims[dim]}} : &shape, size);
  if (by_slices)
    return adds ? nn_index_add(x, dim, index, source, .alpha = 0.5) : nn_index_copy(x, dim, index, source);
  return adds ? nn_scatter_add(x, dim, index, source) : nn_scatter(x, dim, index, source);
}

nn_tensor model_write_step(Model *m, nn_tensor x) {
  int dim = any_fixed_place(m->g, node_as_is(x));
  return dim == NONE ? x : any_write(m, x, dim);
}

// Rows are written to a variable, which is then read: whole, at some indices, or from a computed start.
nn_tensor cache_step(Model *m, nn_tensor x) {
  if (m->loop_depth || !rank_of(x))
    return x;
  Shape shape = *shape_at(x), rows = {1, {shape.dims[0]}};
  shape.dims[0] = fixed_dim(shape.dims[0].size + below(m->g, 5));
  if (has_dynamic_dim(&shape) || !fits(m->g, &shape))
    return x;
  const char *name = new_name(m);
  int64_t size = shape.dims[0].size;
  nn_type type = ONE_OF(m->g, nn_type, NN_F32, NN_F32, NN_F32, NN_F16, NN_BF16);
  nn_tensor old = nn_state(name, nn_cast(WITH_SHAPE(nn_randn, &shape, "start"), type));
  nn_tensor cache = nn_index_copy(old, 0, new_indices(m, &rows, size), x);
  if (one_in(m->g, 2))
    cache = any_write(m, cache, below(m->g, shape.rank));
  nn_assign(name, cache);
  nn_tensor read = ONE_OF(m->g, nn_tensor, old, cache, nn_read(name));
  if (one_in(m->g, 3))
    return nn_add(x, nn_mean(nn_cast(read, NN_F32), .dim = 0));
  if (one_in(m->g, 2))
    return nn_add(x, nn_index_select(read, 0, new_indices(m, &rows, size)));
  return nn_add(x, nn_narrow(read, 0, new_indices(m, &(Shape){0}, size - rows.dims[0].size + 1), nn_dim_of(x, 0)));
}

nn_tensor model_sort_step(Model *m, nn_tensor x) {
  if (!rank_of(x))
    return x;
  int dim = below(m->g, rank_of(x));
  bool descending = one_in(m->g, 2);
  if (one_in(m->g, 4))
    return nn_gather(x, dim, nn_argsort(tensor_like(m, shape_at(x)), .dim = dim, .descending = descending));
  if (one_in(m->g, 2))
    return nn_sort(x, .dim = dim, .descending = descending).values;
  Dim size = shape_at(x)->dims[dim];
  int64_t k = 1 + below(m->g, is_dynamic(size) ? min_of(size.size, 2) : size.size);
  return nn_topk(x, k, .dim = dim, .largest = descending).values;
}

// A table with an optimizer of its own, which is looked up once or twice.
void train_embedding(Model *m, nn_tensor x) {
  Generator *g = m->g;
  int64_t width = any_fixed_dim(g).size,
          count = min_of(any_fixed_dim(g).size + 1, 1 + divide_up(g->element_limit, width));
  nn_tensor loss = NN_NO_TENSOR_, target = nn_tanh(nn_detach(nn_mean(x)));
  for (int lookup = 0, lookups = 1 + below(g, 2); lookup < lookups; lookup++) {
    Shape ids = {1, {any_dim(g)}};
    Shape rows = with_dim(&ids, 1, fixed_dim(width));
    ids.rank = fits(g, &rows);
    nn_tensor indices = new_indices(m, &ids, count);
    nn_tensor found = nn_embedding("table", indices, count, width, .padding_idx = one_in(g, 3) ? 0 : NN_ABSENT_);
    nn_tensor term = nn_mse_loss(nn_sub(found, target), 0.5);
    loss = lookup ? nn_add(loss, term) : term;
  }
  double clip = one_in(g, 3) ? 0.05 : INFINITY;
  bool maximize = one_in(g, 8);
  if (one_in(g, 2))
    nn_sparse_adam("sparse", loss, .lr = 0.05, .params = "table.*", .clip_norm = clip, .maximize = maximize);
  else
    nn_sgd("sparse", loss, .lr = 0.5, .params = "table.*", .clip_norm = clip, .maximize = maximize);
}
