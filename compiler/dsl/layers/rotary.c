// Rotary position embeddings (RoPE). A pair of features (a, b) at position p, with the frequency f, becomes
//
//   (a cos(p f) - b sin(p f),  b cos(p f) + a sin(p f))
//
// An f32 holds an angle near 8192 only to 5e-4. So the angle is counted in turns, with twice the digits, and the whole
// turns are dropped before it is rounded.
#include "dsl/layers/layers.h"

enum { DEFAULT_BASE = 10000 };

// Turns for each position, as the sum of two f32 vectors.
typedef struct {
  Node *high, *low;
} Rates;

static Node *multiply_add(Node *a, Node *b, Node *c) {
  Shape shape = broadcast_shapes(&a->shape, &b->shape);
  a = build_broadcast(current_graph(), a, &shape);
  b = build_broadcast(current_graph(), b, &shape);
  return build_ternary(current_graph(), OP_FMA, a, b, c);
}

static Rates rates_of_base(double base, int64_t pairs) {
  check_between(base, 1, 1e30, ".base");
  float *high = new_reals(pairs), *low = new_reals(pairs);
  for (int64_t i = 0; i < pairs; i++) {
    double rate = pow(base, -(double)i / (double)pairs) / (2 * M_PI);
    high[i] = (float)rate;
    low[i] = (float)(rate - high[i]);
  }
  return (Rates){real_vector(high, pairs), real_vector(low, pairs)};
}

static Rates rates_of_frequencies(Node *frequencies) {
  const double turns = 1 / (2 * M_PI), leading = (float)turns;
  Node *factor = real(leading), *high = multiply(frequencies, factor);
  Node *lost = multiply_add(frequencies, factor, apply(OP_NEG, high));
  return (Rates){high, multiply_add(frequencies, real(turns - leading), lost)};
}

static Rates rates_of(const nn_rotary_options_ *options, int64_t pairs) {
  Node *frequencies = given_weight(options->inv_freq, &(Shape){1, {fixed_dim(pairs)}}, ".inv_freq");
  bool has_base = options->base != (double)NN_ABSENT_;
  if (frequencies && has_base)
    REJECT("give .base or .inv_freq, but not both");
  return frequencies ? rates_of_frequencies(frequencies)
                     : rates_of_base(has_base ? options->base : DEFAULT_BASE, pairs);
}

// From -pi to pi, in the positions' shape and then the pairs.
static Node *angles_at(Node *positions, Rates rates) {
  Shape shape = positions->shape;
  shape.dims[shape.rank++] = last_dim(rates.high);
  positions = build_spread(current_graph(), positions, &shape, bit(shape.rank - 1));
  Node *whole = apply(OP_ROUND, detach(multiply(positions, rates.high)));
  Node *rest = multiply_add(positions, rates.high, apply(OP_NEG, whole));
  return scale(multiply_add(positions, rates.low, rest), 2 * M_PI);
}

// The pairs are the two halves of the last dimension.
static Node *turn(Node *x, Node *angles) {
  int last = x->shape.rank - 1;
  int64_t half = last_dim(x).size / 2;
  Node *a = build_slice(current_graph(), x, last, 0, half), *b = build_slice(current_graph(), x, last, half, half);
  Node *cosine = apply(OP_COS, angles), *sine = apply(OP_SIN, angles);
  Node *a_along = multiply(a, cosine), *first = subtract(a_along, multiply(b, sine));
  Node *b_along = multiply(b, cosine), *second = add(b_along, multiply(a, sine));
  return build_concat(current_graph(), last, 2, (Node *[]){first, second});
}

static Node *turn_neighbours(Node *x, Node *angles) {
  int64_t pairs = last_dim(angles).size;
  Shape of_pairs = split_dim(&x->shape, x->shape.rank - 1, pairs, 2);
  Shape of_angles = split_dim(&angles->shape, angles->shape.rank - 1, pairs, 1);
  angles = reshape(angles, &of_angles);
  return reshape(turn(reshape(x, &of_pairs), angles), &x->shape);
}

static Node *positions_of(nn_operand_ given, const Node *x) {
  Node *positions = NULL;
  if (given.kind == NN_IS_TENSOR_) // their type is no part of the result's
    positions = node_as_is(given.tensor);
  else
    promote_operands(&given, 1, TYPE_F32, &positions);
  Shape wanted = shape_without(&x->shape, bit(x->shape.rank - 1));
  if (positions->type == TYPE_BOOL || !broadcasts_to(&positions->shape, &wanted))
    REJECT("the positions must be numbers that broadcast to %s, which is %s without its features, but are %s %s",
           text_of_shape(&wanted), text_of(x), type_name(positions->type), text_of(positions));
  return to_float(positions);
}

nn_tensor nn_rotary_embedding_(nn_site_ site, const nn_operand_ *operands, nn_rotary_options_ options) {
  begin_call(site);
  Node *x = node_of_tensor_operand(operands[0]);
  int64_t width = feature_dim(x).size, turned = options.rotary_dim == NN_ABSENT_ ? width : options.rotary_dim;
  if (turned < 2 || turned > width || turned % 2 != 0)
    REJECT("cannot turn %" PRId64 " features of %s in pairs; .rotary_dim must be even, and from 2 to the width", turned,
           text_of(x));
  int last = x->shape.rank - 1;
  Node *positions = positions_of(operands[1], x), *angles = angles_at(positions, rates_of(&options, turned / 2));
  Node *part = build_slice(current_graph(), x, last, 0, turned);
  Node *y = options.interleaved ? turn_neighbours(part, angles) : turn(part, angles);
  if (turned == width)
    return end_call(y);
  Node *rest = build_slice(current_graph(), x, last, turned, width - turned);
  return end_call(build_concat(current_graph(), last, 2, (Node *[]){y, rest}));
}
