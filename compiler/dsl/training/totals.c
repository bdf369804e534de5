// One pass classifies each node from its operands.
#include "dsl/training/totals.h"

#include "autodiff/custom.h"
#include "dsl/compose.h"
#include "dsl/variables.h"
#include "graph/attention.h"

#include <string.h>

enum {
  MOST_ELEMENTS = 1024, // of a total, since the runtime adds them up after every step
  SEARCH_DEPTH = 8,     // paths through a graph multiply
  RECENT_WEIGHTS = 16,
};

struct Classifier {
  Arena *arena;
  bool for_gradient;
  LIST(Traits *) traits; // by node id; NULL for one that is yet to be classified
  int classified;        // all nodes below this id have been
  NodeList weights;
};

Classifier *create_classifier(Arena *arena, bool for_gradient) {
  Classifier *c = NEW(arena, Classifier);
  *c = (Classifier){.arena = arena, .for_gradient = for_gradient};
  return c;
}

const Traits *traits_of(const Classifier *c, const Node *x) { return c->traits.items[x->id]; }
static bool has_rule(const Traits *t, Combining rule) { return t->class == TOTAL && t->total.rule == rule; }
static bool is_single(const Node *x) { return element_count(&x->shape) == 1 && !has_rows(&x->shape); }

// A function without a row count does not say which dimension is the batch, so there only single numbers lack one.
static int count_batch_dims(const Node *x) {
  int count = 0;
  for (int d = 0; d < x->shape.rank; d++)
    count += follows_rows(x->shape.dims[d]);
  return current_graph()->max_rows ? count : !is_single(x);
}

static bool keeps_values(const Node *x) {
  if (x->op == OP_CAST)
    return x->type == TYPE_F32 || (!is_float(x->operands[0]->type) && x->type == TYPE_I64);
  return x->op == OP_ARRANGE || x->op == OP_RESHAPE || (x->op == OP_DETACH && !note_of(x)->read_of);
}

static Node *before_views(Node *x) {
  while (x->op == OP_ARRANGE || x->op == OP_RESHAPE)
    x = x->operands[0];
  return x;
}

static bool is_same_value(const Node *a, const Node *b, int depth) {
  if (a == b || depth == 0 || a->op != b->op || a->type != b->type || a->operand_count != b->operand_count)
    return a == b;
  bool is_same = !is_random(a->op) && same_shape(&a->shape, &b->shape) &&
                 memcmp((const char *)&a->as, (const char *)&b->as, sizeof(a->as)) == 0;
  for (int i = 0; is_same && i < a->operand_count; i++)
    is_same = is_same_value(a->operands[i], b->operands[i], depth - 1);
  return is_same;
}

// Totals

static Traits total_of(Combining rule, Node *value) {
  return (Traits){.class = TOTAL, .total = {.rule = rule, .value = value}, .is_extensive = rule == COMBINE_SUM};
}

static int64_t terms_in_a_row(const Node *sum) {
  if (sum->op != OP_REDUCE_SUM)
    return 1;
  return element_count(&sum->operands[0]->shape) / element_count(&sum->shape) / max_of(current_graph()->max_rows, 1);
}

// x - mean(x) gives that mean, if it is along these dimensions.
static Node *centre_of(Node *difference, Bits dims) {
  difference = before_views(difference);
  Node *mean = difference->op == OP_SUB ? before_views(difference->operands[1]) : NULL;
  if (!mean || !note_of(mean)->is_mean)
    return NULL;
  const Node *sum = mean->operands[0];
  return sum->as.reduced == dims && before_views(sum->operands[0]) == before_views(difference->operands[0]) ? mean
                                                                                                            : NULL;
}

// A sum of squares about the batch's own mean lacks the spread between the batches' means.
static Traits classify_sum(const Classifier *c, Node *x) {
  Traits traits = total_of(COMBINE_SUM, x);
  const Node *terms = x->op == OP_REDUCE_SUM ? before_views(x->operands[0]) : x;
  Node *means[2] = {0};
  for (int i = 0; terms->op == OP_MUL && i < 2; i++)
    means[i] = centre_of(terms->operands[i], x->as.reduced);
  if (!means[0] || !means[1])
    return traits;
  traits.total = (Total){COMBINE_CO_MOMENT, x, .means = {means[0], means[1]}, .terms = terms_in_a_row(x)};
  traits.class = c->for_gradient ? OPAQUE : TOTAL;
  return traits;
}

// The result has no batch dimension, and an operand has.
static Traits classify_reduction(const Classifier *c, Node *x) {
  bool adds = x->op == OP_REDUCE_SUM || x->op == OP_PRODUCT || x->op == OP_SCATTER_ADD;
  for (int i = 0; i < x->operand_count; i++)
    if (traits_of(c, x->operands[i])->class != ROWWISE || count_batch_dims(x->operands[i]) != 1)
      return (Traits){.class = OPAQUE, .is_extensive = adds};
  if (x->op == OP_REDUCE_MAX || x->op == OP_REDUCE_MIN)
    return total_of(x->op == OP_REDUCE_MAX ? COMBINE_MAX : COMBINE_MIN, x);
  return adds ? classify_sum(c, x) : (Traits){.class = OPAQUE};
}

// Two losses on the same labels have one weight, so they can share a gradient.
static Node *canonical_weight(Classifier *c, Node *weight) {
  for (int i = c->weights.count - 1; i >= 0 && i >= c->weights.count - RECENT_WEIGHTS; i--)
    if (is_same_value(c->weights.items[i], weight, SEARCH_DEPTH))
      return c->weights.items[i];
  PUSH(c->arena, c->weights, weight);
  return weight;
}

// A sum over the row count is a mean. Over another sum that does not learn, it is a weighted mean.
static bool classify_quotient(Classifier *c, Node *x, Traits *traits) {
  Node *weight = before_views(x->operands[1]);
  const Traits *above = traits_of(c, x->operands[0]), *below = traits_of(c, weight);
  if (below->is_rows && has_rule(above, COMBINE_SUM)) {
    *traits = total_of(COMBINE_MEAN, x);
    return true;
  }
  bool is_sum = has_rule(below, COMBINE_SUM) || (below->class == OPAQUE && weight->op == OP_REDUCE_SUM);
  if (!is_single(x) || !is_sum || below->is_rows || below->learns ||
      !(has_rule(above, COMBINE_SUM) || (above->class == OPAQUE && above->is_extensive)))
    return false;
  *traits = total_of(COMBINE_RATIO, x->operands[0]);
  traits->total.weight = canonical_weight(c, weight);
  traits->total.terms = terms_in_a_row(weight);
  return true;
}

static bool combine_alike(const Traits *a, const Traits *b) {
  return a->class == TOTAL && has_rule(b, a->total.rule) && a->total.weight == b->total.weight;
}

// The operand whose rule the node keeps, or NULL.
static const Traits *find_heir(const Classifier *c, const Node *x) {
  const Traits *a = traits_of(c, x->operands[0]), *b = traits_of(c, x->operands[x->operand_count - 1]);
  const Traits *total = a->class == TOTAL ? a : b, *other = total == a ? b : a;
  Combining rule = total->total.rule;
  if (total->class != TOTAL || rule == COMBINE_CO_MOMENT || (rule == COMBINE_RATIO && !is_single(x)))
    return NULL;
  if (keeps_values(x) || x->op == OP_SLICE)
    return total;
  if (rule == COMBINE_MAX || rule == COMBINE_MIN)
    return x->op == (rule == COMBINE_MAX ? OP_REDUCE_MAX : OP_REDUCE_MIN) ||
                   (x->op == OP_REDUCE_SUM && is_single(x->operands[0]))
               ? total
               : NULL;
  if (x->op == OP_ADD || x->op == OP_SUB)
    return combine_alike(a, b) || (rule == COMBINE_MEAN && is_invariant(other)) ? total : NULL;
  bool scales = (x->op == OP_MUL || x->op == OP_PRODUCT || (x->op == OP_DIV && total == a)) && is_invariant(other);
  return scales || x->op == OP_NEG || x->op == OP_REDUCE_SUM ? total : NULL;
}

// A linear function of ratios is that function of their numerators, over the same weight.
static Node *numerator_of(const Classifier *c, const Node *x) {
  Node *numerator = graph_add_like(current_graph(), x, x->operands);
  for (int i = 0; i < x->operand_count; i++)
    if (has_rule(traits_of(c, x->operands[i]), COMBINE_RATIO))
      numerator->operands[i] = traits_of(c, x->operands[i])->total.value;
  return numerator;
}

static bool is_small(const Node *x) { return element_count(&x->shape) <= MOST_ELEMENTS; }

// A total has one gradient, so there it is one number. A formula may still stack several.
static bool fits_formula(const Classifier *c, const Node *x) {
  return c->for_gradient && traits_of(c, x)->class != DERIVED ? is_single(x) : is_small(x);
}

// An opaque term of a sum is averaged, and leaves the other terms exact.
static Traits classify_function(const Classifier *c, const Node *x) {
  Traits traits = {.class = is_small(x) && !is_random(x->op) ? DERIVED : OPAQUE};
  int extensive = 0, opaque = 0;
  for (int i = 0; i < x->operand_count; i++) {
    const Traits *operand = traits_of(c, x->operands[i]);
    extensive += operand->is_extensive;
    opaque += operand->class == OPAQUE;
    if (operand->class != CONSTANT && !fits_formula(c, x->operands[i]))
      traits.class = OPAQUE;
  }
  bool is_beside_total = (x->op == OP_ADD || x->op == OP_SUB) && opaque == 1 &&
                         !is_invariant(traits_of(c, x->operands[0])) && !is_invariant(traits_of(c, x->operands[1]));
  if (opaque > 0 && !is_beside_total)
    traits.class = OPAQUE;
  traits.is_extensive = x->op == OP_DIV ? extensive == 1 : extensive > 0;
  return traits;
}

// Neither the node nor its operands have a batch dimension, and it depends on the batch.
static Traits classify_batchwide(Classifier *c, Node *x) {
  Traits traits;
  if (custom_gradient_of(x) && c->for_gradient)
    return (Traits){.class = OPAQUE};
  if (x->op == OP_DIV && classify_quotient(c, x, &traits))
    return traits;
  const Traits *heir = find_heir(c, x);
  if (!heir)
    return classify_function(c, x);
  traits = (Traits){.class = TOTAL, .total = heir->total, .is_extensive = heir->is_extensive};
  traits.total.value = heir->total.rule == COMBINE_RATIO ? numerator_of(c, x) : x;
  traits.is_rows = heir->is_rows;
  for (int i = 0; i < x->operand_count; i++)
    traits.is_rows &= traits_of(c, x->operands[i])->is_rows || is_invariant(traits_of(c, x->operands[i]));
  return traits;
}

static bool mixes_rows(const Node *x) {
  bool scans_rows = x->op == OP_SCAN && follows_rows(x->shape.dims[0]);
  bool picks_rows = (x->op == OP_GATHER && follows_rows(x->operands[0]->shape.dims[picked_dim(x)])) ||
                    (x->op == OP_SCATTER_ADD && follows_rows(x->shape.dims[picked_dim(x)]));
  bool attends_to_rows = is_attention(x->op) && follows_rows(length_of(x->operands[KEY]));
  return scans_rows || picks_rows || attends_to_rows || count_batch_dims(x) > 1;
}

// Rows that are scaled by a sum over the batch add up to no sum of rows. An index that the row count shifts is no such
// scale.
static Traits classify_rowwise(const Classifier *c, const Node *x) {
  Traits traits = {.class = ROWWISE, .is_coupled = mixes_rows(x)};
  for (int i = 0; i < x->operand_count; i++) {
    const Traits *operand = traits_of(c, x->operands[i]);
    bool is_batchwide = count_batch_dims(x->operands[i]) == 0 && !is_invariant(operand);
    traits.is_coupled |= is_batchwide;
    bool is_offset = operand->is_rows && !is_float(x->type);
    if (is_batchwide ? operand->is_extensive && !is_offset : operand->class == OPAQUE)
      traits.class = OPAQUE;
  }
  return traits;
}

// The gathers that join batches move rows, and mix none.
static Traits classify_join(const Classifier *c, Node *x) {
  Traits traits = {.class = ROWWISE, .same_as = x};
  FOR_EACH (piece, note_of(x)->pieces) {
    traits.is_coupled |= traits_of(c, piece)->is_coupled;
    traits.class = traits_of(c, piece)->class == OPAQUE ? OPAQUE : traits.class;
  }
  return traits;
}

// Hoisting: sum(x * (mask / sum(mask))) is sum(x * mask) / sum(mask).

typedef struct {
  Op op; // OP_MUL or OP_DIV
  Node *scalar;
} Factor;

typedef LIST(Factor) FactorList;

// x without the factors that are one number for the whole batch.
static Node *without_factors(const Classifier *c, Node *x, FactorList *factors, int depth) {
  bool multiplies = x->op == OP_MUL || x->op == OP_DIV;
  if (depth == 0 || !(multiplies || x->op == OP_NEG || x->op == OP_ARRANGE || x->op == OP_RESHAPE))
    return x;
  for (int i = x->op == OP_DIV; multiplies && i < 2; i++) {
    Node *scalar = before_views(x->operands[i]);
    if (is_single(scalar) && !is_invariant(traits_of(c, scalar))) {
      PUSH(c->arena, *factors, (Factor){x->op, scalar});
      return without_factors(c, x->operands[1 - i], factors, depth - 1);
    }
  }
  int before = factors->count;
  Node *operands[] = {without_factors(c, x->operands[0], factors, depth - 1), x->operands[x->operand_count - 1]};
  if (x->op == OP_MUL)
    operands[1] = without_factors(c, x->operands[1], factors, depth - 1);
  return factors->count > before ? graph_add_like(current_graph(), x, operands) : x;
}

static Node *hoist_factors(const Classifier *c, const Node *sum) {
  FactorList factors = {0};
  Node *terms = without_factors(c, sum->operands[0], &factors, SEARCH_DEPTH);
  Node *result = factors.count ? graph_add_like(current_graph(), sum, &terms) : NULL;
  FOR_EACH (factor, factors)
    result = combine(factor.op, result, reshape(factor.scalar, &sum->shape));
  return result;
}

// The pass

static void classify(Classifier *c, Node *x);

static void classify_from(Classifier *c, int first, int end) {
  while (c->traits.count < end)
    PUSH(c->arena, c->traits, NULL);
  for (int id = first; id < end; id++)
    if (!c->traits.items[id])
      classify(c, current_graph()->nodes.items[id]);
}

static Traits classify_leaf(Node *x) {
  if (x->op == OP_ROWS) {
    Traits traits = total_of(COMBINE_SUM, x);
    traits.is_rows = true;
    return traits;
  }
  if (current_graph()->max_rows ? has_rows(&x->shape) : x->op == OP_INPUT && !is_single(x))
    return (Traits){.class = ROWWISE};
  return (Traits){.class = x->op == OP_CONSTANT || x->op == OP_POSITION ? CONSTANT : FIXED};
}

static Traits traits_like(const Classifier *c, Node *equal) {
  Traits traits = *traits_of(c, equal);
  traits.same_as = traits.same_as ? traits.same_as : equal;
  return traits;
}

static Traits classify_inner(Classifier *c, Node *x) {
  if (note_of(x)->textbook)
    return traits_like(c, note_of(x)->textbook);
  if (note_of(x)->pieces.count)
    return classify_join(c, x);
  bool is_constant = true, is_fixed = true, has_rowwise_operand = false;
  for (int i = 0; i < x->operand_count; i++) {
    const Traits *operand = traits_of(c, x->operands[i]);
    is_constant &= operand->class == CONSTANT;
    is_fixed &= is_invariant(operand);
    has_rowwise_operand |= !is_invariant(operand) && count_batch_dims(x->operands[i]) > 0;
  }
  if (is_fixed && !has_rows(&x->shape))
    return (Traits){.class = is_constant ? CONSTANT : FIXED};
  if (count_batch_dims(x) > 0)
    return classify_rowwise(c, x);
  if (!has_rowwise_operand)
    return classify_batchwide(c, x);
  int first = current_graph()->nodes.count;
  Node *hoisted = x->op == OP_REDUCE_SUM && x->type == TYPE_F32 && is_single(x) ? hoist_factors(c, x) : NULL;
  if (!hoisted || classify_reduction(c, x).total.rule == COMBINE_CO_MOMENT)
    return classify_reduction(c, x);
  classify_from(c, first, current_graph()->nodes.count);
  return traits_like(c, hoisted);
}

// What went into a variable is no part of what reads it.
static void classify(Classifier *c, Node *x) {
  bool is_leaf = x->operand_count == 0 || note_of(x)->read_of;
  Traits traits = is_leaf ? classify_leaf(x) : classify_inner(c, x);
  traits.learns = may_learn(x);
  for (int i = 0; !is_leaf && i < x->operand_count; i++) {
    const Traits *operand = traits_of(c, x->operands[i]);
    traits.learns |= operand->learns && may_pass_gradient(x, i);
    traits.is_coupled |= !traits.same_as && (operand->is_coupled || operand->class == OPAQUE);
  }
  if (has_rule(&traits, COMBINE_CO_MOMENT))
    traits.is_coupled =
        traits_of(c, traits.total.means[0])->is_coupled || traits_of(c, traits.total.means[1])->is_coupled;
  c->traits.items[x->id] = arena_copy(c->arena, &traits, sizeof traits);
}

void classify_up_to(Classifier *c, const Node *x) {
  classify_from(c, c->classified, x->id + 1);
  c->classified = (int)max_of(c->classified, x->id + 1);
}
