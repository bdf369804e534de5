// Weight-only quantization. A weight in 16 bits is read as it is, since such a value may stand wherever an f32 does.
// One in 8 bits is q * s, with a scale s for each output channel. The scales move out of each product, which then reads
// q:
//
//   before:  y = product(x, w);        dx = product(dy, w);        e = gather(w, i)
//   after:   y = product(x, q) * s;    dx = product(dy * s, q);    e = gather(q, i) * gather(s, i)
//
// Any other use multiplies q by s where it needs the weight. The initializer rounds as common/quantize.h does.
#include "common/quantize.h"
#include "graph/build.h"
#include "graph/loops.h"
#include "transform/frozen_weights.h"
#include "transform/transform.h"

#include <string.h>

// A view of an 8-bit weight. The scales have its rank, with a size of 1 wherever they are shared.
typedef struct {
  Node *whole_numbers, *scales;
} Quantized;

typedef struct {
  Graph *graph;
  Node **rebuilt;       // by the old node's id
  Quantized *quantized; // the same; NULLs for other nodes
} Narrowing;

static Shape keeping_only(const Shape *shape, Bits dims) {
  Shape kept = *shape;
  FOR_EACH_BIT (d, bits_below(shape->rank) & ~dims)
    kept.dims[d] = fixed_dim(1);
  return kept;
}

static Node *times_scales(Graph *graph, Node *x, Node *scales) {
  return build_binary(graph, OP_MUL, x, build_broadcast(graph, scales, &x->shape));
}

// Views

static Node *reshape_scales(Graph *graph, const Node *view, Node *scales) {
  const Shape *whole = &view->operands[0]->shape;
  Regrouping runs;
  regroup(whole, &view->shape, &runs);
  Bits from = 0, to = 0;
  for (int run = 0; run < runs.count; run++)
    if (runs.from[run] & wide_dims(&scales->shape)) {
      from |= runs.from[run];
      to |= runs.to[run];
    }
  Shape before = keeping_only(whole, from), after = keeping_only(&view->shape, to);
  return build_reshape(graph, build_broadcast(graph, scales, &before), &after);
}

static Node *view_scales(Graph *graph, const Node *view, Node *scales) {
  Bits varying = wide_dims(&scales->shape);
  if (view->op == OP_RESHAPE)
    return reshape_scales(graph, view, scales);
  if (view->op == OP_SLICE) {
    int dim = view->as.slice.dim;
    return has_bit(varying, dim) ? build_slice(graph, scales, dim, view->as.slice.start, view->shape.dims[dim].size)
                                 : scales;
  }
  int8_t source_dim[MAX_RANK];
  Bits kept = 0;
  for (int d = 0; d < view->shape.rank; d++) {
    source_dim[d] = (int8_t)(has_bit(varying, view->as.source_dim[d]) ? view->as.source_dim[d] : NONE);
    kept |= source_dim[d] == NONE ? 0 : bit(d);
  }
  Shape shape = keeping_only(&view->shape, kept);
  return build_arrange(graph, scales, &shape, source_dim);
}

static Quantized move_quantized(Graph *graph, const Node *node, Node *const *operands, Quantized x) {
  if (!x.scales || !is_part(node))
    return x;
  Node *part = graph_add_like(graph, node, operands);
  part->operands[0] = x.whole_numbers;
  part->type = TYPE_I8;
  if (node->op != OP_ELEMENT)
    return (Quantized){part, view_scales(graph, node, x.scales)};
  Shape sequence = keeping_only(&x.whole_numbers->shape, wide_dims(&x.scales->shape) | bit(0));
  return (Quantized){part, build_element(graph, build_broadcast(graph, x.scales, &sequence), operands[1])};
}

// Uses

// The scales of one operand, in the shape of another tensor of the product; or NULL if that lacks one of their labels.
static Node *scales_for(Graph *graph, const Node *product, int side, Node *scales, int tensor) {
  int8_t source_dim[MAX_RANK];
  memset(source_dim, NONE, sizeof(source_dim));
  FOR_EACH_BIT (d, wide_dims(&scales->shape)) {
    int there = dim_with_label(product, tensor, product->as.product.labels[side][d]);
    if (there == NONE)
      return NULL;
    source_dim[there] = (int8_t)d;
  }
  return build_arrange(graph, scales, product_shape(product, tensor), source_dim);
}

static Node *narrow_product(const Narrowing *n, const Node *node, Node **operands) {
  Node *after[2] = {0}, *before[2] = {0}; // the factors of the result, and of each operand
  for (int side = LEFT; side <= RIGHT; side++) {
    Quantized weight = n->quantized[node->operands[side]->id];
    if (!weight.scales)
      continue;
    after[side] = scales_for(n->graph, node, side, weight.scales, RESULT);
    if (!after[side])
      before[!side] = scales_for(n->graph, node, side, weight.scales, !side);
    if (after[side] || before[!side])
      operands[side] = weight.whole_numbers;
  }
  for (int side = LEFT; side <= RIGHT; side++)
    operands[side] = before[side] ? times_scales(n->graph, operands[side], before[side]) : operands[side];
  Node *result = graph_add_like(n->graph, node, operands);
  for (int side = LEFT; side <= RIGHT; side++)
    result = after[side] ? times_scales(n->graph, result, after[side]) : result;
  return result;
}

static Node *narrow_gather(Graph *graph, const Node *node, Quantized table, Node *index) {
  Node *scales = build_broadcast(graph, table.scales, &table.whole_numbers->shape);
  Node *whole_numbers = graph_add_like(graph, node, (Node *[]){table.whole_numbers, index});
  return times_scales(graph, whole_numbers, graph_add_like(graph, node, (Node *[]){scales, index}));
}

static Node *read_weight(const Narrowing *n, const Node *node) {
  const Variable *weight = node->as.variable;
  Node *stored = graph_add_like(n->graph, node, NULL);
  stored->type = weight->storage;
  if (!weight->scales)
    return build_cast(n->graph, stored, TYPE_F32);
  n->quantized[node->id] = (Quantized){stored, build_variable(n->graph, weight->scales)};
  return times_scales(n->graph, stored, n->quantized[node->id].scales);
}

// First values

static Node *quantize_value(Graph *graph, const Variable *weight, Node *value) {
  Bits within = bits_below(value->shape.rank) & ~weight->channels;
  Node *largest = build_reduce(graph, OP_REDUCE_MAX, build_unary(graph, OP_ABS, value), within);
  Node *exact = build_binary(graph, OP_DIV, largest, build_number_like(graph, largest, MAX_QUANTIZED));
  Node *scales = build_cast(graph, exact, TYPE_BF16);
  build_assign(graph, weight->scales, build_reshape(graph, scales, &weight->scales->shape));
  Node *divisor = build_spread(graph, scales, &value->shape, within);
  Node *zero = build_number(graph, TYPE_F32, &value->shape, 0);
  return build_ternary(graph, OP_SELECT, build_binary(graph, OP_EQ, divisor, zero), zero,
                       build_binary(graph, OP_DIV, value, divisor));
}

static Node *assign_weight(Graph *graph, const Node *node, Node *value) {
  const Variable *weight = node->as.variable;
  Node *stored = build_cast(graph, weight->scales ? quantize_value(graph, weight, value) : value, weight->storage);
  Node *assignment = graph_add_like(graph, node, &stored);
  assignment->type = weight->storage;
  return assignment;
}

static Node *narrow_node(const Narrowing *n, const Node *node) {
  Node **operands = rebuilt_operands(node, n->rebuilt, n->graph->arena);
  if (node->op == OP_VARIABLE && is_narrow(node->as.variable->storage))
    return read_weight(n, node);
  if (node->op == OP_ASSIGN && is_narrow(node->as.variable->storage))
    return assign_weight(n->graph, node, operands[0]);
  if (node->op == OP_PRODUCT)
    return narrow_product(n, node, operands);
  if (node->op == OP_GATHER && n->quantized[node->operands[0]->id].scales)
    return narrow_gather(n->graph, node, n->quantized[node->operands[0]->id], operands[1]);
  if (only_moves(node))
    n->quantized[node->id] = move_quantized(n->graph, node, operands, n->quantized[node->operands[0]->id]);
  return graph_add_like(n->graph, node, operands);
}

static Graph *narrow_graph(const Graph *graph) {
  Narrowing n = {empty_graph_like(graph), NEW_ARRAY(graph->arena, Node *, graph->nodes.count),
                 NEW_ARRAY(graph->arena, Quantized, graph->nodes.count)};
  FOR_EACH (node, graph->nodes) {
    n.graph->source = node->source;
    n.rebuilt[node->id] = narrow_node(&n, node);
  }
  remove_dead_nodes(n.graph);
  return n.graph;
}

static void add_scales(Program *program, Variable *weight) {
  Shape shape = keeping_only(&weight->shape, weight->channels);
  const char *name = arena_format(program->arena, "%s.scales", weight->name);
  weight->scales = program_add_variable(program, name, TYPE_BF16, &shape, weight->role);
  weight->scales->is_internal = true;
}

const Program *narrow_weights(const Program *recorded) {
  Program *program = arena_copy(recorded->arena, recorded, sizeof(Program));
  program->variables.capacity = program->variables.count; // the list is shared with the recorded program
  bool has_weights = false;
  FOR_EACH (variable, recorded->variables) {
    has_weights |= is_narrow(variable->storage);
    if (variable->storage == TYPE_I8)
      add_scales(program, variable);
  }
  if (!has_weights)
    return recorded;
  program->initializer = narrow_graph(recorded->initializer);
  memset(&program->functions, 0, sizeof(program->functions));
  FOR_EACH (graph, recorded->functions)
    PUSH(program->arena, program->functions, narrow_graph(graph));
  return program;
}
