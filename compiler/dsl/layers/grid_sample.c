// Sampling an image or a volume at computed places: a weighted sum of gathers from the neighbours of each place.
#include "dsl/layers/layers.h"

enum { FIRST_AXIS = 2, MOST_AXES = 3, MOST_TAPS = 4 };

typedef enum { NEAREST, BILINEAR, BICUBIC } Mode;
typedef enum { ZEROS, BORDER, REFLECTION } Outside;

typedef struct {
  Mode mode;
  Outside outside;
  bool align_corners;
} Sampling;

// The neighbours along one axis. Each has a whole place, in f32, and a weight unless it is the only one.
typedef struct {
  Node *size, *last; // an i32, and that less 1 in f32
  int count;
  Node *places[MOST_TAPS], *weights[MOST_TAPS];
} Taps;

// Mirrors at the corner elements' centres, or else at their outer edges.
static Node *reflected(const Sampling *s, Node *place, Node *last) {
  Node *margin = real(s->align_corners ? 0 : 0.5);
  Node *span = s->align_corners ? combine(OP_MAX, last, real(1)) : add(last, real(1)), *period = scale(span, 2);
  Node *phase = combine(OP_FMOD, apply(OP_ABS, add(place, margin)), period), *back = subtract(period, phase);
  return subtract(choose(combine(OP_LT, phase, span), phase, back), margin);
}

// As in PyTorch, a place that is at the border has no gradient either.
static Node *padded(const Sampling *s, Node *place, Node *last) {
  if (s->outside == ZEROS)
    return place;
  place = s->outside == REFLECTION ? reflected(s, place, last) : place;
  Node *at_most_last = choose(combine(OP_LE, last, place), last, place);
  return choose(combine(OP_LE, place, real(0)), real(0), at_most_last);
}

static Node *cubic_weight(Node *distance, bool is_near) {
  if (is_near) {
    Node *factor = subtract(scale(distance, CUBIC_SLOPE + 2), real(CUBIC_SLOPE + 3));
    return add(multiply(factor, square(distance)), real(1));
  }
  Node *factor = scale(subtract(distance, real(1)), CUBIC_SLOPE);
  return multiply(factor, square(subtract(distance, real(2))));
}

// The cubic mode pads each neighbour, and the others the place itself.
static Taps taps_around(const Sampling *s, Node *coordinate, Dim size) {
  Taps taps = {.size = build_size(current_graph(), size),
               .count = s->mode == BICUBIC    ? 4
                        : s->mode == BILINEAR ? 2
                                              : 1};
  taps.last = subtract(to_float(taps.size), real(1));
  Node *share = scale(add(coordinate, real(1)), 0.5);
  Node *place =
      s->align_corners ? multiply(share, taps.last) : subtract(multiply(share, to_float(taps.size)), real(0.5));
  place = s->mode == BICUBIC ? place : padded(s, place, taps.last);
  Node *whole = detach(apply(s->mode == NEAREST ? OP_ROUND : OP_FLOOR, place)), *fraction = subtract(place, whole);
  for (int i = 0; i < taps.count; i++) {
    int side = i - (s->mode == BICUBIC);
    Node *distance = side > 0 ? subtract(real(side), fraction) : subtract(fraction, real(side));
    taps.places[i] = add(whole, real(side));
    if (s->mode == BILINEAR)
      taps.weights[i] = side ? fraction : subtract(real(1), fraction);
    if (s->mode == BICUBIC) {
      taps.places[i] = padded(s, taps.places[i], taps.last);
      taps.weights[i] = cubic_weight(distance, side == 0 || side == 1);
    }
  }
  return taps;
}

typedef struct {
  Node *table; // [batch, channels, every element of a channel]
  Shape result;
  bool has_zeros;
  int axis_count;
  Taps axes[MOST_AXES];
} Sampler;

static Node *for_each_channel(const Sampler *s, Node *x) {
  return build_spread(current_graph(), x, &s->result, bit(1));
}

// Over the neighbours along this axis and the later ones. Those before have fixed a part of the index.
static Node *blend(const Sampler *s, int axis, Node *index, Node *is_inside) {
  if (axis == s->axis_count) {
    Node *value = build_gather(current_graph(), s->table, for_each_channel(s, index), (int8_t[MAX_RANK]){0, 1, NONE});
    return s->has_zeros ? choose(for_each_channel(s, is_inside), value, real(0)) : value;
  }
  const Taps *taps = &s->axes[axis];
  Node *sum = NULL;
  for (int i = 0; i < taps->count; i++) {
    Node *bounded = combine(OP_MIN, apply(OP_RELU, taps->places[i]), taps->last);
    Node *is_own = combine(OP_EQ, bounded, taps->places[i]), *place = cast(bounded, TYPE_I32);
    place = index ? add(multiply(index, taps->size), place) : place;
    Node *term = blend(s, axis + 1, place, is_inside ? both(is_inside, is_own) : is_own);
    term = taps->weights[i] ? multiply(term, for_each_channel(s, taps->weights[i])) : term;
    sum = sum ? add(sum, term) : term;
  }
  return sum;
}

static void check_grid(const Node *x, const Node *grid, Mode mode) {
  int rank = x->shape.rank;
  if (rank != FIRST_AXIS + 2 && (rank != FIRST_AXIS + 3 || mode == BICUBIC))
    REJECT("expected [batch, channels, height, width], or unless the mode is \"bicubic\" also a depth, but got %s",
           text_of(x));
  if (grid->shape.rank != rank || !same_dim(grid->shape.dims[0], x->shape.dims[0]) ||
      !same_dim(last_dim(grid), fixed_dim(rank - FIRST_AXIS)))
    REJECT("for the input %s, the grid must have the same batch and rank, and a last size of %d, but is %s", text_of(x),
           rank - FIRST_AXIS, text_of(grid));
}

nn_tensor nn_grid_sample_(nn_site_ site, const nn_operand_ *operands, nn_grid_sample_options_ options) {
  begin_call(site);
  Node *x = checked_float(node_of_tensor_operand(operands[0])),
       *grid = checked_float(node_of_tensor_operand(operands[1]));
  Sampling sampling = {.mode = CHOICE_OF(options.mode, ".mode", "nearest", "bilinear", "bicubic"),
                       .align_corners = options.align_corners};
  sampling.outside = CHOICE_OF(options.padding_mode, ".padding_mode", "zeros", "border", "reflection");
  check_grid(x, grid, sampling.mode);
  int last = grid->shape.rank - 1;
  Shape places = shape_without(&grid->shape, bit(last));
  Sampler s = {.result = x->shape, .has_zeros = sampling.outside == ZEROS, .axis_count = x->shape.rank - FIRST_AXIS};
  for (int axis = 0; axis < s.axis_count; axis++) { // a grid lists the width's coordinate first
    Node *coordinate = reshape(build_slice(current_graph(), grid, last, s.axis_count - 1 - axis, 1), &places);
    s.axes[axis] = taps_around(&sampling, coordinate, x->shape.dims[FIRST_AXIS + axis]);
    s.result.dims[FIRST_AXIS + axis] = places.dims[1 + axis];
  }
  check_element_count(&s.result);
  Dim area = count_in_dims(&x->shape, all_dims(x) & ~bits_below(FIRST_AXIS));
  s.table = reshape(x, &(Shape){3, {x->shape.dims[0], x->shape.dims[1], area}});
  return end_call(blend(&s, 0, NULL, NULL));
}
