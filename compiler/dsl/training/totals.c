// One pass classifies each node from its operands.
#include "dsl/training/totals.h"

#include "autodiff/custom.h"
#include "dsl/compose.h"
#include "dsl/training/linearization.h"
#include "dsl/training/loop_totals.h"
#include "dsl/variables.h"
#include "graph/attention.h"
#include "graph/scatter.h"

#include <string.h>

enum {
  MOST_ELEMENTS = 1024, // of a total, since the runtime adds them up after every step
  SEARCH_DEPTH = 8,     // paths through a graph multiply
  RECENT_WEIGHTS = 16,
};

struct Classifier {
  Arena *arena;
  Purpose purpose;
  LIST(Traits *) traits; // by node id; NULL for one that is yet to be classified
  Node *rows;            // stands for every read of the row count
  NodeList weights;
};

Classifier *create_classifier(Arena *arena, Purpose purpose) {
  Classifier *c = NEW(arena, Classifier);
  *c = (Classifier){.arena = arena, .purpose = purpose};
  return c;
}

const Traits *traits_of(const Classifier *c, const Node *x) { return c->traits.items[x->id]; }
static bool has_rule(const Traits *t, Combining rule) { return t->class == TOTAL && t->total.rule == rule; }
static bool is_single(const Node *x) { return element_count(&x->shape) == 1 && !has_rows(&x->shape); }

// A function without a row count does not say which dimension is the batch, so there only single numbers lack one.
static int count_batch_dims(const Node *x) {
  int count = 0;
  for (int d = 0; d < x->shape.rank; d++)
    count += per_row(x->shape.dims[d]).size ? 1 : 2 * follows_rows(x->shape.dims[d]); // as rows*rows has two
  return current_graph()->max_rows ? count : !is_single(x);
}

static bool keeps_values(const Node *x) {
  if (x->op == OP_CAST)
    return x->type == TYPE_F32 || (!is_float(x->operands[0]->type) && x->type == TYPE_I64);
  return x->op == OP_ARRANGE || x->op == OP_RESHAPE || (x->op == OP_DETACH && !note_of(x)->read_of);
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

static Dim terms_in_a_row(const Node *sum) {
  if (sum->op != OP_REDUCE_SUM)
    return fixed_dim(1);
  Dim terms = count_in_dims(&sum->operands[0]->shape, sum->as.reduced);
  return per_row(terms).size ? per_row(terms) : fixed_dim(terms.size / max_of(current_graph()->max_rows, 1));
}

static bool has_fixed_rows(const Node *x) {
  for (int d = 0; d < x->shape.rank; d++)
    if (is_dynamic(x->shape.dims[d]) && x->shape.dims[d].formula->op != SIZE_ROWS)
      return false;
  return true;
}

// x - mean(x) gives that mean, if it is along the dimensions of the sum.
static Node *centre_of(const Classifier *c, Node *difference, const Node *sum) {
  difference = is_single(sum) ? before_views(difference) : difference;
  Node *mean = difference->op == OP_SUB ? before_views(difference->operands[1]) : NULL;
  if (!mean || !note_of(mean)->is_mean || !has_rule(traits_of(c, mean), COMBINE_MEAN))
    return NULL;
  Node *sample = mean->operands[0]->operands[0];
  bool is_alike = mean->operands[0]->as.reduced == sum->as.reduced &&
                  same_shape(&sample->shape, &sum->operands[0]->shape) &&
                  same_shape(&sample->shape, &difference->shape);
  return is_alike && before_views(sample) == before_views(difference->operands[0]) ? mean : NULL;
}

// A sum of squares about the batch's own mean lacks the spread between the batches' means.
static Traits classify_sum(const Classifier *c, Node *x) {
  Traits traits = total_of(COMBINE_SUM, x);
  const Node *terms = x->op != OP_REDUCE_SUM ? x : is_single(x) ? before_views(x->operands[0]) : x->operands[0];
  Node *means[2] = {0};
  for (int i = 0; terms->op == OP_MUL && i < 2; i++)
    means[i] = centre_of(c, terms->operands[i], x);
  if (!means[0] || !means[1] || (c->purpose != FOR_SCORE && !has_fixed_rows(x->operands[0])))
    return traits;
  traits.total = (Total){COMBINE_CO_MOMENT, x, .means = {means[0], means[1]}, .terms = terms_in_a_row(x)};
  for (int i = 0; i < 2; i++)
    traits.total.means_learn[i] = traits_of(c, means[i])->learns;
  traits.class = c->purpose == FOR_UPDATE ? OPAQUE : TOTAL;
  return traits;
}

// The result has no batch dimension, and an operand has.
static Traits classify_reduction(const Classifier *c, Node *x) {
  bool adds = x->op == OP_REDUCE_SUM || x->op == OP_PRODUCT || only_sums_values(x);
  for (int i = 0; i < (only_sums_values(x) ? SCATTER_TABLE : x->operand_count); i++)
    if (traits_of(c, x->operands[i])->class != ROWWISE || count_batch_dims(x->operands[i]) != 1)
      return (Traits){.class = OPAQUE, .is_extensive = adds};
  if (x->op == OP_REDUCE_MAX || x->op == OP_REDUCE_MIN)
    return total_of(x->op == OP_REDUCE_MAX ? COMBINE_MAX : COMBINE_MIN, x);
  return adds ? classify_sum(c, x) : (Traits){.class = OPAQUE, .is_coupled = true};
}

// Two losses on the same labels have one weight, so they can share a gradient.
static Node *canonical_weight(Classifier *c, Node *weight) {
  for (int i = c->weights.count - 1; i >= 0 && i >= c->weights.count - RECENT_WEIGHTS; i--)
    if (is_same_value(c->weights.items[i], weight, SEARCH_DEPTH))
      return c->weights.items[i];
  PUSH(c->arena, c->weights, weight);
  return weight;
}

// A sum over the row count is a mean. Over another sum that does not learn, it is a weighted mean. In a function
// without rows, a dynamic size is such a weight.
static bool classify_quotient(Classifier *c, Node *x, Traits *traits) {
  Node *weight = before_views(x->operands[1]);
  const Traits *above = traits_of(c, x->operands[0]), *below = traits_of(c, weight);
  // Calls whose gradients are accumulated may differ in their other sizes too, which a run's batches never do.
  bool is_rows = below->is_rows && !(c->purpose == FOR_ACCUMULATION && below->has_size && is_single(x));
  if (is_rows && has_rule(above, COMBINE_SUM)) {
    *traits = total_of(COMBINE_MEAN, x);
    return true;
  }
  bool is_sum = has_rule(below, COMBINE_SUM) || (below->class == OPAQUE && weight->op == OP_REDUCE_SUM);
  is_sum |= c->purpose == FOR_ACCUMULATION && !current_graph()->max_rows && below->has_size && is_invariant(below);
  if (!is_single(x) || !is_sum || is_rows || below->learns ||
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

static bool is_small(const Classifier *c, const Node *x) {
  return !has_dynamic_dim(&x->shape) && (c->purpose == FOR_ACCUMULATION || element_count(&x->shape) <= MOST_ELEMENTS);
}

// Where totals are scalars, a formula may still stack several.
static bool fits_formula(const Classifier *c, const Node *x) {
  return c->purpose == FOR_UPDATE && traits_of(c, x)->class != DERIVED ? is_single(x) : is_small(c, x);
}

// An opaque term of a sum is averaged, and leaves the other terms exact.
static Traits classify_function(const Classifier *c, const Node *x) {
  Traits traits = {.class = is_small(c, x) && !is_random(x->op) ? DERIVED : OPAQUE};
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
                    (is_scatter(x->op) && follows_rows(x->shape.dims[picked_dim(x)]));
  bool sorts_rows = x->op == OP_SORT && follows_rows(x->operands[0]->shape.dims[x->as.sort.dim]);
  bool attends_to_rows = is_attention(x->op) && follows_rows(length_of(x->operands[KEY]));
  return scans_rows || picks_rows || sorts_rows || attends_to_rows || count_batch_dims(x) > 1;
}

// Degrees

// Gives the traits the degree that follows from these operands. False if there is none.
static bool inherit_degree(const Classifier *c, const Node *x, Op op, NodeList operands, Traits *traits) {
  const Degree *some = NULL;
  FOR_EACH (operand, operands)
    some = traits_of(c, operand)->degree.base ? &traits_of(c, operand)->degree : some;
  if (!some)
    return true;
  Degree *degrees = NEW_ARRAY(c->arena, Degree, operands.count);
  for (int i = 0; i < operands.count; i++)
    degrees[i] = traits_of(c, operands.items[i])->degree;
  if (find_degree(op, x->type, operands.count, operands.items, degrees, &traits->degree))
    return true;
  traits->class = OPAQUE;
  traits->sized_at = some->is_size ? x : NULL;
  traits->is_coupled |= !some->is_size;
  return false;
}

static NodeList operands_of(const Node *x) { return (NodeList){.items = x->operands, .count = x->operand_count}; }

// Of a value without a batch dimension: a power of the row count, or of a sum that does not learn.
static Degree degree_of_factor(Classifier *c, Node *x, const Traits *traits) {
  if (traits->is_rows)
    return (Degree){c->rows, 1, .is_positive = true, .is_size = true};
  if (!current_graph()->max_rows || traits->class == OPAQUE || is_invariant(traits))
    return (Degree){0};
  if (x->op == OP_REDUCE_SUM && count_batch_dims(x->operands[0]) > 0) {
    bool counts = x->operands[0]->op == OP_CAST && x->operands[0]->operands[0]->type == TYPE_BOOL;
    bool is_base = has_rule(traits, COMBINE_SUM) && is_single(x) && !traits->learns && !traits->same_as;
    return is_base ? (Degree){canonical_weight(c, x), 1, .is_positive = counts, .is_size = counts} : (Degree){0};
  }
  FOR_EACH (operand, operands_of(x))
    if (!is_invariant(traits_of(c, operand)) && (count_batch_dims(operand) > 0 || !traits_of(c, operand)->degree.base))
      return (Degree){0};
  Traits factor = {0};
  inherit_degree(c, x, x->op, operands_of(x), &factor);
  factor.degree.is_size |= factor.degree.power < 0;
  return factor.degree;
}

// Rows

static void inherit_flaws(Traits *traits, const Traits *operand) {
  traits->is_coupled |= operand->is_coupled || (operand->class == OPAQUE && !operand->sized_at);
  traits->sized_at = operand->sized_at ? operand->sized_at : traits->sized_at;
}

// Rows that are scaled by a sum over the batch add up to no sum of rows, unless the degree is known. An index that the
// row count shifts is no such scale.
static Traits classify_rowwise(const Classifier *c, const Node *x) {
  Traits traits = {.class = ROWWISE, .is_coupled = mixes_rows(x)};
  bool is_index = false;
  FOR_EACH (node, operands_of(x)) {
    const Traits *operand = traits_of(c, node);
    bool is_batchwide = count_batch_dims(node) == 0 && !is_invariant(operand);
    is_index |= operand->is_rows && !is_float(x->type);
    traits.is_coupled |= is_batchwide && !operand->degree.base;
    traits.is_coupled |= !inherit_blocks(c->arena, x, &traits.cuts, node, operand->cuts);
    if (is_batchwide ? operand->is_extensive && !operand->degree.base : operand->class == OPAQUE)
      traits.class = OPAQUE;
  }
  traits.is_coupled |= is_index;
  if (!is_index && traits.class == ROWWISE)
    inherit_degree(c, x, x->op, operands_of(x), &traits);
  return traits;
}

// The gathers that join batches move rows, and mix none.
static Traits classify_join(const Classifier *c, Node *x) {
  Traits traits = {.class = ROWWISE, .same_as = x};
  NodeList pieces = note_of(x)->pieces;
  inherit_degree(c, x, OP_CONCAT, pieces, &traits);
  FOR_EACH (piece, pieces) {
    inherit_flaws(&traits, traits_of(c, piece));
    join_blocks(c->arena, &traits.cuts, piece, traits_of(c, piece)->cuts);
    traits.class = traits_of(c, piece)->class == OPAQUE ? OPAQUE : traits.class;
  }
  return traits;
}

// Nor do those that part them again.
static bool classify_blocks(const Classifier *c, Node *x, Traits *traits) {
  Cuts cuts = {0};
  if (x->op != OP_GATHER || !takes_blocks(c->arena, x, traits_of(c, x->operands[0])->cuts, &cuts))
    return false;
  *traits = *traits_of(c, x->operands[0]);
  traits->same_as = x;
  traits->cuts = cuts;
  return true;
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
  bool detaches = x->op == OP_DETACH && !note_of(x)->read_of && !custom_gradient_of(x);
  if (depth == 0 || !(multiplies || detaches || x->op == OP_NEG || x->op == OP_ARRANGE || x->op == OP_RESHAPE))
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
  for (int f = before; detaches && f < factors->count; f++)
    factors->items[f].scalar = detach(factors->items[f].scalar);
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

// The sum of terms that differ in degree is the sum of their sums.
static Node *distribute(const Classifier *c, const Node *sum) {
  Node *terms = sum->operands[0];
  if (sum->op != OP_REDUCE_SUM || (terms->op != OP_ADD && terms->op != OP_SUB) || !traits_of(c, terms)->sized_at)
    return NULL;
  Node *first = graph_add_like(current_graph(), sum, &terms->operands[0]);
  return combine(terms->op, first, graph_add_like(current_graph(), sum, &terms->operands[1]));
}

// The pass

static void set_traits(Classifier *c, const Node *x, Traits traits) {
  while (c->traits.count <= x->id)
    PUSH(c->arena, c->traits, NULL);
  c->traits.items[x->id] = arena_copy(c->arena, &traits, sizeof traits);
}

// A row's position tells how many others come before it.
static Traits classify_leaf(Classifier *c, Node *x) {
  if (x->op == OP_ROWS) {
    Traits traits = total_of(COMBINE_SUM, x);
    traits.is_rows = true;
    c->rows = c->rows ? c->rows : x;
    return traits;
  }
  if (current_graph()->max_rows ? has_rows(&x->shape) : x->op == OP_INPUT && !is_single(x))
    return (Traits){.class = ROWWISE, .is_coupled = x->op == OP_POSITION};
  bool is_constant = (x->op == OP_CONSTANT || x->op == OP_POSITION) && !has_dynamic_dim(&x->shape);
  return (Traits){.class = is_constant ? CONSTANT : FIXED, .has_size = x->op == OP_SIZE};
}

static Traits traits_like(Classifier *c, Node *equal) {
  classify_up_to(c, equal);
  Traits traits = *traits_of(c, equal);
  traits.same_as = traits.same_as ? traits.same_as : equal;
  return traits;
}

// Rows of some degree give a total once the factor is divided out.
static Traits classify_scaled(Classifier *c, Node *x, Traits total, bool learns) {
  Degree degree = total.degree;
  Node *base = to_float(degree.base);
  Node *factor = degree.power == -1 ? base : combine(OP_POW, base, real(-degree.power));
  total.total.value = multiply(x, factor);
  total.degree = (Degree){0};
  total.learns = learns;
  FOR_EACH (operand, operands_of(x))
    inherit_flaws(&total, traits_of(c, operand));
  set_traits(c, total.total.value, total);
  return traits_like(c, divide(total.total.value, factor));
}

static Traits classify_total(Classifier *c, Node *x, bool learns) {
  Traits traits = classify_reduction(c, x);
  if (traits.total.rule == COMBINE_CO_MOMENT)
    return traits;
  Node *simpler = x->op == OP_REDUCE_SUM && x->type == TYPE_F32 && is_single(x) ? hoist_factors(c, x) : NULL;
  simpler = simpler ? simpler : distribute(c, x);
  if (simpler)
    return traits_like(c, simpler);
  if (traits.class == TOTAL && inherit_degree(c, x, x->op, operands_of(x), &traits) && traits.degree.base)
    return classify_scaled(c, x, traits, learns);
  return traits;
}

// Of a value without a batch dimension. One that cannot be linearized is still summed if it is a sum.
static Traits classify_custom(Classifier *c, Node *x) {
  bool combines = c->purpose == FOR_ACCUMULATION && current_graph()->max_rows;
  bool has_few = is_small(c, x) && element_count(&x->shape) <= MOST_BACKWARD_PASSES;
  Node *linear = combines && has_few ? linearize(x) : NULL;
  if (linear)
    return traits_like(c, linear);
  return combines && has_rule(traits_of(c, x->operands[0]), COMBINE_SUM) ? total_of(COMBINE_SUM, x)
                                                                         : (Traits){.class = OPAQUE};
}

static Traits classify_inner(Classifier *c, Node *x, bool learns) {
  if (note_of(x)->textbook)
    return traits_like(c, note_of(x)->textbook);
  if (note_of(x)->pieces.count)
    return classify_join(c, x);
  if (op_kind(x->op) == KIND_LOOP && x->op != OP_ELEMENT)
    return classify_loop_node(c, x, count_batch_dims(x) > 0);
  if (is_random(x->op) && has_rows(&x->shape)) // its position only picks the draw
    return (Traits){.class = ROWWISE, .same_as = x};
  bool is_constant = true, is_fixed = true, has_rowwise_operand = false;
  FOR_EACH (node, operands_of(x)) {
    const Traits *operand = traits_of(c, node);
    is_constant &= operand->class == CONSTANT;
    is_fixed &= is_invariant(operand);
    has_rowwise_operand |= !is_invariant(operand) && count_batch_dims(node) > 0;
  }
  if (custom_gradient_of(x) && c->purpose != FOR_SCORE && count_batch_dims(x) == 0 && !is_fixed)
    return classify_custom(c, x);
  if (is_fixed && !has_rows(&x->shape))
    return (Traits){.class = is_constant && !custom_gradient_of(x) && !has_dynamic_dim(&x->shape) ? CONSTANT : FIXED};
  Traits traits;
  if (count_batch_dims(x) > 0)
    return classify_blocks(c, x, &traits) ? traits : classify_rowwise(c, x);
  return has_rowwise_operand ? classify_total(c, x, learns) : classify_batchwide(c, x);
}

// What went into a variable is no part of what reads it.
static NodeList sources_of(const Node *x) { return note_of(x)->read_of ? (NodeList){0} : operands_of(x); }

// A custom gradient that scales rows by the row count makes them depend on it, though their values do not. The callback
// may use the node itself, so that has its traits already.
static void look_into_callback(Classifier *c, const Node *x) {
  const CustomGradient *custom = custom_gradient_of(x);
  for (int i = 0; i < custom->count; i++) {
    if (!custom->gradients[i] || !has_rows(&custom->gradients[i]->shape))
      continue;
    classify_up_to(c, custom->gradients[i]);
    const Traits *gradient = traits_of(c, custom->gradients[i]);
    if (!gradient->is_coupled && (gradient->sized_at || gradient->degree.is_size))
      c->traits.items[x->id]->sized_at = custom->gradients[i];
  }
}

static void classify(Classifier *c, Node *x) {
  NodeList sources = sources_of(x);
  bool learns = may_learn(x);
  for (int i = 0; i < sources.count; i++)
    learns |= traits_of(c, sources.items[i])->learns && may_pass_gradient(x, i);
  Traits traits = sources.count ? classify_inner(c, x, learns) : classify_leaf(c, x);
  traits.learns = learns;
  FOR_EACH (source, sources)
    traits.has_size |= traits_of(c, source)->has_size;
  if (traits.total.rule == COMBINE_CO_MOMENT && !traits.same_as)
    sources = (NodeList){.items = traits.total.means, .count = 2};
  for (int i = 0; !traits.same_as && i < sources.count; i++)
    inherit_flaws(&traits, traits_of(c, sources.items[i]));
  if (count_batch_dims(x) == 0)
    traits.degree = degree_of_factor(c, x, &traits);
  set_traits(c, x, traits);
  if (custom_gradient_of(x) && has_rows(&x->shape) && c->purpose == FOR_ACCUMULATION)
    look_into_callback(c, x);
}

static bool is_classified(const Classifier *c, const Node *x) { return x->id < c->traits.count && traits_of(c, x); }

// Depth first, on a stack of its own, since a model's loop can make a chain of any length.
void classify_up_to(Classifier *c, Node *x) {
  NodeList stack = {0};
  PUSH(c->arena, stack, x);
  while (stack.count > 0) {
    int height = stack.count;
    Node *top = stack.items[height - 1];
    NodeList sources = sources_of(top);
    FOR_EACH (source, sources)
      if (!is_classified(c, source) && !is_classified(c, top))
        PUSH(c->arena, stack, source);
    if (stack.count > height)
      continue;
    if (!is_classified(c, top))
      classify(c, top);
    stack.count--;
  }
}
