// Rounding, division, einsum, stacking and padding, with random options.
#include "model.h"

#include <math.h>

static nn_tensor rounded(Model *m, nn_tensor x) {
  return one_in(m->g, 2) ? nn_add(nn_floor(x), nn_trunc(x)) : nn_add(nn_ceil(x), nn_round(x));
}

static nn_tensor divided(Model *m, nn_tensor a, nn_tensor b) {
  switch (below(m->g, 4)) {
  case 0: return nn_floor_divide(a, b);
  case 1: return nn_div(a, b, .rounding_mode = "trunc");
  case 2: return nn_remainder(a, b);
  default: return nn_fmod(a, b);
  }
}

// A divisor of zero, now and then, reports a fault.
static nn_tensor divided_integers(Model *m, nn_tensor x) {
  nn_type type = ONE_OF(m->g, nn_type, NN_I32, NN_I32, NN_I64, NN_U8);
  nn_tensor a = nn_cast(nn_mul(new_input(m, NN_F32, shape_at(x)), 9), type);
  nn_tensor b = nn_cast(nn_mul(new_input(m, NN_F32, shape_at(x)), 3), type);
  return divided(m, a, one_in(m->g, 8) ? b : nn_where(nn_eq(b, 0), 2, b));
}

nn_tensor rounding_step(Model *m, nn_tensor x) {
  int kind = below(m->g, 5);
  if (kind == 0)
    return nn_add(x, nn_mul(rounded(m, nn_mul(x, 3)), 0.125));
  if (kind == 1)
    return nn_add(x, nn_mul(divided_integers(m, x), 0.125));
  if (kind == 2)
    return nn_expm1(nn_clamp(x, -INFINITY, 1));
  nn_tensor size = nn_add(nn_square(partner_of(m, x)), 0.5), other = one_in(m->g, 2) ? size : nn_neg(size);
  return kind == 3 ? nn_atan2(other, x) : nn_add(x, nn_mul(divided(m, x, other), 0.25));
}

// Einsum

enum { EINSUM_LABELS = RANK_LIMIT + 2 };

// The sizes of x's dimensions, and of two more.
typedef struct {
  Dim sizes[EINSUM_LABELS];
  int count;
  Bits used;
} Alphabet;

// An operand of up to three labels, which may repeat. It is left a scalar if it would be too large.
static nn_tensor any_factor(Model *m, Alphabet *alphabet, char *labels) {
  Shape shape = {.rank = below(m->g, 4)};
  Bits used = 0;
  for (int d = 0; d < shape.rank; d++) {
    int label = below(m->g, alphabet->count);
    shape.dims[d] = alphabet->sizes[label];
    labels[d] = (char)('a' + label);
    used |= bit(label);
  }
  Shape all = {.rank = alphabet->count};
  for (int label = 0; label < all.rank; label++)
    all.dims[label] = has_bit(alphabet->used | used, label) ? alphabet->sizes[label] : fixed_dim(1);
  if (unchecked_element_count(&shape) > (double)m->g->element_limit ||
      unchecked_element_count(&all) > 8 * (double)m->g->element_limit)
    shape.rank = 0, used = 0;
  labels[shape.rank] = '\0';
  alphabet->used |= used;
  return tensor_like(m, &shape);
}

nn_tensor einsum_step(Model *m, nn_tensor x) {
  if (rank_of(x) > RANK_LIMIT)
    return x;
  Alphabet alphabet = {.count = rank_of(x) + 2, .used = bits_below(rank_of(x))};
  for (int label = 0; label < alphabet.count; label++)
    alphabet.sizes[label] = label < rank_of(x) ? shape_at(x)->dims[label] : any_dim(m->g);
  char second[4], third[4], output[EINSUM_LABELS + 1] = {0};
  nn_tensor b = any_factor(m, &alphabet, second), c = any_factor(m, &alphabet, third);
  Shape result = {0};
  double terms = 1;
  FOR_EACH_BIT (label, alphabet.used) {
    if (one_in(m->g, 3)) {
      terms *= (double)alphabet.sizes[label].size;
      continue;
    }
    output[result.rank] = (char)('a' + label);
    result.dims[result.rank++] = alphabet.sizes[label];
  }
  if (!fits(m->g, &result))
    return x;
  return nn_div(nn_einsum(nn_name("%.*s,%s,%s->%s", rank_of(x), "abcde", second, third, output), x, b, c), sqrt(terms));
}

// Shapes

nn_tensor stack_step(Model *m, nn_tensor x) {
  int dim = below(m->g, rank_of(x) + 1);
  Shape stacked = with_dim(shape_at(x), dim, fixed_dim(5));
  if (!fits(m->g, &stacked))
    return x;
  nn_tensor other = tensor_like(m, shape_at(x)), pieces[] = {other, x, nn_tanh(x), x, other};
  if (one_in(m->g, 3))
    return nn_stack(dim, x, other);
  nn_tensor y = nn_stack_array(dim, pieces, COUNT_OF(pieces));
  if (dim == rank_of(x))
    return y;
  return nn_add(nn_flatten(y, dim, dim + 1), nn_tanh(nn_cat_array(dim, pieces, COUNT_OF(pieces))));
}

// Along a dimension that varies too, where a small call may report a fault.
nn_tensor pad_step(Model *m, nn_tensor x) {
  const char *mode = ONE_OF(m->g, const char *, "constant", "constant", "reflect", "replicate", "circular");
  nn_numbers_ amounts = {.listed = true};
  Shape shape = *shape_at(x);
  int count = 0;
  for (int d = shape.rank - 1; d >= 0 && count < MAX_RANK && (!count || one_in(m->g, 2)); d--) {
    Dim size = shape.dims[d];
    bool stays = follows_rows(size), may_cut = !is_dynamic(size) && size.size > 4;
    for (int side = 0; side < 2; side++) {
      int64_t amount = stays ? 0 : may_cut && one_in(m->g, 4) ? -1 : below(m->g, min_of(size.size, 4));
      shape.dims[d] = add_dims(shape.dims[d], fixed_dim(amount));
      amounts.values[count++] = amount;
    }
  }
  amounts.values[count] = NN_ABSENT_;
  return count && fits(m->g, &shape) ? nn_pad(x, amounts, mode, mode[1] == 'o' ? 0.5 : 0) : x;
}
