// Each rule builds only primitives that have rules themselves. At kinks, ties and poles they give what PyTorch gives.
//
// C leaves the order of a call's arguments open, so no call here has two arguments that build nodes: a model gives
// the same graph whichever compiler built nncc.
#include "autodiff/rules.h"

#include "autodiff/attention.h"
#include "graph/attention.h"
#include "graph/build.h"
#include "graph/scatter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static Node *mul(Graph *graph, Node *a, Node *b) { return build_binary(graph, OP_MUL, a, b); }
static Node *neg(Graph *graph, Node *x) { return build_unary(graph, OP_NEG, x); }

// x OP number
static Node *with_number(Graph *graph, Op op, Node *x, double number) {
  return build_binary(graph, op, x, build_number_like(graph, x, number));
}

// number OP x
static Node *number_with(Graph *graph, Op op, double number, Node *x) {
  return build_binary(graph, op, build_number_like(graph, x, number), x);
}

static Node *zero_where(Graph *graph, Node *condition, Node *x) {
  return build_ternary(graph, OP_SELECT, condition, build_number_like(graph, x, 0), x);
}

static Node *zero_unless(Graph *graph, Node *condition, Node *x) {
  return build_ternary(graph, OP_SELECT, condition, x, build_number_like(graph, x, 0));
}

static bool repeats_values(const Node *x) {
  for (; op_kind(x->op) == KIND_VIEW; x = x->operands[0])
    if (element_count(&x->shape) > element_count(&x->operands[0]->shape))
      return true;
  return x->op == OP_CONSTANT && element_count(&x->shape) > 1;
}

// The reciprocal of a broadcast is later computed before broadcasting, which leaves few divisions.
static Node *divide(Graph *graph, Node *a, Node *b) {
  if (repeats_values(b))
    return mul(graph, a, number_with(graph, OP_DIV, 1, b));
  return build_binary(graph, OP_DIV, a, b);
}

static Node *sign(Graph *graph, Node *x) {
  Node *positive = build_cast(graph, number_with(graph, OP_LT, 0, x), TYPE_F32);
  return build_binary(graph, OP_SUB, positive, build_cast(graph, with_number(graph, OP_LT, x, 0), TYPE_F32));
}

static Node *erf_slope(Graph *graph, Node *x) {
  return with_number(graph, OP_MUL, build_unary(graph, OP_EXP, neg(graph, mul(graph, x, x))), M_2_SQRTPI);
}

// One division serves both operands: d(a / b) / db = -(1 / b) * (a / b).
static Node *reverse_div(Reversal *r, int operand) {
  if (!r->shared)
    r->shared = divide(r->graph, r->upstream, r->node->operands[1]);
  return operand == 0 ? r->shared : neg(r->graph, mul(r->graph, r->shared, r->node));
}

// x^0 is flat in x, and 0^y is flat in y for y >= 0, though the formulas give 0 * infinity there.
static Node *reverse_pow(const Reversal *r, int operand) {
  Graph *graph = r->graph;
  Node *base = r->node->operands[0], *exponent = r->node->operands[1];
  if (operand == 0) {
    Node *lowered = build_binary(graph, OP_POW, base, with_number(graph, OP_SUB, exponent, 1));
    Node *gradient = mul(graph, r->upstream, mul(graph, exponent, lowered));
    return zero_where(graph, with_number(graph, OP_EQ, exponent, 0), gradient);
  }
  Node *base_is_zero = with_number(graph, OP_EQ, base, 0);
  Node *flat = build_binary(graph, OP_MIN, base_is_zero, number_with(graph, OP_LE, 0, exponent));
  return mul(graph, r->upstream, zero_where(graph, flat, mul(graph, r->node, build_unary(graph, OP_LOG, base))));
}

// The slopes of atan2(y, x) are x / (x^2 + y^2) and -y / (x^2 + y^2), and both are 0 at the origin.
static Node *reverse_atan2(Reversal *r, int operand) {
  Graph *graph = r->graph;
  Node *y = r->node->operands[0], *x = r->node->operands[1];
  if (!r->shared) {
    Node *y_squared = mul(graph, y, y), *squares = build_binary(graph, OP_ADD, y_squared, mul(graph, x, x));
    Node *at_origin = with_number(graph, OP_EQ, squares, 0);
    squares = build_ternary(graph, OP_SELECT, at_origin, build_number_like(graph, squares, INFINITY), squares);
    r->shared = number_with(graph, OP_DIV, 1, squares);
  }
  return mul(graph, r->upstream, mul(graph, operand == 0 ? x : neg(graph, y), r->shared));
}

// fmod(a, b) = a - n b. This n is the one that the result has, which a rounded a / b may not give.
static Node *reverse_fmod(const Reversal *r, int operand) {
  if (operand == 0)
    return r->upstream;
  Graph *graph = r->graph;
  Node *multiple = build_binary(graph, OP_SUB, r->node, r->node->operands[0]);
  return mul(graph, r->upstream,
             build_unary(graph, OP_ROUND, build_binary(graph, OP_DIV, multiple, r->node->operands[1])));
}

// A tie gives half to each operand. Beside a NaN neither loses, and each gets all.
static Node *reverse_min_or_max(Reversal *r, int operand) {
  Graph *graph = r->graph;
  Node *own = r->node->operands[operand], *other = r->node->operands[1 - operand];
  if (!r->shared) {
    Node *half = with_number(graph, OP_MUL, r->upstream, 0.5);
    r->shared = build_ternary(graph, OP_SELECT, build_binary(graph, OP_EQ, own, other), half, r->upstream);
  }
  Node *loses = r->node->op == OP_MAX ? build_binary(graph, OP_LT, own, other) : build_binary(graph, OP_LT, other, own);
  return zero_where(graph, loses, r->shared);
}

// Sums over what was broadcast, then puts the other dimensions back.
static Node *reverse_arrange(const Reversal *r) {
  const Node *node = r->node;
  int8_t back[MAX_RANK];
  memset(back, NONE, sizeof back);
  Bits broadcast = 0;
  for (int d = 0, kept = 0; d < node->shape.rank; d++) {
    int source = node->as.source_dim[d];
    if (source != NONE)
      back[source] = (int8_t)kept++;
    else if (node->shape.dims[d].size > 1)
      broadcast |= bit(d);
    else
      kept++;
  }
  Node *sum = build_reduce(r->graph, OP_REDUCE_SUM, r->upstream, broadcast);
  return build_arrange(r->graph, sum, &node->operands[0]->shape, back);
}

static Node *reverse_concat(Reversal *r, int operand) {
  int dim = r->node->as.concat_dim;
  while (r->pieces_passed < operand)
    r->piece_start += r->node->operands[r->pieces_passed++]->shape.dims[dim].size;
  return build_slice(r->graph, r->upstream, dim, r->piece_start, r->node->operands[operand]->shape.dims[dim].size);
}

static Node *unreduce(const Reversal *r, Node *reduced) {
  return build_spread(r->graph, reduced, &r->node->operands[0]->shape, r->node->as.reduced);
}

// The elements that reach the extreme share the gradient evenly.
static Node *reverse_extreme(const Reversal *r) {
  Graph *graph = r->graph;
  Node *x = r->node->operands[0];
  Node *winners = build_cast(graph, build_binary(graph, OP_EQ, x, unreduce(r, r->node)), TYPE_F32);
  Node *count = build_reduce(graph, OP_REDUCE_SUM, winners, r->node->as.reduced);
  return mul(graph, unreduce(r, build_binary(graph, OP_DIV, r->upstream, count)), winners);
}

// The operand and the result change places.
static Node *reverse_product(const Reversal *r, int operand) {
  const Product *forward = &r->node->as.product;
  Product exchanged = *forward;
  memcpy(exchanged.labels[operand], forward->labels[RESULT], MAX_RANK);
  memcpy(exchanged.labels[RESULT], forward->labels[operand], MAX_RANK);
  Node *factors[2] = {r->node->operands[LEFT], r->node->operands[RIGHT]};
  factors[operand] = r->upstream;
  return build_product(r->graph, factors[LEFT], factors[RIGHT], product_shape(r->node, operand), &exchanged);
}

// Whether each value that a scatter copies is the last for its place: it copies their positions in the same way.
static Node *is_last_copied(Graph *graph, const Node *scatter) {
  const int8_t *index_dim = scatter->as.index_dim;
  Node *index = build_unrepeated_index(graph, scatter), *position = build_position(graph, &index->shape);
  Shape table = scatter->shape;
  FOR_EACH_BIT (d, bits_below(table.rank) & ~bit(picked_dim(scatter)))
    table.dims[d] = index->shape.dims[index_dim[d]];
  Node *winners =
      build_scatter(graph, OP_SCATTER_COPY, build_number(graph, TYPE_I32, &table, 0), index, position, index_dim);
  Node *is_last = build_binary(graph, OP_EQ, build_gather(graph, winners, index, index_dim), position);
  return build_broadcast(graph, is_last, &scatter->operands[SCATTER_VALUES]->shape);
}

// What is overwritten gets no gradient, be it in the table or among the values.
static Node *reverse_scatter(const Reversal *r, int operand) {
  Graph *graph = r->graph;
  Node *const *in = r->node->operands, *condition = in[SCATTER_CONDITION];
  bool copies = r->node->op == OP_SCATTER_COPY;
  if (operand == SCATTER_TABLE && !copies)
    return r->upstream;
  if (operand == SCATTER_TABLE) {
    Node *zeros = build_number_like(graph, in[SCATTER_VALUES], 0);
    Node *cleared = graph_add_like(graph, r->node, (Node *[]){zeros, in[SCATTER_INDEX], r->upstream, condition});
    cleared->type = TYPE_F32;
    cleared->source = graph->source;
    return cleared;
  }
  Node *gradient = build_gather(graph, r->upstream, in[SCATTER_INDEX], r->node->as.index_dim);
  if (copies && colliding_dims(r->node))
    gradient = zero_unless(graph, is_last_copied(graph, r->node), gradient);
  return zero_unless(graph, build_broadcast(graph, condition, &gradient->shape), gradient);
}

// x[t + step] along the first dimension, with the row at the end repeated. A batch cannot be sliced, so this gathers.
static Node *shifted(Graph *graph, Node *x, int step) {
  int8_t index_dim[MAX_RANK] = {NONE};
  for (int d = 1; d < x->shape.rank; d++)
    index_dim[d] = (int8_t)d;
  return build_gather(graph, x, with_number(graph, OP_ADD, build_index_along(graph, &x->shape, 0), step), index_dim);
}

// True in the row where a scan starts.
static Node *is_first_row(Graph *graph, const Node *scan) {
  Node *row = build_index_along(graph, &scan->shape, 0);
  if (!scan->as.reverse)
    return with_number(graph, OP_EQ, row, 0);
  Node *last = with_number(graph, OP_SUB, build_size(graph, scan->shape.dims[0]), 1);
  return build_binary(graph, OP_EQ, row, build_broadcast(graph, last, &scan->shape));
}

// db[t] = dy[t] + a[t + 1] * db[t + 1] is a scan the other way, and da[t] = db[t] * y[t - 1].
static Node *reverse_scan(Reversal *r, int operand) {
  Graph *graph = r->graph;
  int step = r->node->as.reverse ? -1 : 1;
  if (!r->shared)
    r->shared = build_scan(graph, shifted(graph, r->node->operands[0], step), r->upstream, !r->node->as.reverse);
  if (operand == 1)
    return r->shared;
  Node *gradient = mul(graph, r->shared, shifted(graph, r->node, -step));
  return zero_where(graph, is_first_row(graph, r->node), gradient);
}

// From inside a loop, the gradient of a sequence has this iteration's element alone.
static Node *reverse_element(const Reversal *r) {
  const Shape *shape = &r->node->operands[0]->shape;
  Node *index = build_broadcast(r->graph, r->node->operands[1], shape);
  Node *is_current = build_binary(r->graph, OP_EQ, build_index_along(r->graph, shape, 0), index);
  return zero_unless(r->graph, is_current, build_spread(r->graph, r->upstream, shape, bit(0)));
}

bool passes_gradient(const Node *node, int operand) {
  if (node->op == OP_DETACH || op_kind(node->op) == KIND_EFFECT || (node->op == OP_WITH_SLOPE && operand == 2) ||
      (node->op == OP_ATTENTION_GRADIENT && operand > UPSTREAM)) // the statistics only save work
    return false;
  return is_float(node->type) && is_float(node->operands[operand]->type);
}

Node *reverse_rule(Reversal *r, int operand) {
  Graph *graph = r->graph;
  Node *result = r->node, *upstream = r->upstream, **in = result->operands, *x = in[operand];
  switch (result->op) {
  case OP_NEG: return neg(graph, upstream);
  case OP_ABS: return mul(graph, upstream, sign(graph, x));
  case OP_FLOOR:
  case OP_ROUND: return build_number_like(graph, x, 0);
  case OP_EXPM1: return mul(graph, upstream, build_unary(graph, OP_EXP, x)); // result + 1 would lose the left tail
  case OP_LOG: return divide(graph, upstream, x);
  case OP_LOG1P: return divide(graph, upstream, with_number(graph, OP_ADD, x, 1));
  case OP_SIN: return mul(graph, upstream, build_unary(graph, OP_COS, x));
  case OP_COS: return mul(graph, upstream, neg(graph, build_unary(graph, OP_SIN, x)));
  case OP_ERF: return mul(graph, upstream, erf_slope(graph, x));

  // In terms of the result, so that the operand can die early.
  case OP_RELU: return zero_where(graph, with_number(graph, OP_LE, r->result, 0), upstream);
  case OP_SQRT: return divide(graph, upstream, with_number(graph, OP_MUL, result, 2));
  case OP_EXP: return mul(graph, upstream, result);
  case OP_TANH: return mul(graph, upstream, number_with(graph, OP_SUB, 1, mul(graph, r->result, r->result)));
  case OP_SIGMOID: return mul(graph, upstream, mul(graph, r->result, number_with(graph, OP_SUB, 1, r->result)));

  case OP_CAST: return build_cast(graph, build_cast(graph, upstream, x->type), TYPE_F32); // leaving 16 bits rounds it
  case OP_COPY:
  case OP_ADD: return upstream;
  case OP_SUB: return operand == 0 ? upstream : neg(graph, upstream);
  case OP_RESCALE:
  case OP_MUL: return mul(graph, upstream, in[1 - operand]);
  case OP_DIV: return reverse_div(r, operand);
  case OP_POW: return reverse_pow(r, operand);
  case OP_ATAN2: return reverse_atan2(r, operand);
  case OP_FMOD: return reverse_fmod(r, operand);
  case OP_MIN:
  case OP_MAX: return reverse_min_or_max(r, operand);
  case OP_SELECT: return operand == 1 ? zero_unless(graph, in[0], upstream) : zero_where(graph, in[0], upstream);
  case OP_FMA: return operand == 2 ? upstream : mul(graph, upstream, in[1 - operand]);
  case OP_WITH_SLOPE: return operand == 0 ? upstream : mul(graph, upstream, in[2]);

  case OP_ARRANGE: return reverse_arrange(r);
  case OP_RESHAPE: return build_reshape(graph, upstream, &x->shape);

  case OP_REDUCE_SUM: return unreduce(r, upstream);
  case OP_REDUCE_MAX:
  case OP_REDUCE_MIN: return reverse_extreme(r);

  case OP_PRODUCT: return reverse_product(r, operand);
  case OP_CONCAT: return reverse_concat(r, operand);
  case OP_GATHER: return build_scatter_add(graph, upstream, in[1], &x->shape, result->as.index_dim);
  case OP_SCATTER_ADD:
  case OP_SCATTER_COPY: return reverse_scatter(r, operand);
  case OP_SCAN: return reverse_scan(r, operand);
  case OP_ATTENTION:
  case OP_ATTENTION_GRADIENT: return reverse_attention(r, operand);
  case OP_ELEMENT: return reverse_element(r);

  case OP_SLICE: // slices.c takes all those of a tensor together

  // loops.c takes a whole loop together.
  case OP_LOOP:
  case OP_CARRY:
  case OP_NEXT:
  case OP_END_LOOP:
  case OP_FINAL:
  case OP_STACK:

  // No gradient passes these.
  case OP_CONSTANT:
  case OP_POSITION:
  case OP_ROWS:
  case OP_SIZE:
  case OP_TABLE:
  case OP_INPUT:
  case OP_VARIABLE:
  case OP_DETACH:
  case OP_QUOTIENT:
  case OP_EQ:
  case OP_NE:
  case OP_LT:
  case OP_LE:
  case OP_UNIFORM:
  case OP_FINE_UNIFORM:
  case OP_NORMAL:
  case OP_SORT:
  case OP_ALL_REDUCE:
  case OP_AWAIT:
  case OP_OUTPUT:
  case OP_ASSIGN: break;
  }
  abort();
}
