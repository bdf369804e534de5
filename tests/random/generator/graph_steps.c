// The ways in which a random graph grows. Operands stay inside the domain of each function.
#include "autodiff/autodiff.h"
#include "dynamic_sizes.h"
#include "graph.h"
#include "graph/attention.h"

static Node *as_float(Generator *g, Node *x) { return tamed(g, build_cast(g->graph, x, TYPE_F32)); }
static Node *as_number(Generator *g, Node *x) { return x->type == TYPE_BOOL ? as_float(g, x) : x; }

static Node *partner(Generator *g, const Node *x) {
  if (x->type != TYPE_BOOL && one_in(g, 5))
    return build_number_like(g->graph, x, is_float(x->type) ? ONE_OF(g, double, 0, 1, -1, 2, 0.3) : below(g, 4));
  return value_like(g, x->type, &x->shape);
}

static Node *away_from_zero(Generator *g, Node *x) {
  Node *size = one_in(g, 2) ? build_unary(g->graph, OP_ABS, x) : build_binary(g->graph, OP_MUL, x, x);
  return with_number(g->graph, OP_ADD, size, 0.5);
}

static Node *within_one(Generator *g, Node *x) {
  if (one_in(g, 2))
    return build_unary(g->graph, OP_TANH, x);
  return with_number(g->graph, OP_MAX, with_number(g->graph, OP_MIN, x, 1), -1);
}

// Elementwise

static Node *cheap_unary_step(Generator *g, Node *x) {
  Op op = ONE_OF(g, Op, OP_NEG, OP_ABS, OP_RELU, OP_RELU, OP_COPY, OP_DETACH);
  return build_unary(g->graph, op, as_number(g, x));
}

static Node *costly_unary_step(Generator *g, Node *x) {
  Op op = ONE_OF(g, Op, OP_SQRT, OP_LOG, OP_LOG1P, OP_EXP, OP_SIN, OP_COS, OP_TANH, OP_ERF, OP_SIGMOID, OP_EXPM1,
                 OP_FLOOR, OP_ROUND);
  x = as_float(g, x);
  if (op == OP_SQRT || op == OP_LOG || op == OP_LOG1P)
    x = away_from_zero(g, x);
  return build_unary(g->graph, op, op == OP_EXP || op == OP_EXPM1 ? with_number(g->graph, OP_MIN, x, 2) : x);
}

static Node *binary_step(Generator *g, Node *x) {
  Op op = x->type == TYPE_BOOL ? ONE_OF(g, Op, OP_MIN, OP_MAX)
                               : ONE_OF(g, Op, OP_ADD, OP_ADD, OP_SUB, OP_MUL, OP_MUL, OP_MIN, OP_MAX);
  Node *other = partner(g, x);
  return one_in(g, 2) ? build_binary(g->graph, op, x, other) : build_binary(g->graph, op, other, x);
}

static Node *quotient_step(Generator *g, Node *x) {
  if (!is_float(x->type) && x->type != TYPE_BOOL && one_in(g, 2))
    return build_binary(g->graph, OP_QUOTIENT, x, partner(g, x));
  x = as_float(g, x);
  Node *other = partner(g, x);
  if (one_in(g, 4)) {
    Node *base = away_from_zero(g, within_one(g, x));
    return build_binary(g->graph, OP_POW, base, within_one(g, other));
  }
  if (one_in(g, 6))
    return with_number(g->graph, OP_POW, within_one(g, x), below(g, 4));
  if (one_in(g, 6))
    return build_binary(g->graph, OP_RESCALE, x, other);
  Op op = ONE_OF(g, Op, OP_DIV, OP_DIV, OP_DIV, OP_DIV, OP_ATAN2, OP_FMOD);
  return build_binary(g->graph, op, x, away_from_zero(g, other));
}

static Node *ternary_step(Generator *g, Node *x) {
  x = as_float(g, x);
  Node *b = partner(g, x);
  Node *c = partner(g, x);
  return build_ternary(g->graph, ONE_OF(g, Op, OP_FMA, OP_FMA, OP_WITH_SLOPE), x, b, c);
}

static Node *comparison_step(Generator *g, Node *x) {
  Op op = ONE_OF(g, Op, OP_LT, OP_LT, OP_LE, OP_LE, OP_EQ, OP_NE);
  return build_binary(g->graph, op, x, partner(g, x));
}

static Node *select_step(Generator *g, Node *x) {
  Node *condition = x->type == TYPE_BOOL ? x : comparison_step(g, x);
  Node *a = one_in(g, 2) ? x : value_like(g, any_type(g), &x->shape);
  return build_ternary(g->graph, OP_SELECT, condition, a, partner(g, a));
}

static Node *cast_step(Generator *g, Node *x) {
  return build_cast(g->graph, x,
                    is_float(x->type) ? ONE_OF(g, Type, TYPE_I32, TYPE_I64, TYPE_U8, TYPE_BOOL) : any_type(g));
}

// Views

static Node *permute_step(Generator *g, Node *x) {
  int8_t order[MAX_RANK];
  shuffle_dims(g, order, x->shape.rank);
  return build_permute(g->graph, x, order);
}

static Node *broadcast_step(Generator *g, Node *x) {
  int place = below(g, x->shape.rank + 1);
  Shape shape = with_dim(&x->shape, place, any_dim(g));
  return fits(g, &shape) ? build_spread(g->graph, x, &shape, bit(place)) : NULL;
}

static Node *slice_step(Generator *g, Node *x) {
  int dim = any_fixed_place(g, x);
  if (dim == NONE)
    return NULL;
  int64_t whole = x->shape.dims[dim].size, size = any_fixed_dim(g).size;
  if (size >= whole)
    size = 1 + below(g, whole);
  return build_slice(g->graph, x, dim, below(g, whole - size + 1), size);
}

static Node *reshape_step(Generator *g, Node *x) {
  Shape shape = any_regrouping(g, x->shape);
  return build_reshape(g->graph, x, &shape);
}

static Node *view_chain_step(Generator *g, Node *x) {
  for (int views = 1 + below(g, 4); views > 0; views--) {
    Node *view =
        ONE_OF(g, Step *, permute_step, permute_step, reshape_step, reshape_step, slice_step, broadcast_step)(g, x);
    x = view ? view : x;
  }
  return x;
}

// Reductions

static Node *reduced(Generator *g, Node *x, Bits dims) {
  bool sums = type_bytes(x->type) > 1 && !one_in(g, 3);
  return tamed(g, build_reduce(g->graph, sums ? OP_REDUCE_SUM : ONE_OF(g, Op, OP_REDUCE_MAX, OP_REDUCE_MIN), x, dims));
}

static Node *reduce_step(Generator *g, Node *x) { return x->shape.rank ? reduced(g, x, any_dims(g, x)) : NULL; }

// Reductions that go back into their operand, as in a softmax or a norm.
static Node *normalize_step(Generator *g, Node *x) {
  if (!x->shape.rank)
    return NULL;
  Bits dims = any_dims(g, x);
  x = as_number(g, x);
  for (int rounds = 1 + below(g, 2); rounds > 0; rounds--) {
    Node *term = one_in(g, 2) ? x : tamed(g, binary_step(g, x));
    Node *summary = build_spread(g->graph, reduced(g, term, dims), &x->shape, dims);
    x = tamed(g, build_binary(g->graph, ONE_OF(g, Op, OP_SUB, OP_MUL), x, summary));
  }
  return x;
}

// Compares a value with its own maximum, so code that computes it twice must round it alike.
static Node *argmax_step(Generator *g, Node *x) {
  if (!x->shape.rank)
    return NULL;
  Graph *graph = g->graph;
  int dim = below(g, x->shape.rank);
  Node *largest = build_spread(graph, build_reduce(graph, OP_REDUCE_MAX, x, bit(dim)), &x->shape, bit(dim));
  Node *wins = build_binary(graph, OP_EQ, x, largest), *index = build_index_along(graph, &x->shape, dim);
  Node *candidates =
      build_ternary(graph, OP_SELECT, wins, index, build_number_like(graph, index, (double)x->shape.dims[dim].size));
  return build_reduce(graph, OP_REDUCE_MIN, candidates, bit(dim));
}

// Other structures

static Node *concat_step(Generator *g, Node *x) {
  int dim = any_fixed_place(g, x), count = 2 + below(g, 3), own = below(g, count);
  if (dim == NONE || count * element_count(&x->shape) > g->element_limit)
    return NULL;
  Node *pieces[4];
  for (int i = 0; i < count; i++) {
    Shape shape = x->shape;
    if (one_in(g, 2))
      shape.dims[dim].size = 1 + below(g, shape.dims[dim].size + 1);
    pieces[i] = i == own ? x : value_like(g, x->type, &shape);
  }
  return build_concat(g->graph, dim, count, pieces);
}

Node *any_index(Generator *g, const Shape *shape, Dim picked) {
  if (follows_rows(picked) || one_in(g, 2))
    return value_like(g, TYPE_I32, shape);
  Bits repeated = (Bits)below(g, bit(shape->rank));
  Shape stored = shape_without(shape, repeated);
  Node *index = add_input(g->graph, TYPE_I32, &stored);
  IndexRule rule = {.limit = picked.size, .limit_formula = picked.formula};
  for (int d = 0; d < stored.rank; d++)
    rule.count[d] = stored.dims[d].size;
  PUSH(g->graph->arena, index->as.argument->index_rules, rule);
  return build_spread(g->graph, index, shape, repeated);
}

static Node *gather_step(Generator *g, Node *table) {
  if (!table->shape.rank)
    return NULL;
  int picked = below(g, table->shape.rank), added = ONE_OF(g, int, 0, 1, 1, 1, 2);
  Shape shape = shape_without(&table->shape, bit(picked));
  int place = one_in(g, 4) ? below(g, shape.rank + 1) : picked;
  for (int i = 0; i < added; i++)
    shape = with_dim(&shape, place, any_dim(g));
  if (!fits(g, &shape))
    return NULL;
  int8_t index_dim[MAX_RANK];
  for (int d = 0, kept = 0; d < table->shape.rank; kept += d++ != picked)
    index_dim[d] = (int8_t)(d == picked ? NONE : kept + (kept >= place ? added : 0));
  return build_gather(g->graph, table, any_index(g, &shape, table->shape.dims[picked]), index_dim);
}

static Node *scatter_step(Generator *g, Node *values) {
  values = as_float(g, values);
  int8_t order[MAX_RANK], index_dim[MAX_RANK];
  shuffle_dims(g, order, values->shape.rank);
  Shape table = {.rank = 1 + (int)max_of(0, values->shape.rank - ONE_OF(g, int, 0, 1, 1, 1, 2))};
  int picked = below(g, table.rank);
  for (int d = 0, kept = 0; d < table.rank; d++) {
    index_dim[d] = (int8_t)(d == picked ? NONE : order[kept++]);
    table.dims[d] = d == picked ? any_dim(g) : values->shape.dims[index_dim[d]];
  }
  if (!fits(g, &table))
    return NULL;
  return build_scatter_add(g->graph, values, any_index(g, &values->shape, table.dims[picked]), &table, index_dim);
}

static Node *scan_step(Generator *g, Node *b) {
  if (!b->shape.rank)
    return NULL;
  b = as_float(g, b);
  Node *a = with_number(g->graph, OP_MUL, within_one(g, partner(g, b)), 0.9);
  return build_scan(g->graph, a, b, one_in(g, 2));
}

static Shape resized(Shape shape, int place, Dim dim) {
  shape.dims[place] = dim;
  return shape;
}

// Each of its dimensions is that of the scores, or 1.
static Node *score_operand(Generator *g, Type type, Shape scores, double neutral) {
  for (int d = 0; d < scores.rank; d++)
    scores.dims[d] = one_in(g, 3) ? fixed_dim(1) : scores.dims[d];
  if (one_in(g, 3))
    return build_number(g->graph, type, &scores, neutral);
  Node *x = value_like(g, TYPE_F32, &scores);
  return type == TYPE_BOOL ? with_number(g->graph, OP_LT, x, 1) : within_one(g, x);
}

static Node *attention_step(Generator *g, Node *x) {
  enum { WIDEST = 256 };
  int last = x->shape.rank - 1;
  if (last < 1 || is_dynamic(width_of(x)) || width_of(x).size > WIDEST)
    return NULL;
  Shape keys = one_in(g, 2) ? x->shape : resized(x->shape, last - 1, any_dim(g));
  Shape values = one_in(g, 2) ? keys : resized(keys, last, fixed_dim(min_of(any_fixed_dim(g).size, WIDEST)));
  Shape scores = resized(x->shape, last, keys.dims[last - 1]), output = resized(x->shape, last, values.dims[last]);
  if (!fits(g, &keys) || !fits(g, &values) || !fits(g, &scores) || !fits(g, &output))
    return NULL;
  Attention attention = {.scale = 1 / (double)width_of(x).size, .precision = one_in(g, 4) ? TYPE_F32 : g->half};
  attention.is_causal = one_in(g, 2);
  Node *in[ATTENTION_OPERANDS] = {within_one(g, as_float(g, x))};
  in[KEY] = value_like(g, TYPE_F32, &keys);
  in[VALUE] = value_like(g, TYPE_F32, &values);
  for (int i = QUERY; i <= VALUE; i++)
    in[i] = build_cast(g->graph, in[i], attention.precision);
  in[MASK] = one_in(g, 2) ? score_operand(g, TYPE_BOOL, scores, 1) : score_operand(g, TYPE_F32, scores, 0);
  in[FACTORS] = score_operand(g, TYPE_F32, scores, 1);
  return build_attention(g->graph, OP_ATTENTION, in, attention, PART_OUTPUT);
}

// Gradients

static Node *scalar_from(Generator *g, Node *x) {
  x = as_float(g, x);
  Node *weights = one_in(g, 3) ? x : value_like(g, TYPE_F32, &x->shape);
  return sum_of_all(g->graph, one_in(g, 5) ? x : build_binary(g->graph, OP_MUL, x, weights));
}

Node *gradient_from(Generator *g, Node *x, Node *wrt) {
  Node *gradient;
  differentiate(g->graph, scalar_from(g, x), 1, &wrt, &gradient);
  return gradient ? tamed(g, gradient) : NULL;
}

// A node that lies some way back from `x`.
static Node *any_ancestor(Generator *g, Node *x) {
  for (int depth = 1 + below(g, 8); depth > 0 && x->operand_count; depth--) {
    Node *operand = x->operands[one_in(g, 2) ? 0 : below(g, x->operand_count)];
    x = is_float(operand->type) && operand->op != OP_CONSTANT ? operand : x;
  }
  return x;
}

static Node *gradient_step(Generator *g, Node *x) {
  enum { NODE_LIMIT = 200, LARGE_NODE_LIMIT = 50 }; // a gradient can double the graph
  if (g->graph->nodes.count >= (is_large(g) ? LARGE_NODE_LIMIT : NODE_LIMIT))
    return NULL;
  return gradient_from(g, x, any_ancestor(g, x));
}

static Node *second_derivative_step(Generator *g, Node *x) {
  Node *wrt = any_ancestor(g, x), *first = gradient_step(g, x);
  return first ? gradient_from(g, first, wrt) : NULL;
}

Step *any_step(Generator *g) {
  static const struct {
    Step *step;
    Odds odds;
  } steps[] = {
      {cheap_unary_step, {5, 3}}, {costly_unary_step, {6, 1}},  {binary_step, {14, 6}},
      {quotient_step, {3, 1}},    {ternary_step, {2, 1}},       {comparison_step, {1, 0}},
      {select_step, {3, 1}},      {cast_step, {2, 1}},          {permute_step, {3, 3}},
      {broadcast_step, {3, 1}},   {slice_step, {2, 1}},         {reshape_step, {2, 1}},
      {view_chain_step, {5, 1}},  {reduce_step, {5, 5}},        {normalize_step, {4, 4}},
      {argmax_step, {1, 1}},      {product_step, {9, 16}},      {convolution_step, {5, 10}},
      {concat_step, {3, 1}},      {gather_step, {3, 1}},        {scatter_step, {2, 1}},
      {scan_step, {2, 1}},        {gradient_step, {6, 8}},      {second_derivative_step, {1, 0}},
      {attention_step, {4, 4}},   {dynamic_slice_step, {6, 3}}, {merged_dims_step, {5, 3}},
      {overwrite_step, {3, 1}},   {sort_step, {2, 1}},
  };
  for (;;) {
    int i = below(g, COUNT_OF(steps));
    if (comes_up(g, steps[i].odds))
      return steps[i].step;
  }
}
