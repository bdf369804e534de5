// Resizing, one dimension at a time. By the nearest element, growth by a whole factor is a broadcast, and anything else
// a gather. Linear interpolation is a weighted sum of two gathers, and cubic of four.
#include "dsl/layers/layers.h"

#include <math.h>
#include <string.h>

enum { FIRST_RESIZED = 2, MAX_RESIZED = 3 };

static bool has_mode(const nn_interpolate_options_ *options, const char *mode) {
  return strcmp(options->mode, mode) == 0;
}
static bool is_nearest(const nn_interpolate_options_ *options) {
  return has_mode(options, "nearest") || has_mode(options, "nearest-exact");
}

static int64_t resized(const Node *x, int dim, const nn_interpolate_options_ *options) {
  if (!has_numbers(&options->size)) {
    double size = floor((double)x->shape.dims[dim].size * options->scale_factor);
    if (!(size >= 1 && size <= (double)MAX_ELEMENTS))
      REJECT("a .scale_factor of %g gives dimension %d of %s the size %g", options->scale_factor, dim, text_of(x),
             size);
    return (int64_t)size;
  }
  int count = count_numbers(&options->size, ".size"), wanted = x->shape.rank - FIRST_RESIZED;
  if (count != 1 && count != wanted)
    REJECT(".size has %d numbers, but %s has %d to resize", count, text_of(x), wanted);
  return checked_size(options->size.values[(dim - FIRST_RESIZED) % count], ".size");
}

// A dynamic dimension only has its elements repeated, since a table of places would differ from call to call.
static Dim resized_dim(const Node *x, int dim, const nn_interpolate_options_ *options) {
  Dim in = x->shape.dims[dim];
  int64_t out = resized(x, dim, options);
  if (!is_dynamic(in))
    return fixed_dim(out);
  if (options->scale_factor != floor(options->scale_factor) || has_numbers(&options->size) || !is_nearest(options))
    REJECT("dimension %d of %s is dynamic, so it takes the mode \"nearest\" and a whole .scale_factor", dim,
           text_of(x));
  return scale_dim(in, out / in.size);
}

// The element that each place copies, or NULL if each element is just repeated. The arithmetic is f32, as PyTorch's is.
static Node *nearest_places(int64_t in, int64_t out, const nn_interpolate_options_ *options) {
  bool by_size = has_numbers(&options->size);
  if (out % in == 0 && (by_size || options->scale_factor * (double)in == (double)out))
    return NULL;
  float step = by_size ? (float)in / (float)out : (float)(1 / options->scale_factor);
  float offset = has_mode(options, "nearest-exact") ? 0.5F : 0;
  int32_t *places = new_table(out);
  for (int64_t i = 0; i < out; i++)
    places[i] = (int32_t)min_of((int64_t)(((float)i + offset) * step), in - 1);
  return vector_of(places, out);
}

// Repeats each element along the resized dimensions, until they have these sizes.
static Node *repeat_to(Node *x, const Shape *shape) {
  Shape repeated = {FIRST_RESIZED, {shape->dims[0], shape->dims[1]}};
  Bits copies = 0;
  for (int d = FIRST_RESIZED; d < shape->rank; d++) {
    repeated.dims[repeated.rank++] = x->shape.dims[d];
    copies |= bit(repeated.rank);
    repeated.dims[repeated.rank++] = fixed_dim(shape->dims[d].size / x->shape.dims[d].size);
  }
  return reshape(build_spread(current_graph(), x, &repeated, copies), shape);
}

static Node *resize_to_nearest(Node *x, const Shape *shape, const nn_interpolate_options_ *options) {
  for (int d = FIRST_RESIZED; d < shape->rank; d++) {
    Node *places = nearest_places(x->shape.dims[d].size, shape->dims[d].size, options);
    x = places ? take(x, d, places) : x;
  }
  return repeat_to(x, shape);
}

// Where in the input an output's centre lies. What is aligned is the centres of the corner elements, or else their
// edges.
static double centre_in_input(int64_t i, int64_t in, int64_t out, const nn_interpolate_options_ *options) {
  if (options->align_corners)
    return out > 1 ? (double)(i * (in - 1)) / (double)(out - 1) : 0;
  double step = has_numbers(&options->size) ? (double)in / (double)out : 1 / options->scale_factor;
  double centre = ((double)i + 0.5) * step - 0.5;
  return has_mode(options, "bicubic") ? centre : fmax(centre, 0);
}

static double cubic_weight(double distance) {
  const double a = CUBIC_SLOPE;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : a * (distance - 1) * (distance - 2) * (distance - 2);
}

static Node *blend_along(Node *x, int dim, int64_t out, const nn_interpolate_options_ *options) {
  int64_t in = x->shape.dims[dim].size;
  bool is_cubic = has_mode(options, "bicubic");
  Node *sum = NULL;
  for (int side = is_cubic ? -1 : 0; side <= (is_cubic ? 2 : 1); side++) {
    int32_t *places = new_table(out);
    float *weights = new_reals(out);
    for (int64_t i = 0; i < out; i++) {
      double centre = centre_in_input(i, in, out, options), place = floor(centre) + side,
             distance = fabs(centre - place);
      places[i] = (int32_t)min_of(max_of((int64_t)place, 0), in - 1);
      weights[i] = (float)(is_cubic ? cubic_weight(distance) : 1 - distance);
    }
    Node *neighbours = take(x, dim, vector_of(places, out));
    Node *term = multiply(neighbours, spread_along(real_vector(weights, out), neighbours, dim));
    sum = sum ? add(sum, term) : term;
  }
  return sum;
}

// Dimensions that shrink go first, so that nothing on the way is larger than the input and the result. As in PyTorch,
// the cubic mode applies a factor even if it is too near 1 to change the size.
static Node *resize_smoothly(Node *x, const Shape *shape, const nn_interpolate_options_ *options) {
  bool always = has_mode(options, "bicubic") && !has_numbers(&options->size) && options->scale_factor > 1;
  for (int d = FIRST_RESIZED; d < shape->rank; d++)
    x = shape->dims[d].size < x->shape.dims[d].size ? blend_along(x, d, shape->dims[d].size, options) : x;
  for (int d = FIRST_RESIZED + MAX_RESIZED - 1; d >= FIRST_RESIZED; d--)
    if (d < shape->rank && (always || shape->dims[d].size > x->shape.dims[d].size))
      x = blend_along(x, d, shape->dims[d].size, options);
  return x;
}

static void check_mode(const Node *x, const nn_interpolate_options_ *options) {
  static const char *const names[MAX_RESIZED] = {"linear", "bilinear", "trilinear"};
  const char *linear = names[x->shape.rank - FIRST_RESIZED - 1];
  bool is_plane = x->shape.rank == FIRST_RESIZED + 2;
  if (has_mode(options, linear) || (is_plane && has_mode(options, "bicubic")))
    return;
  if (!is_nearest(options))
    REJECT("for %s .mode must be \"nearest\", \"nearest-exact\"%s or \"%s\", but is \"%s\"", text_of(x),
           is_plane ? ", \"bicubic\"" : "", linear, options->mode);
  if (options->align_corners)
    REJECT(".align_corners is for the mode \"%s\", not \"%s\"", linear, options->mode);
}

nn_tensor nn_interpolate_(nn_site_ site, nn_tensor input, nn_interpolate_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  check_text(options.mode, "option .mode");
  if (has_numbers(&options.size) == (options.scale_factor != (double)NN_ABSENT_))
    REJECT("give either .size or .scale_factor");
  Shape shape = x->shape, image = shape_without(&shape, bits_below(FIRST_RESIZED));
  if (image.rank < 1 || image.rank > MAX_RESIZED || has_rows(&image))
    REJECT("expected a batch, channels and 1 to %d more dimensions, but got %s", MAX_RESIZED, text_of(x));
  for (int d = FIRST_RESIZED; d < shape.rank; d++)
    shape.dims[d] = resized_dim(x, d, &options);
  check_element_count(&shape);
  check_mode(x, &options);
  return end_call(is_nearest(&options) ? resize_to_nearest(x, &shape, &options)
                                       : resize_smoothly(checked_float(x), &shape, &options));
}
