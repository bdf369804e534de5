// Padding, one dimension at a time. With 2 before and 1 after, [a b c d] becomes:
//
//   constant   0 0 a b c d 0        reflect    c b a b c d c
//   replicate  a a a b c d d        circular   c d a b c d a
//
// A constant beside a fixed size is a concatenation. Anything else is a gather.
#include "dsl/compose.h"
#include "dsl/faults.h"

typedef enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR } Mode;

typedef struct {
  Mode mode;
  Node *value; // a scalar
  int dim;
  int64_t before, after;
} Padding;

static Node *checked_value(double value, Type type) {
  bool fits =
      value == trunc(value) && value >= (double)lowest_integer(type) && value < (double)highest_integer(type) + 1;
  if (!is_float(type) && !fits)
    REJECT("%s cannot hold the .value %g", type_name(type), value);
  return number(type, value);
}

// A reflection leaves out the edge, and a circle is of what cutting leaves. Neither may go round twice.
static int64_t least_input(Padding p) {
  int64_t added = max_of(max_of(p.before, p.after), 0), cut = max_of(-p.before, 0) + max_of(-p.after, 0);
  switch (p.mode) {
  case CONSTANT: return cut;
  case REFLECT: return added + 1;
  case REPLICATE: return 1;
  case CIRCULAR: return added + cut;
  }
  __builtin_unreachable();
}

static void check_input(const Node *x, Padding p) {
  Dim size = x->shape.dims[p.dim];
  int64_t least = least_input(p);
  const char *need = arena_format(recorder.arena,
                                  "padding by %" PRId64 " and %" PRId64 " in this mode needs %" PRId64
                                  " or more elements in dimension %d of %s",
                                  p.before, p.after, least, p.dim, text_of(x));
  if (size.size < least)
    REJECT("%s", need);
  if (least_size(size) < least)
    report_fault(combine(OP_LT, build_size(current_graph(), size), integer(least)), need);
}

// The element that each place copies. A place counts from the input's first element, and a gather clamps it.
static Node *source_of(Node *place, Node *size, Padding p) {
  if (p.mode == REFLECT) {
    Node *last = subtract(size, integer(1));
    return subtract(last, apply(OP_ABS, subtract(last, apply(OP_ABS, place))));
  }
  if (p.mode != CIRCULAR)
    return place;
  Node *start = integer(max_of(-p.before, 0)), *end = subtract(size, integer(max_of(-p.after, 0)));
  Node *period = subtract(end, start), *is_early = combine(OP_LT, place, start), *is_late = combine(OP_LE, end, place);
  Node *unless_early = choose(is_late, subtract(place, period), place);
  return choose(is_early, add(place, period), unless_early);
}

static Node *pad(Node *x, Padding p) {
  Shape shape = x->shape;
  Dim in = shape.dims[p.dim], out = shape.dims[p.dim] = add_dims(in, fixed_dim(p.before + p.after));
  if (follows_rows(in) && !same_dim(in, out))
    REJECT("dimension %d of %s follows the row count, so padding cannot change its size", p.dim, text_of(x));
  if (out.size < 1 || (least_size(out) < 1 && !keep_positive(out)))
    REJECT("padding by %" PRId64 " and %" PRId64 " %s nothing of dimension %d of %s", p.before, p.after,
           out.size < 1 ? "leaves" : "may leave", p.dim, text_of(x));
  check_element_count(&shape);
  check_input(x, p);
  if (p.mode == CONSTANT || (!is_dynamic(in) && p.before <= 0 && p.after <= 0))
    return build_pad(current_graph(), x, p.dim, p.before, p.after, p.value);
  Node *place = subtract(places_along(out), integer(p.before));
  return take(x, p.dim, source_of(place, build_size(current_graph(), in), p));
}

nn_tensor nn_pad_(nn_site_ site, nn_tensor input, nn_numbers_ amounts, nn_pad_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Mode mode = CHOICE_OF(options.mode, ".mode", "constant", "reflect", "replicate", "circular");
  Padding p = {.mode = mode, .value = checked_value(options.value, x->type), .dim = x->shape.rank};
  if (p.mode != CONSTANT && options.value != 0)
    REJECT(".value is for the mode \"constant\", not \"%s\"", options.mode);
  int count = count_numbers(&amounts, "the padding");
  if (count % 2 != 0 || count > 2 * x->shape.rank)
    REJECT("the padding must be pairs for the last dimensions of %s, as in NN_DIMS(left, right, top, bottom), but has "
           "%d number%s",
           text_of(x), count, count == 1 ? "" : "s");
  for (int i = 0; i < count; i++)
    check_between((double)amounts.values[i], -(double)MAX_ELEMENTS, (double)MAX_ELEMENTS, "the padding");
  for (int i = 0; i < count; i += 2) {
    p.dim--, p.before = amounts.values[i], p.after = amounts.values[i + 1];
    x = p.before || p.after ? pad(x, p) : x;
  }
  return end_call(x);
}
