// Random products: each dimension of a value is given a part to play, and the other factor is made to fit.
#include "graph.h"

enum { GIVEN, OTHER }; // and RESULT

typedef struct {
  Product product;
  Shape shapes[3];
  int label_count;
  int64_t terms;
} Plan;

static void add_dim(Plan *plan, int tensor, int label, Dim dim) {
  Shape *shape = &plan->shapes[tensor];
  plan->product.labels[tensor][shape->rank] = (int8_t)label;
  shape->dims[shape->rank++] = dim;
}

static int add_label(Plan *plan, Bits tensors, Dim dim) {
  FOR_EACH_BIT (tensor, tensors)
    add_dim(plan, tensor, plan->label_count, dim);
  plan->terms *= dim.size;
  return plan->label_count++;
}

// The given dimension is the input (a convolution, or a filter's gradient) or the output (a transposed convolution).
static void add_window(Generator *g, Plan *plan, Dim given, bool given_is_input, bool result_has_taps) {
  Window window;
  window.stride = ONE_OF(g, int, 1, 1, 2, 2, 3);
  window.dilation = ONE_OF(g, int, 1, 1, 1, 2, 3);
  window.padding = ONE_OF(g, int, 0, 0, 1, 1, 2, 4);
  int64_t taps = ONE_OF(g, int, 1, 2, 3, 3, 4, 5), reach = (taps - 1) * window.dilation + 1 - 2 * window.padding;
  Dim other = given_is_input ? floor_divide_dim(add_dims(given, fixed_dim(window.stride - reach)), window.stride)
                             : add_dims(scale_dim(given, window.stride),
                                        fixed_dim(reach - window.stride + below(g, window.stride)));
  other = keep_positive(other) ? other : fixed_dim(1);
  int own = add_label(plan, bit(GIVEN), given);
  int opposite = add_label(plan, bit(result_has_taps ? OTHER : RESULT), other);
  window.tap = add_label(plan, bit(result_has_taps ? RESULT : OTHER), fixed_dim(taps));
  window.input = given_is_input ? own : opposite;
  window.output = given_is_input ? opposite : own;
  plan->terms /= max_of(given.size, other.size);
  plan->product.windows[plan->product.window_count++] = window;
}

static void shuffle_tensor(Generator *g, Plan *plan, int tensor) {
  Plan before = *plan;
  int8_t order[MAX_RANK];
  shuffle_dims(g, order, before.shapes[tensor].rank);
  plan->shapes[tensor].rank = 0;
  for (int d = 0; d < before.shapes[tensor].rank; d++)
    add_dim(plan, tensor, before.product.labels[tensor][order[d]], before.shapes[tensor].dims[order[d]]);
}

static bool is_affordable(const Generator *g, const Plan *plan) {
  for (int tensor = OTHER; tensor <= RESULT; tensor++)
    if (plan->shapes[tensor].rank > RANK_LIMIT || element_count(&plan->shapes[tensor]) > g->element_limit)
      return false;
  return plan->terms <= 200 * g->element_limit;
}

static Node *build_plan(Generator *g, Plan plan, Node *given) {
  Node *other = narrowed(g, value_like(g, TYPE_F32, &plan.shapes[OTHER]), 10);
  given = narrowed(g, given, 10);
  if (one_in(g, 2))
    return build_product(g->graph, given, other, &plan.shapes[RESULT], &plan.product);
  Product exchanged = plan.product;
  for (int d = 0; d < MAX_RANK; d++) {
    exchanged.labels[LEFT][d] = plan.product.labels[OTHER][d];
    exchanged.labels[RIGHT][d] = plan.product.labels[GIVEN][d];
  }
  return build_product(g->graph, other, given, &plan.shapes[RESULT], &exchanged);
}

static Node *any_product(Generator *g, Node *x, Bits windowed) {
  const Bits summed = bit(GIVEN) | bit(OTHER), kept = bit(GIVEN) | bit(RESULT), stacked = summed | kept;
  bool given_is_input = !one_in(g, 3), result_has_taps = one_in(g, 3);
  int depth = x->shape.rank && !one_in(g, 8) ? below(g, x->shape.rank) : NONE;
  Plan plan = {.terms = 1};
  for (int d = 0; d < x->shape.rank; d++) {
    if (has_bit(windowed, d))
      add_window(g, &plan, x->shape.dims[d], given_is_input, result_has_taps);
    else
      add_label(&plan, d == depth ? summed : ONE_OF(g, Bits, kept, kept, kept, summed, stacked), x->shape.dims[d]);
  }
  for (int columns = ONE_OF(g, int, 0, 1, 1, 1, 1, 1, 2); columns > 0; columns--)
    add_label(&plan, bit(OTHER) | bit(RESULT), any_dim(g));
  for (int tensor = OTHER; tensor <= RESULT; tensor++)
    if (one_in(g, 2))
      shuffle_tensor(g, &plan, tensor);
  return is_affordable(g, &plan) ? build_plan(g, plan, tamed(g, build_cast(g->graph, x, TYPE_F32))) : NULL;
}

Node *product_step(Generator *g, Node *x) { return any_product(g, x, 0); }

Node *convolution_step(Generator *g, Node *x) {
  Bits windowed = 0;
  for (int d = x->shape.rank - 1, wanted = ONE_OF(g, int, 1, 2, 2, MAX_WINDOWS); d >= 0 && wanted; d--)
    if (!follows_rows(x->shape.dims[d]) && !one_in(g, 4)) {
      windowed |= bit(d);
      wanted--;
    }
  return any_product(g, x, windowed);
}
