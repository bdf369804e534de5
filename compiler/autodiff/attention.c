// The gradients of the query, key and value are a primitive of their own. A mask's gradient is as large as the scores,
// and second derivatives are rare; for those, attention is composed of other primitives, and that is differentiated.
#include "autodiff/attention.h"

#include "autodiff/autodiff.h"
#include "graph/attention.h"
#include "graph/build.h"

#include <math.h>

// Attention, composed

static Node *select_number(Graph *graph, Node *condition, double number, Node *otherwise) {
  return build_ternary(graph, OP_SELECT, condition, build_number_like(graph, otherwise, number), otherwise);
}

static Node *keep_visible(Graph *graph, Node *is_visible, Node *scores) {
  is_visible = build_broadcast(graph, is_visible, &scores->shape);
  return build_ternary(graph, OP_SELECT, is_visible, scores, build_number_like(graph, scores, -INFINITY));
}

// a b, or a b^T, for each matrix of the stack.
static Node *multiply_matrices(Graph *graph, Node *a, Node *b, bool transposes) {
  int row = a->shape.rank - 2, column = row + 1, inner = row + 2;
  Product product = {0};
  for (int tensor = LEFT; tensor <= RESULT; tensor++)
    for (int d = 0; d <= column; d++)
      product.labels[tensor][d] = (int8_t)d;
  product.labels[LEFT][column] = product.labels[RIGHT][transposes ? column : row] = (int8_t)inner;
  product.labels[RIGHT][transposes ? row : column] = (int8_t)column;
  Shape shape = a->shape;
  shape.dims[column] = transposes ? length_of(b) : width_of(b);
  return build_product(graph, a, b, &shape, &product);
}

static Node *compose_scores(Graph *graph, const Attention *attention, Node *const *in) {
  Node *scores = multiply_matrices(graph, in[QUERY], in[KEY], true);
  scores = build_binary(graph, OP_MUL, scores, build_number_like(graph, scores, attention->scale));
  if (in[MASK]->type == TYPE_BOOL)
    scores = keep_visible(graph, in[MASK], scores);
  else
    scores = build_binary(graph, OP_ADD, scores, build_broadcast(graph, in[MASK], &scores->shape));
  if (!attention->is_causal)
    return scores;
  Shape square = shape_without(&scores->shape, bits_below(scores->shape.rank - 2));
  Node *query = build_index_along(graph, &square, 0), *key = build_index_along(graph, &square, 1);
  return keep_visible(graph, build_binary(graph, OP_LE, key, query), scores);
}

static Node *compose_output(Graph *graph, const Attention *attention, Node *const *in) {
  Node *scores = compose_scores(graph, attention, in);
  const Shape *shape = &scores->shape;
  Bits keys = bit(shape->rank - 1);
  Node *peak = build_reduce(graph, OP_REDUCE_MAX, build_unary(graph, OP_DETACH, scores), keys);
  Node *is_empty = build_binary(graph, OP_EQ, peak, build_number_like(graph, peak, -INFINITY));
  peak = build_spread(graph, select_number(graph, is_empty, 0, peak), shape, keys);
  Node *weights = build_unary(graph, OP_EXP, build_binary(graph, OP_SUB, scores, peak));
  Node *sum = select_number(graph, is_empty, 1, build_reduce(graph, OP_REDUCE_SUM, weights, keys));
  weights = build_binary(graph, OP_DIV, weights, build_spread(graph, sum, shape, keys));
  weights = build_binary(graph, OP_MUL, weights, build_broadcast(graph, in[FACTORS], shape));
  return multiply_matrices(graph, weights, in[VALUE], false);
}

// Each operand is a new node, so that it has a gradient of its own even if two are one tensor.
static Node *reverse_composed(const Reversal *r, int operand) {
  const Node *node = r->node;
  Node *in[GRADIENT_OPERANDS] = {0}, *gradient = NULL;
  for (int i = 0; i < ATTENTION_OPERANDS || i < node->operand_count; i++)
    in[i] = build_unary(r->graph, OP_COPY, node->operands[i]);
  Node *composed = compose_output(r->graph, &node->as.attention, in);
  if (node->op == OP_ATTENTION_GRADIENT)
    pull_back(r->graph, composed, in[UPSTREAM], 1, &in[node->as.attention.part], &composed);
  pull_back(r->graph, composed, r->upstream, 1, &in[operand], &gradient);
  return gradient ? gradient : build_number(r->graph, TYPE_F32, &in[operand]->shape, 0);
}

// The gradient primitive

static Node *build_first_gradient(const Reversal *r, int part) {
  Graph *graph = r->graph;
  Node *output = r->node, *in[GRADIENT_OPERANDS] = {0};
  Attention attention = output->as.attention;
  for (int i = 0; i < ATTENTION_OPERANDS; i++)
    in[i] = output->operands[i];
  in[UPSTREAM] = build_cast(graph, r->upstream, attention.precision);
  in[PEAK] = build_attention(graph, OP_ATTENTION, in, attention, PART_PEAK);
  in[INVERSE_SUM] = build_attention(graph, OP_ATTENTION, in, attention, PART_INVERSE_SUM);
  in[DELTA] = build_reduce(graph, OP_REDUCE_SUM, build_binary(graph, OP_MUL, output, in[UPSTREAM]),
                           bit(output->shape.rank - 1));
  return build_attention(graph, OP_ATTENTION_GRADIENT, in, attention, part);
}

Node *reverse_attention(Reversal *r, int operand) {
  if (r->node->op == OP_ATTENTION_GRADIENT || operand > VALUE)
    return reverse_composed(r, operand);
  if (r->shared)
    return build_attention(r->graph, OP_ATTENTION_GRADIENT, r->shared->operands, r->node->as.attention, operand);
  return r->shared = build_first_gradient(r, operand);
}
