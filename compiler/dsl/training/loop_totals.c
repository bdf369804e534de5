#include "dsl/training/loop_totals.h"

#include "dsl/compose.h"
#include "graph/loops.h"

static const Traits opaque = {.class = OPAQUE};

// The traits of x, whose elements are values with these traits, or sums of them.
static Traits gathered(const Traits *values, Node *x, bool has_batch) {
  if (has_batch)
    return values->class == OPAQUE || values->degree.base ? opaque : (Traits){.class = ROWWISE};
  if (is_invariant(values))
    return (Traits){.class = FIXED};
  Combining rule = values->total.rule;
  if (values->class != TOTAL || (rule != COMBINE_MEAN && rule != COMBINE_SUM))
    return opaque;
  return (Traits){.class = TOTAL, .total = {.rule = rule, .value = x}, .is_extensive = values->is_extensive};
}

// What each iteration adds to the carried value, if nothing else in the loop reads that; or NULL.
static Node *term_of_running_sum(const Node *next) {
  const Node *sum = next->operands[0], *carry = next->operands[1];
  if (sum->op != OP_ADD || (sum->operands[0] == carry) == (sum->operands[1] == carry))
    return NULL;
  for (int id = carry->id; id < next->id; id++) {
    const Node *node = current_graph()->nodes.items[id];
    for (int i = 0; node != sum && i < node->operand_count; i++)
      if (node->operands[i] == carry || node->operands[i] == sum)
        return NULL;
  }
  return sum->operands[sum->operands[0] == carry];
}

static bool is_zero_constant(Node *x) {
  while (op_kind(x->op) == KIND_VIEW)
    x = x->operands[0];
  return x->op == OP_CONSTANT && x->as.constant.integer == 0;
}

// A mean over a dynamic size is a ratio. A sum of such means is one too, if every iteration has the same count.
static bool is_mean_over_sizes(const Classifier *c, const Traits *term) {
  if (term->class != TOTAL || term->total.rule != COMBINE_RATIO)
    return false;
  const Node *count = term->total.weight;
  Arena *arena = arena_create();
  bool varies = find_loops(arena, current_graph()).loop[count->id] != NULL;
  arena_destroy(arena);
  return !varies && (traits_of(c, count)->is_rows || is_invariant(traits_of(c, count)));
}

static Traits classify_next(const Classifier *c, Node *next, bool has_batch) {
  const Traits *value = traits_of(c, next->operands[0]);
  if (has_batch || is_invariant(value))
    return gathered(value, next, has_batch);
  Node *term = term_of_running_sum(next), *initial = next->operands[1]->operands[0];
  if (term && is_mean_over_sizes(c, traits_of(c, term)))
    return (Traits){.class = TOTAL, .total = traits_of(c, term)->total};
  Traits traits = term ? gathered(traits_of(c, term), next, false) : opaque;
  return traits.total.rule == COMBINE_MEAN || is_zero_constant(initial) ? traits : opaque;
}

static const Node *value_of_result(const Node *result) {
  const Node *end = result->operands[1];
  for (int i = 1; result->op == OP_FINAL && i < end->operand_count; i++)
    if (end->operands[i]->operands[1] == result->operands[0])
      return end->operands[i];
  return result->operands[0];
}

Traits classify_loop_node(const Classifier *c, Node *x, bool has_batch) {
  const Traits *first = traits_of(c, x->operands[0]);
  if (x->op == OP_LOOP)
    return (Traits){.class = FIXED, .is_coupled = follows_rows(x->as.loop.count)};
  if (x->op == OP_END_LOOP)
    return (Traits){.class = FIXED};
  if (x->op == OP_CARRY)
    return has_batch || is_invariant(first) ? gathered(first, x, has_batch) : opaque;
  if (x->op == OP_NEXT)
    return classify_next(c, x, has_batch);
  if (!has_batch && traits_of(c, x->operands[1])->is_coupled)
    return opaque;
  const Traits *values = traits_of(c, value_of_result(x));
  if (x->op != OP_FINAL || values->class != TOTAL || values->total.rule != COMBINE_RATIO)
    return gathered(values, x, has_batch);
  Traits ratio = {.class = TOTAL, .total = values->total};
  ratio.total.value = multiply(x, to_float(ratio.total.weight));
  return ratio;
}
