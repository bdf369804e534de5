// Calls that are composed of many primitives. A step makes several, so that few trials reach them all.
#include "model.h"

#include <math.h>

#define MEAN_OF(...) mean_of((const nn_tensor[]){__VA_ARGS__}, COUNT_OF(((const nn_tensor[]){__VA_ARGS__})))

static nn_tensor mean_of(const nn_tensor *terms, int count) {
  nn_tensor sum = nn_cast(terms[0], NN_F32);
  for (int i = 1; i < count; i++)
    sum = nn_add(sum, terms[i]);
  return nn_div(sum, count);
}

static nn_tensor rare_activations(Model *m, nn_tensor x) {
  nn_tensor sloped = nn_functional_prelu(nn_prelu(new_name(m), x), nn_full(0.5));
  return MEAN_OF(sloped, nn_mish(x), nn_selu(x), nn_relu6(x), nn_hardswish(x), nn_hardsigmoid(x), nn_logsigmoid(x),
                 nn_softsign(x), nn_hardtanh(x, -1, 0.5), nn_elu(x, 0.5), nn_celu(x, 2));
}

static nn_tensor elementary_functions(Model *m, nn_tensor x) {
  nn_tensor other = partner_of(m, x), inside = nn_mul(nn_tanh(x), 0.8), above = nn_add(inside, 2);
  nn_tensor of_inside = MEAN_OF(nn_tan(inside), nn_asin(inside), nn_acos(inside), nn_sinh(inside), nn_cosh(inside),
                                nn_atanh(inside), nn_exp2(inside), nn_lerp(x, other, inside));
  nn_tensor of_above = MEAN_OF(nn_acosh(above), nn_log2(above), nn_log10(above), nn_lgamma(above), nn_digamma(above),
                               nn_reciprocal(above), nn_hypot(above, other));
  return MEAN_OF(of_inside, of_above, nn_atan(x), nn_asinh(x), nn_erf(other), nn_erfc(x), nn_logaddexp(x, other));
}

static nn_tensor masks(Model *m, nn_tensor x) {
  nn_tensor data = new_input(m, NN_F32, shape_at(x)), positive = nn_gt(data, 0);
  nn_tensor odd = nn_logical_xor(positive, nn_gt(nn_abs(data), 1));
  nn_tensor endless = nn_isinf(nn_where(odd, INFINITY, data)), missing = nn_isnan(nn_where(positive, NAN, data));
  nn_tensor mask = nn_logical_or(nn_logical_and(endless, missing), nn_logical_not(nn_logical_or(odd, positive)));
  x = nn_masked_fill(nn_mul(x, nn_sign(data)), mask, 0.5);
  if (!rank_of(x))
    return x;
  int dim = below(m->g, rank_of(x));
  nn_tensor any = nn_any(mask, dim, .keepdim = true), all = nn_all(mask, dim, .keepdim = true);
  return nn_add(x, MEAN_OF(any, all, nn_div(nn_cumsum(mask, dim), nn_dim_of(x, dim))));
}

static nn_tensor reductions(Model *m, nn_tensor x) {
  int dim = below(m->g, rank_of(x));
  double order = ONE_OF(m->g, double, 1, 2, 2, 3, INFINITY), size = (double)shape_at(x)->dims[dim].size;
  nn_tensor data = new_input(m, NN_F32, shape_at(x)), varied = nn_add(x, data);
  nn_tensor factors = nn_add(nn_div(nn_tanh(x), size), 1), place = nn_argmin(data, dim, true);
  return MEAN_OF(nn_div(nn_cumsum(x, dim), size), nn_cumprod(factors, dim), nn_prod(factors, dim, .keepdim = true),
                 nn_logsumexp(x, dim, .keepdim = true), nn_max(varied, dim, .keepdim = true).values,
                 nn_min(varied, dim, .keepdim = true).values, nn_div(place, size), nn_normalize(varied, order, dim),
                 nn_div(nn_vector_norm(varied, order, .dim = dim, .keepdim = true), size));
}

static nn_tensor reorderings(Model *m, nn_tensor x) {
  int dim = below(m->g, rank_of(x)), shift = below(m->g, 9) - 4;
  Shape counts = {.rank = rank_of(x)}, doubled = *shape_at(x);
  for (int d = 0; d < counts.rank; d++)
    counts.dims[d] = fixed_dim(d == dim ? 2 : 1);
  doubled.dims[dim] = scale_dim(doubled.dims[dim], 2);
  if (!fits(m->g, &doubled))
    return x;
  nn_tensor tiled = WITH_SHAPE(nn_repeat, &counts, nn_flip(x, dim));
  nn_tensor both = nn_roll(nn_add(tiled, nn_repeat_interleave(x, 2, dim)), shift, dim);
  nn_tensor pairs = nn_mean(nn_unfold(both, dim, 2, 2), -1);
  return MEAN_OF(pairs, nn_glu(both, dim), nn_slice(both, dim, 0, INT64_MAX, 2));
}

static nn_tensor matrices(Model *m, nn_tensor x) {
  Shape square = with_dim(shape_at(x), rank_of(x), last_dim_of(x));
  if (!fits(m->g, &square))
    return x;
  int diagonal = below(m->g, 3) - 1;
  nn_dim size = nn_dim_of(x, -1);
  nn_tensor outer = nn_mul(nn_unsqueeze(x, -1), nn_unsqueeze(nn_tanh(x), -2));
  nn_tensor reversed = nn_one_hot(nn_flip(nn_arange(size), 0), size);
  nn_tensor y = MEAN_OF(nn_tril(outer, diagonal), nn_triu(nn_sin(outer), diagonal), nn_eye(size), reversed);
  return nn_add(nn_diagonal(y, 0, -1, -2), nn_mean(y, -1));
}

// The last dimension, as a line, an image and a volume.
static nn_tensor resamplings(Model *m, nn_tensor x) {
  int64_t size = 1 + below(m->g, 4);
  if (rank_of(x) > 3 || follows_rows(last_dim_of(x)) || 4 * size * element_count(shape_at(x)) > m->g->element_limit)
    return x;
  nn_dim length = nn_dim_of(x, -1);
  nn_tensor line = nn_reshape(x, -1, 1, length), plane = nn_unsqueeze(line, 2), volume = nn_unsqueeze(plane, 2);
  nn_tensor shuffled = nn_pixel_shuffle(nn_cat(1, plane, nn_tanh(plane), nn_neg(plane), plane), 2);
  plane = nn_mean(nn_pixel_unshuffle(nn_flip(shuffled, 3), 2), 1, .keepdim = true);
  const char *outside = ONE_OF(m->g, const char *, "zeros", "border", "reflection");
  nn_tensor grid = nn_stack(3, nn_sin(line), nn_mul(line, 0.75));
  plane = nn_grid_sample(plane, grid, one_in(m->g, 4) ? "bicubic" : "bilinear", outside);
  nn_numbers_ area = NN_DIMS(1, size), box = NN_DIMS(1, 1, size);
  nn_tensor lines = nn_add(nn_adaptive_avg_pool1d(line, size), nn_adaptive_max_pool1d(line, size));
  nn_tensor planes = nn_add(nn_adaptive_avg_pool2d(plane, area), nn_adaptive_max_pool2d(nn_unsqueeze(line, 2), area));
  nn_tensor volumes = nn_add(nn_adaptive_avg_pool3d(volume, box), nn_adaptive_max_pool3d(volume, box));
  Shape result = *shape_at(x);
  result.dims[result.rank - 1] = fixed_dim(size);
  return WITH_SHAPE(nn_reshape, &result, MEAN_OF(lines, nn_flatten(planes, 2), nn_flatten(volumes, 2)));
}

nn_tensor composite_step(Model *m, nn_tensor x) {
  static ModelStep *const steps[] = {rare_activations, elementary_functions, masks, reductions, reorderings,
                                     matrices,         resamplings};
  enum { FOR_SCALARS = 3 };
  return steps[below(m->g, rank_of(x) ? COUNT_OF(steps) : FOR_SCALARS)](m, x);
}
