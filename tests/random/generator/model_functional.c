// The layers that take their weights as tensors, group norm, and what Llama adds to attention.
#include "model.h"

#include <math.h>

nn_tensor any_weight(Model *m, const Shape *shape) {
  nn_tensor weight = tensor_like(m, shape);
  return one_in(m->g, 3) ? nn_tanh(weight) : weight;
}

nn_tensor optional_weight(Model *m, Dim size) {
  return one_in(m->g, 3) ? NN_NO_TENSOR_ : any_weight(m, &(Shape){1, {size}});
}

nn_tensor functional_linear_step(Model *m, nn_tensor x) {
  if (!rank_of(x))
    return x;
  Shape result = *shape_at(x), matrix = {2, {any_dim(m->g), last_dim_of(x)}};
  result.dims[result.rank - 1] = matrix.dims[0];
  if (!fits(m->g, &result) || !fits(m->g, &matrix))
    return x;
  nn_tensor weight = any_weight(m, &matrix);
  if (!is_dynamic(matrix.dims[0]) && one_in(m->g, 3)) { // tied to an embedding
    Shape tokens = shape_without(&result, bit(result.rank - 1));
    x = nn_add(x, nn_functional_embedding(new_indices(m, &tokens, matrix.dims[0].size), weight));
  }
  nn_tensor bias = optional_weight(m, matrix.dims[0]);
  return nn_div(nn_functional_linear(x, weight, bias), sqrt((double)matrix.dims[1].size));
}

static nn_tensor functional_batch_norm(Model *m, nn_tensor x, nn_tensor weight, nn_tensor bias) {
  if (element_count(shape_at(x)) == nn_size(x, 1))
    return x;
  if (m->loop_depth || one_in(m->g, 3)) // in a loop, no statistic can change
    return nn_functional_batch_norm(x, .weight = weight, .bias = bias, .training = true);
  nn_tensor mean = nn_state(new_name(m), nn_zeros(nn_size(x, 1)));
  nn_tensor variance = nn_state(new_name(m), nn_ones(nn_size(x, 1)));
  return nn_functional_batch_norm(x, mean, variance, weight, bias, m->training);
}

nn_tensor functional_norm_step(Model *m, nn_tensor x) {
  int kind = below(m->g, 5);
  if (!rank_of(x) || (kind > 1 && (rank_of(x) < 2 || is_dynamic(shape_at(x)->dims[1]))))
    return x;
  Dim size = kind > 1 ? shape_at(x)->dims[1] : last_dim_of(x);
  nn_tensor weight = optional_weight(m, size), bias = optional_weight(m, size);
  int64_t groups = any_divisor(m->g, size.size);
  switch (kind) {
  case 0: return nn_functional_layer_norm(x, weight, bias, 1e-3);
  case 1: return nn_functional_rms_norm(x, weight, 1e-3);
  case 2: return nn_functional_group_norm(x, groups, weight, bias, 1e-3);
  case 3: return nn_group_norm(new_name(m), x, groups, .eps = 1e-3);
  default: return functional_batch_norm(m, x, weight, bias);
  }
}

nn_tensor rotary_step(Model *m, nn_tensor x) {
  if (rank_of(x) < 2 || is_dynamic(last_dim_of(x)) || nn_size(x, -1) < 2)
    return x;
  int64_t pairs = one_in(m->g, 3) ? 1 + below(m->g, nn_size(x, -1) / 2) : nn_size(x, -1) / 2;
  nn_tensor positions = nn_arange(nn_dim_of(x, -2));
  if (one_in(m->g, 2))
    positions = nn_add(positions, nn_mul(nn_cast(new_input(m, NN_U8, &(Shape){0}), NN_I32), 32));
  bool interleaved = one_in(m->g, 2);
  nn_tensor frequencies = one_in(m->g, 4) ? nn_div(1, nn_add(nn_arange(pairs), 16)) : NN_NO_TENSOR_;
  return nn_rotary_embedding(x, positions, .interleaved = interleaved, .rotary_dim = 2 * pairs,
                             .inv_freq = frequencies);
}

// The last dimension is split into heads, which come before the length.
nn_tensor grouped_attention_step(Model *m, nn_tensor x) {
  if (rank_of(x) != 3 || is_dynamic(last_dim_of(x)))
    return x;
  int64_t width = nn_size(x, -1), heads = any_divisor(m->g, width), length = shape_at(x)->dims[1].size;
  if (element_count(shape_at(x)) / width * heads * length > m->g->element_limit)
    return x;
  nn_tensor q = nn_transpose(nn_reshape(x, nn_dim_of(x, 0), nn_dim_of(x, 1), heads, width / heads), 1, 2);
  Shape shared = *shape_at(q);
  shared.dims[1] = fixed_dim(any_divisor(m->g, heads));
  nn_tensor k = tensor_like(m, &shared);
  shared.dims[1] = one_in(m->g, 4) ? fixed_dim(any_divisor(m->g, heads)) : shared.dims[1];
  nn_tensor v = tensor_like(m, &shared);
  bool is_causal = one_in(m->g, 2);
  nn_tensor y = nn_scaled_dot_product_attention(q, k, v, .is_causal = is_causal, .enable_gqa = true);
  return nn_flatten(nn_transpose(y, 1, 2), .start_dim = 2);
}
