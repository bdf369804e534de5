#include "dsl/layers/windows.h"

static const char *const axis_names[MAX_AXES] = {"length", "height, width", "depth, height, width"};

int first_axis_dim(Node *x, int axis_count) {
  int rank = checked_features(x)->shape.rank;
  Shape image = shape_without(&x->shape, rank == axis_count + 2 ? bit(0) : 0);
  if (image.rank != axis_count + 1 || is_dynamic(image.dims[0]) || has_rows(&image))
    REJECT("expected [batch, channels, %s], where the batch may be left out, the channels are fixed and no other size "
           "follows the rows, but got %s",
           axis_names[axis_count - 1], text_of(x));
  return rank - axis_count;
}

int64_t axis_option(const nn_numbers_ *numbers, int axis, int axis_count, int64_t least, const char *option) {
  int count = count_numbers(numbers, option);
  static const char *const lists[MAX_AXES] = {"", ", or a height and a width", ", or a depth, a height and a width"};
  if (count != 1 && count != axis_count)
    REJECT("%s has %d numbers; it takes one%s", option, count, lists[axis_count - 1]);
  int64_t value = numbers->values[axis % count];
  check_between((double)value, (double)least, 1e6, option);
  return value;
}

Dim checked_output(const Node *x, Dim size) {
  if (!keep_positive(size))
    REJECT("the output for %s would have the size %s, which is below 1 in the smallest call; use more padding",
           text_of(x), text_of_dim(size));
  return size;
}

// The last window starts within the room that its reach leaves, and never in the padding at the end.
Dim count_windows(const Node *x, Axis axis, bool ceil_mode) {
  int64_t padded = checked_size(axis.in.size + 2 * axis.padding, "the padded input's size");
  int64_t margin = 2 * axis.padding - reach_of(axis) + (ceil_mode ? axis.stride - 1 : 0);
  if (axis.in.size + margin < 0)
    REJECT("the kernel spans %" PRId64 ", more than the %" PRId64 " that %s has with its padding", reach_of(axis),
           padded, text_of(x));
  margin = ceil_mode ? min_of(margin, axis.padding - 1) : margin;
  return checked_output(x, floor_divide_dim(add_dims(axis.in, fixed_dim(margin + axis.stride)), axis.stride));
}

void append_window(Labelled tensors[3], Product *product, Axis axis, bool transposed) {
  int in = 3 * product->window_count, tap = in + 1, out = in + 2;
  append(&tensors[LEFT], in, axis.in);
  append(&tensors[RIGHT], tap, fixed_dim(axis.kernel));
  append(&tensors[RESULT], out, axis.out);
  product->windows[product->window_count++] = (Window){.input = transposed ? out : in,
                                                       .output = transposed ? in : out,
                                                       .tap = tap,
                                                       .stride = (int)axis.stride,
                                                       .dilation = (int)axis.dilation,
                                                       .padding = (int)axis.padding};
}
