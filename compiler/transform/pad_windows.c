// Window padding: a convolution with too few channels to fill a vector is padded with zeros, so that a CPU can put its
// taps, pixels or phases in the lanes (target/cpu/windows.c). Only the last window is, as it is the densest in memory.
//
//   before:  y = convolve(x, w, padding 200)
//   after:   y = convolve(concat(200 zeros, x, 200 zeros), w)
//
// A transposed one needs whole strides instead. With a stride of 160:
//
//   before:  x[16000] = convolve_transposed(y, w[400], padding 200)
//   after:   x = 16000 from 40 on, of [16160] = convolve_transposed(y, concat(w, 80 zeros), padding 160)
//
// With a stride of 1 there are no phases. It is then an ordinary convolution, with the taps reversed.
// Along a dynamic length, a gather takes the place of each concatenation with the image.
#include "graph/build.h"
#include "transform/transform.h"

enum {
  MIN_USES = 2,      // multiply-adds for each element that is copied
  WIDE_PADDING = 32, // with so much, a sliding tile would mask every load, however many channels there are
};

// Where a window's label is in a product.
typedef struct {
  int tensor, dim;
  Dim size;
} Place;

static Place place_of(const Node *node, int label) {
  for (int tensor = LEFT; tensor <= RESULT; tensor++)
    for (int d = 0; d < product_shape(node, tensor)->rank; d++)
      if (node->as.product.labels[tensor][d] == label)
        return (Place){tensor, d, product_shape(node, tensor)->dims[d]};
  __builtin_unreachable();
}

// The batch counts as channels do.
static bool has_few_channels(const Node *node, int tensor, int lanes) {
  const Product *product = &node->as.product;
  const Shape *shape = product_shape(node, tensor);
  Bits windowed = 0;
  for (const Window *window = product->windows; window < product->windows + product->window_count; window++)
    windowed |= bit(window->input) | bit(window->output) | bit(window->tap);
  for (int d = 0; d < shape->rank; d++)
    if (!has_bit(windowed, product->labels[tensor][d]) && 2 * shape->dims[d].size >= lanes)
      return false;
  return true;
}

static Node *padded(Graph *graph, Node *x, int dim, int64_t before, int64_t after) {
  return build_pad(graph, x, dim, before, after, build_number(graph, x->type, &(Shape){0}, 0));
}

static Node *product_like(Graph *graph, const Node *node, Node **operands, const Shape *shape, int padding) {
  Node *product = graph_add_like(graph, node, operands);
  product->shape = *shape;
  product->as.product.windows[node->as.product.window_count - 1].padding = padding;
  return product;
}

static int64_t span_of(const Node *node, Window window) {
  return (place_of(node, window.tap).size.size - 1) * window.dilation + 1;
}

static bool is_thin(const Node *node, int image, int lanes) {
  return has_few_channels(node, RESULT, lanes) && has_few_channels(node, image, lanes);
}

// These three give NULL if the product stays as it is.

static Node *pad_image(Graph *graph, const Node *node, Node **operands, Window window, int lanes, bool at_any_size) {
  Place image = place_of(node, window.input);
  Dim strides = scale_dim(place_of(node, window.output).size, window.stride);
  int64_t after = greatest_excess(strides, image.size) - window.stride + span_of(node, window) - window.padding;
  bool pays = (is_thin(node, image.tensor, lanes) || (lanes > 1 && window.padding >= WIDE_PADDING)) &&
              count_product_terms(node) >= MIN_USES * element_count(&operands[image.tensor]->shape);
  if (window.padding < 0 || (window.padding == 0 && after <= 0) || !(pays || at_any_size))
    return NULL;
  operands[image.tensor] = padded(graph, operands[image.tensor], image.dim, window.padding, max_of(after, 0));
  return product_like(graph, node, operands, &node->shape, 0);
}

static Node *pad_phases(Graph *graph, const Node *node, Node **operands, Window window, int lanes, bool at_any_size) {
  Place image = place_of(node, window.input), taps = place_of(node, window.tap);
  int shift = window.padding % window.stride;
  int64_t more_taps = round_up(taps.size.size, window.stride) - taps.size.size;
  Shape whole = node->shape;
  whole.dims[image.dim] = scale_dim(
      floor_divide_dim(add_dims(image.size, fixed_dim(shift + window.stride - 1)), window.stride), window.stride);
  bool pays = has_few_channels(node, RESULT, lanes) && 2 * window.stride >= lanes &&
              place_of(node, window.output).size.size >= MIN_USES;
  if (window.dilation > 1 || window.padding < 0 || (!more_taps && same_shape(&whole, &node->shape)) ||
      !(pays || at_any_size))
    return NULL;
  operands[taps.tensor] = padded(graph, operands[taps.tensor], taps.dim, 0, more_taps);
  Node *product = product_like(graph, node, operands, &whole, window.padding - shift);
  return build_narrow(graph, product, image.dim, shift, image.size);
}

static Node *reverse_taps(Graph *graph, const Node *node, Node **operands, Window window, int lanes, bool at_any_size) {
  Place taps = place_of(node, window.tap);
  int64_t padding = span_of(node, window) - 1 - window.padding;
  if (taps.size.size == 1 || padding < 0 ||
      !(is_thin(node, place_of(node, window.output).tensor, lanes) || at_any_size))
    return NULL;
  Node *places = build_position(graph, &(Shape){1, {taps.size}});
  places = build_binary(graph, OP_SUB, build_number_like(graph, places, (double)(taps.size.size - 1)), places);
  operands[taps.tensor] = build_take(graph, operands[taps.tensor], taps.dim, places);
  Node *product = product_like(graph, node, operands, &node->shape, (int)padding);
  Window *reversed = &product->as.product.windows[node->as.product.window_count - 1];
  reversed->input = window.output;
  reversed->output = window.input;
  Node *padded_product = pad_image(graph, product, operands, *reversed, lanes, at_any_size);
  return padded_product ? padded_product : product;
}

static bool is_convolution(const Node *node) { return node->op == OP_PRODUCT && node->as.product.window_count; }

static Node *pad_window(Graph *graph, const Node *node, Node **operands, int lanes, bool at_any_size) {
  if (!is_convolution(node))
    return NULL;
  Window window = node->as.product.windows[node->as.product.window_count - 1];
  Place image = place_of(node, window.input);
  if (is_dynamic(place_of(node, window.tap).size))
    return NULL;
  return (image.tensor != RESULT ? pad_image
          : window.stride > 1    ? pad_phases
                                 : reverse_taps)(graph, node, operands, window, lanes, at_any_size);
}

Graph *pad_windows(Graph *graph, int lanes, bool at_any_size) {
  bool has_convolution = false;
  FOR_EACH (node, graph->nodes)
    has_convolution |= is_convolution(node);
  if (!has_convolution)
    return graph;
  Graph *result = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  bool pads_any = false;
  FOR_EACH (node, graph->nodes) {
    result->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    Node *padded_node = pad_window(result, node, operands, lanes, at_any_size);
    pads_any |= padded_node != NULL;
    rebuilt[node->id] = padded_node ? padded_node : graph_add_like(result, node, operands);
  }
  return pads_any ? simplify_graph(result) : graph; // a weight's gradient shares the padded image
}
