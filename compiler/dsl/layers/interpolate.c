// Resizing by the nearest element. Growth by a whole factor is a broadcast, and anything else a gather.
#include "dsl/layers/layers.h"

#include <math.h>
#include <string.h>

enum { FIRST_RESIZED = 2, MAX_RESIZED = 3 };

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

// The element that each place copies, or NULL if each element is just repeated. The arithmetic is f32, as PyTorch's is.
static Node *nearest_places(int64_t in, int64_t out, const nn_interpolate_options_ *options) {
  bool by_size = has_numbers(&options->size);
  if (out % in == 0 && (by_size || options->scale_factor * (double)in == (double)out))
    return NULL;
  float step = by_size ? (float)in / (float)out : (float)(1 / options->scale_factor);
  int32_t *places = new_table(out);
  for (int64_t i = 0; i < out; i++)
    places[i] = (int32_t)min_of((int64_t)((float)i * step), in - 1);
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

nn_tensor nn_interpolate_(nn_site_ site, nn_tensor input, nn_interpolate_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  check_text(options.mode, "option .mode");
  if (strcmp(options.mode, "nearest") != 0)
    REJECT(".mode must be \"nearest\", but is \"%s\"", options.mode);
  if (has_numbers(&options.size) == (options.scale_factor != (double)NN_ABSENT_))
    REJECT("give either .size or .scale_factor");
  Shape shape = x->shape, image = shape_without(&shape, bits_below(FIRST_RESIZED));
  if (image.rank < 1 || image.rank > MAX_RESIZED || has_dynamic_dim(&image))
    REJECT("expected a batch, channels and 1 to %d fixed dimensions, but got %s", MAX_RESIZED, text_of(x));
  for (int d = FIRST_RESIZED; d < shape.rank; d++)
    shape.dims[d] = fixed_dim(resized(x, d, &options));
  check_element_count(&shape);
  for (int d = FIRST_RESIZED; d < shape.rank; d++) {
    Node *places = nearest_places(x->shape.dims[d].size, shape.dims[d].size, &options);
    x = places ? take(x, d, places) : x;
  }
  return end_call(repeat_to(x, &shape));
}
