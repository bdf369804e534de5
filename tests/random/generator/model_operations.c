// The calls of the language that own no parameters. Operands stay inside the domain of each function.
#include "dynamic_sizes.h"
#include "model.h"

#include <math.h>

// Elementwise

nn_tensor activation_step(Model *m, nn_tensor x) {
  switch (below(m->g, 10)) {
  case 0: return nn_tanh(x);
  case 1: return nn_sigmoid(x);
  case 2: return nn_leaky_relu(x, 0.2);
  case 3: return nn_silu(x);
  case 4: return nn_softplus(x, .beta = 2, .threshold = 3);
  case 5: return nn_gelu(x);
  case 6: return nn_gelu(x, .approximate = "tanh");
  default: return nn_relu(x);
  }
}

static nn_tensor away_from_zero(nn_tensor x) { return nn_add(nn_square(x), 0.5); }

static nn_tensor function_step(Model *m, nn_tensor x) {
  switch (below(m->g, 10)) {
  case 0: return nn_neg(nn_abs(x));
  case 1: return nn_sqrt(away_from_zero(x));
  case 2: return nn_rsqrt(away_from_zero(x));
  case 3: return nn_log(away_from_zero(x));
  case 4: return nn_log1p(nn_abs(x));
  case 5: return nn_exp(nn_clamp(x, -INFINITY, 1));
  case 6: return nn_cos(x);
  case 7: return nn_pow(nn_clamp(x, -1, 1), 2 + below(m->g, 3));
  case 8: return nn_mul(x, nn_detach(nn_sin(x)));
  default: return nn_cast(nn_cast(x, ONE_OF(m->g, nn_type, NN_F16, NN_BF16)), NN_F32);
  }
}

static nn_tensor binary_step(Model *m, nn_tensor x) {
  nn_tensor other = partner_of(m, x);
  switch (below(m->g, 9)) {
  case 0: return nn_sub(other, x);
  case 1: return nn_div(x, away_from_zero(other));
  case 2: return nn_pow(away_from_zero(nn_tanh(x)), nn_tanh(other));
  case 3: return nn_minimum(x, other);
  case 4: return nn_maximum(other, x);
  case 5: return nn_mul(x, other);
  default: return nn_add(x, other);
  }
}

static nn_tensor any_condition(Model *m, nn_tensor x) {
  nn_tensor other = partner_of(m, x);
  switch (below(m->g, 7)) {
  case 0: return nn_lt(x, other);
  case 1: return nn_le(x, other);
  case 2: return nn_gt(x, other);
  case 3: return nn_ge(x, other);
  case 4: return nn_eq(nn_cast(x, NN_I32), nn_cast(other, NN_I64));
  case 5: return nn_ne(nn_relu(other), 0);
  default: return nn_isfinite(nn_div(1, nn_relu(nn_detach(other))));
  }
}

static nn_tensor choice_step(Model *m, nn_tensor x) {
  nn_tensor condition = any_condition(m, x);
  return one_in(m->g, 2) ? nn_where(condition, x, 0.5) : nn_where(condition, partner_of(m, x), x);
}

static void clip_backward(nn_backward backward) {
  backward.grad_inputs[0] = nn_clamp(nn_mul(backward.grad_output, nn_cos(backward.inputs[0])), -0.01, 0.01);
}

static nn_tensor custom_gradient_step(Model *m, nn_tensor x) {
  (void)m;
  return nn_custom_gradient(nn_sin(x), clip_backward, NULL, x);
}

static nn_tensor position_step(Model *m, nn_tensor x) {
  (void)m;
  return rank_of(x) ? nn_add(x, nn_div(nn_arange(nn_dim_of(x, -1)), nn_dim_of(x, -1))) : x;
}

// Reductions

static nn_numbers_ numbers_of(Bits dims) {
  nn_numbers_ numbers = {.listed = true};
  int count = 0;
  FOR_EACH_BIT (d, dims)
    numbers.values[count++] = d;
  numbers.values[count] = NN_ABSENT_;
  return numbers;
}

static nn_tensor any_reduction(Model *m, nn_tensor x, bool keep) {
  Bits reduced = any_dims(m->g, node_as_is(x));
  nn_numbers_ dims = numbers_of(reduced);
  Shape rest = shape_without(shape_at(x), reduced);
  double terms = (double)element_count(shape_at(x)) / (double)element_count(&rest);
  switch (below(m->g, 7)) {
  case 0: return nn_div(nn_sum(x, .dims = dims, .keepdim = keep), sqrt(terms));
  case 1: return nn_amax(x, .dims = dims, .keepdim = keep);
  case 2: return nn_amin(x, .dims = dims, .keepdim = keep);
  case 3: return nn_var(x, .dims = dims, .keepdim = keep, .correction = 0.5);
  case 4: return nn_std(nn_add(x, new_input(m, NN_F32, shape_at(x))), .dims = dims, .keepdim = keep, .correction = 0);
  default: return nn_mean(x, .dims = dims, .keepdim = keep);
  }
}

static nn_tensor reduction_step(Model *m, nn_tensor x) {
  if (!rank_of(x))
    return x;
  return one_in(m->g, 2) ? any_reduction(m, x, one_in(m->g, 3)) : nn_sub(x, any_reduction(m, x, true));
}

static nn_tensor softmax_step(Model *m, nn_tensor x) {
  if (!rank_of(x))
    return x;
  int dim = one_in(m->g, 2) ? -1 : below(m->g, rank_of(x));
  return one_in(m->g, 2) ? nn_softmax(x, dim) : nn_log_softmax(x, dim);
}

static nn_tensor scan_step(Model *m, nn_tensor x) {
  if (!rank_of(x))
    return x;
  nn_tensor decay = nn_mul(nn_tanh(partner_of(m, x)), 0.8);
  return nn_linear_scan(decay, x, .reverse = one_in(m->g, 2));
}

// Shapes

static nn_tensor reshape_step(Model *m, nn_tensor x) {
  Shape shape = any_regrouping(m->g, *shape_at(x));
  if (rank_of(x) > 2 && one_in(m->g, 2)) {
    Shape example = shape_without(shape_at(x), bit(0));
    return has_dynamic_dim(&example) ? x : nn_flatten(x, .start_dim = 1);
  }
  return one_in(m->g, 4) ? nn_squeeze(x) : WITH_SHAPE(nn_reshape, &shape, x);
}

static nn_tensor transpose_step(Model *m, nn_tensor x) {
  int rank = rank_of(x);
  if (rank == 4 && one_in(m->g, 2))
    return nn_permute(x, 0, 2, 3, 1);
  return rank > 1 ? nn_transpose(x, below(m->g, rank - 1), -1) : x;
}

static nn_tensor expand_step(Model *m, nn_tensor x) {
  int place = below(m->g, rank_of(x) + 1);
  Shape shape = with_dim(shape_at(x), place, any_dim(m->g));
  return fits(m->g, &shape) ? WITH_SHAPE(nn_expand, &shape, nn_unsqueeze(x, place)) : x;
}

// Along the batch too.
static nn_tensor join_step(Model *m, nn_tensor x) {
  if (!rank_of(x) || 2 * element_count(shape_at(x)) > m->g->element_limit)
    return x;
  int dim = below(m->g, rank_of(x));
  nn_tensor both = nn_cat(dim, tensor_like(m, shape_at(x)), x);
  return one_in(m->g, 3) ? nn_narrow(nn_tanh(both), dim, nn_dim_of(x, dim), nn_dim_of(x, dim)) : both;
}

static nn_tensor narrow_step(Model *m, nn_tensor x) {
  int dim = any_fixed_place(m->g, node_as_is(x));
  if (dim == NONE)
    return x;
  int start = below(m->g, nn_size(x, dim));
  return nn_narrow(x, dim, start, 1 + below(m->g, nn_size(x, dim) - start));
}

static nn_tensor index_step(Model *m, nn_tensor x) {
  int dim = any_fixed_place(m->g, node_as_is(x));
  if (dim == NONE)
    return x;
  if (one_in(m->g, 3))
    return nn_gather(x, dim, nn_argmax(tensor_like(m, shape_at(x)), .dim = dim, .keepdim = true));
  Shape shape = *shape_at(x);
  shape.dims[dim] = any_fixed_dim(m->g);
  if (!fits(m->g, &shape))
    return x;
  if (one_in(m->g, 2))
    return nn_gather(x, dim, new_indices(m, &shape, nn_size(x, dim)));
  return nn_index_select(x, dim, new_indices(m, &(Shape){1, {shape.dims[dim]}}, nn_size(x, dim)));
}

static nn_tensor matmul_step(Model *m, nn_tensor x) {
  int rank = rank_of(x);
  if (!rank)
    return x;
  Shape result = *shape_at(x), other = rank > 1 ? result : (Shape){.rank = 2};
  other.dims[other.rank - 2] = last_dim_of(x);
  other.dims[other.rank - 1] = result.dims[rank - 1] = any_dim(m->g);
  other = shape_without(&other, bits_below(below(m->g, other.rank - 1)));
  if (!fits(m->g, &result) || !fits(m->g, &other))
    return x;
  return nn_div(nn_matmul(x, tensor_like(m, &other)), sqrt((double)last_dim_of(x).size));
}

// State

// A running mean, which is read both before and after it is assigned.
static nn_tensor state_step(Model *m, nn_tensor x) {
  Shape shape = shape_without(shape_at(x), bit(0));
  if (!rank_of(x) || has_dynamic_dim(&shape) || m->loop_depth)
    return x;
  const char *name = new_name(m);
  nn_tensor old = nn_state(name, WITH_SHAPE(nn_zeros, &shape));
  if (m->training)
    nn_assign(name, nn_add(nn_mul(old, 0.5), nn_mean(x, .dim = 0)));
  return nn_sub(x, one_in(m->g, 2) ? old : nn_mul(nn_read(name), 0.5));
}

ModelStep *any_operation(Generator *g) {
  static const struct {
    ModelStep *step;
    Odds odds;
  } steps[] = {
      {activation_step, {6, 6}},
      {function_step, {10, 2}},
      {binary_step, {14, 8}},
      {choice_step, {7, 1}},
      {position_step, {2, 1}},
      {reduction_step, {8, 6}},
      {softmax_step, {4, 4}},
      {scan_step, {2, 1}},
      {reshape_step, {7, 4}},
      {transpose_step, {5, 3}},
      {expand_step, {2, 1}},
      {join_step, {3, 2}},
      {narrow_step, {2, 1}},
      {index_step, {5, 1}},
      {matmul_step, {5, 10}},
      {state_step, {2, 1}},
      {custom_gradient_step, {2, 0}},
      {rounding_step, {8, 1}},
      {einsum_step, {5, 3}},
      {stack_step, {3, 1}},
      {pad_step, {4, 2}},
      {dynamic_size_step, {16, 12}},
      {model_write_step, {6, 1}},
      {cache_step, {6, 1}},
      {model_sort_step, {4, 1}},
      {composite_step, {10, 2}},
  };
  for (;;) {
    int i = below(g, COUNT_OF(steps));
    if (comes_up(g, steps[i].odds))
      return steps[i].step;
  }
}
