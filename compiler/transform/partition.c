// SPMD partitioning. A reduction over the rows gives a partial result, which is all-reduced where it is first needed
// whole. The row count, and positions along the rows, become those of the whole batch.
//
//   before:  loss = sum(e) / rows;                         g = x1' @ d1 + x2' @ d2
//   after:   loss = all_reduce(sum(e)) / (rows + others);  g = all_reduce(x1' @ d1 + x2' @ d2)
#include "graph/build.h"
#include "graph/loops.h"
#include "graph/scatter.h"
#include "transform/data_parallel.h"
#include "transform/transform.h"

#include <math.h>

// The arrays go by the old graph's ids.
typedef struct {
  Graph *graph; // the new one
  Variable *shard;
  Sharding sharding;
  const bool *is_partial; // it is this rank's term of a sum
  Node **rebuilt, **combined;
} Partitioner;

// Partial sums

static bool is_zeros(const Node *x) {
  while (x->op == OP_ARRANGE)
    x = x->operands[0];
  return x->op == OP_CONSTANT && (is_float(x->type) ? x->as.constant.real == 0 : x->as.constant.integer == 0);
}

static bool reduces_rows(const Node *node) {
  bool can_reduce = op_kind(node->op) == KIND_REDUCTION || node->op == OP_PRODUCT || node->op == OP_SCATTER_ADD;
  return can_reduce && !has_rows(&node->shape) && has_rows(&node->operands[0]->shape);
}

static bool is_term(const bool *is_partial, const Node *x) { return is_partial[x->id] || is_zeros(x); }

// How many of its first operands are terms if the node is. Only a sum that does not grow stays partial.
static int count_linear_operands(const Node *node) {
  switch (node->op) {
  case OP_ADD:
  case OP_SUB: return 2;
  case OP_ARRANGE: return element_count(&node->shape) == element_count(&node->operands[0]->shape);
  case OP_REDUCE_SUM: return !reduces_rows(node);
  case OP_NEG:
  case OP_RESHAPE:
  case OP_DETACH:
  case OP_CARRY:
  case OP_NEXT:
  case OP_FINAL:
  case OP_STACK: return 1;
  default: return 0;
  }
}

static bool stays_partial(const bool *is_partial, const Nesting *nest, const Node *node) {
  if (has_rows(&node->shape))
    return false;
  if (reduces_rows(node) && node->op == OP_SCATTER_ADD)
    return is_term(is_partial, node->operands[SCATTER_TABLE]);
  if (reduces_rows(node))
    return node->op == OP_REDUCE_SUM || node->op == OP_PRODUCT;
  int count = count_linear_operands(node);
  bool all_are_terms = count > 0, has_partial = node->op == OP_CARRY;
  for (int i = 0; i < count; i++) {
    all_are_terms &= is_term(is_partial, node->operands[i]);
    has_partial |= is_partial[node->operands[i]->id];
  }
  const Node *partner = node->op == OP_CARRY ? nest->partner[node->id] : node->op == OP_NEXT ? node->operands[1] : node;
  return all_are_terms && has_partial && is_partial[partner->id];
}

// By node id. A loop's sum is taken to be partial until something shows otherwise.
static const bool *find_partial_sums(const Graph *graph) {
  Nesting nest = find_loops(graph->arena, graph);
  bool *is_partial = NEW_ARRAY(graph->arena, bool, graph->nodes.count),
       *is_fed = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  FOR_EACH (node, graph->nodes) { // by rows, in the first iteration
    is_fed[node->id] = reduces_rows(node);
    for (int i = 0; i < count_linear_operands(node); i++)
      is_fed[node->id] |= is_fed[node->operands[i]->id];
  }
  FOR_EACH (node, graph->nodes)
    is_partial[node->id] = node->op != OP_CARRY || is_fed[nest.partner[node->id]->id];
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    FOR_EACH (node, graph->nodes)
      if (is_partial[node->id] && !stays_partial(is_partial, &nest, node)) {
        is_partial[node->id] = false;
        has_changed = true;
      }
  }
  return is_partial;
}

// All-reduces, which take f32, i32 and i64

static Node *all_reduce(Graph *graph, Op combiner, Node *x) {
  Node *wide = build_cast(graph, x, is_float(x->type) ? TYPE_F32 : x->type == TYPE_I64 ? TYPE_I64 : TYPE_I32);
  return build_cast(graph, build_exchange(graph, OP_ALL_REDUCE, combiner, wide), x->type);
}

// What MPI and NCCL make of NaN in a maximum is not defined, so it travels apart.
static Node *combine_extremes(Graph *graph, Op combiner, Node *x) {
  if (!is_float(x->type))
    return all_reduce(graph, combiner, x);
  Node *is_nan = build_binary(graph, OP_NE, x, x), *zero = build_number_like(graph, x, 0);
  Node *extreme = all_reduce(graph, combiner, build_ternary(graph, OP_SELECT, is_nan, zero, x));
  return build_ternary(graph, OP_SELECT, all_reduce(graph, OP_REDUCE_MAX, is_nan), build_number_like(graph, x, NAN),
                       extreme);
}

static Node *whole_value(Partitioner *p, const Node *x) {
  if (!p->is_partial[x->id])
    return p->rebuilt[x->id];
  if (!p->combined[x->id])
    p->combined[x->id] = all_reduce(p->graph, OP_REDUCE_SUM, p->rebuilt[x->id]);
  return p->combined[x->id];
}

// Rows and positions

static Node *arithmetic(Graph *graph, Op op, Node *a, Node *b) {
  const Shape *shape = a->shape.rank ? &a->shape : &b->shape;
  Node *left = build_broadcast(graph, a, shape);
  return build_binary(graph, op, left, build_broadcast(graph, b, shape));
}

static Node *field_times(const Partitioner *p, int field, int64_t factor) {
  Node *element = build_slice(p->graph, build_variable(p->graph, p->shard), 0, field, 1);
  Node *value = build_reshape(p->graph, element, &(Shape){0});
  return arithmetic(p->graph, OP_MUL, value, build_number_like(p->graph, value, (double)factor));
}

// As if the function had been compiled for the room of all the ranks, and were called with all their rows.
static Node *position_in_batch(const Partitioner *p, const Node *node) {
  Graph *graph = p->graph;
  const Shape *shape = &node->shape;
  int dim = row_dim_of(shape);
  int64_t strides[MAX_RANK];
  row_major_strides(shape, strides);
  Dim inner = p->sharding.inner[node->id], in_a_row = per_row(shape->dims[dim]);
  Node *skipped = field_times(p, SHARD_FIRST_ROW, strides[dim]);
  if (!same_dim(inner, in_a_row)) { // each earlier block has the other ranks' rows too
    Node *places = build_position(graph, &(Shape){1, {shape->dims[dim]}});
    Node *block = arithmetic(graph, OP_QUOTIENT, places, build_size(graph, multiply_dims(rows_dim(graph), inner)));
    Node *in_blocks = arithmetic(graph, OP_MUL, block, field_times(p, SHARD_OTHER_ROWS, strides[dim]));
    skipped = arithmetic(graph, OP_ADD, in_blocks, skipped);
  }
  skipped = arithmetic(graph, OP_MUL, skipped, build_size(graph, inner));
  if (skipped->shape.rank)
    skipped = build_spread(graph, skipped, shape, bits_below(shape->rank) & ~bit(dim));
  Node *position = arithmetic(graph, OP_ADD, build_position(graph, shape), skipped);
  if (!(wide_dims(shape) & bits_below(dim)))
    return position;
  Shape outer = shape_without(shape, ~bits_below(dim));
  Node *slabs = build_position(graph, &outer);
  Node *room = arithmetic(graph, OP_MUL, slabs, field_times(p, SHARD_OTHER_ROOM, in_a_row.size * strides[dim]));
  return arithmetic(graph, OP_ADD, position,
                    build_spread(graph, room, shape, bits_below(shape->rank) & ~bits_below(dim)));
}

// An index that moves blocks counts this rank's rows.
static Node *local_copy(Graph *graph, const Node *x) {
  Node *operands[2] = {NULL};
  for (int i = 0; i < x->operand_count; i++)
    operands[i] = local_copy(graph, x->operands[i]);
  return graph_add_like(graph, x, operands);
}

// The pass

static bool takes_term(const Partitioner *p, const Node *node, int operand) {
  if (node->op == OP_END_LOOP || (node->op == OP_NEXT && operand == 1))
    return true;
  return p->is_partial[node->id] &&
         (is_scatter(node->op) ? operand == SCATTER_TABLE : operand < count_linear_operands(node));
}

static Node *partition_node(Partitioner *p, const Node *node) {
  Graph *graph = p->graph;
  if (node->op == OP_ROWS)
    return arithmetic(graph, OP_ADD, build_rows(graph), field_times(p, SHARD_OTHER_ROWS, 1));
  if (node->op == OP_POSITION && has_rows(&node->shape))
    return position_in_batch(p, node);
  Node **operands = rebuilt_operands(node, p->rebuilt, graph->arena);
  for (int i = 0; i < node->operand_count; i++)
    if (!takes_term(p, node, i))
      operands[i] = whole_value(p, node->operands[i]);
  if (picks_rows(node))
    operands[SCATTER_INDEX] = local_copy(graph, node->operands[SCATTER_INDEX]);
  if (!reduces_rows(node) || p->is_partial[node->id])
    return graph_add_like(graph, node, operands);
  if (!is_scatter(node->op))
    return combine_extremes(graph, node->op, graph_add_like(graph, node, operands));
  Node *table = operands[SCATTER_TABLE];
  operands[SCATTER_TABLE] = build_number_like(graph, table, 0);
  return build_binary(graph, OP_ADD, table, all_reduce(graph, OP_REDUCE_SUM, graph_add_like(graph, node, operands)));
}

static Graph *live_part(const Graph *graph) {
  Graph *live = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    rebuilt[node->id] = graph_add_like(live, node, rebuilt_operands(node, rebuilt, graph->arena));
  remove_dead_nodes(live);
  return live;
}

static bool has_op(const Graph *graph, Op op) {
  FOR_EACH (node, graph->nodes)
    if (node->op == op)
      return true;
  return false;
}

static bool concerns_whole_batch(const Graph *graph) {
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_ASSIGN || reduces_rows(node))
      return true;
  return false;
}

static bool counts_rows(const Graph *graph) {
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_ROWS || (node->op == OP_POSITION && has_rows(&node->shape)))
      return true;
  return false;
}

// The graph treats a batch of one as it does any other dimension of 1.
static void check_room(const Graph *graph) {
  if (graph->max_rows == 1)
    fatal_at(graph->source, "-data-parallel needs nn_batch(2) or more in %s; a call can still give each rank one row",
             graph->name);
}

static Graph *partition_graph(const Graph *recorded, Variable *shard) {
  Graph *graph = live_part(recorded);
  if (!(concerns_whole_batch(graph) || counts_rows(graph)) || (graph->max_rows == 1 && !has_op(graph, OP_ASSIGN)))
    return graph;
  check_room(graph);
  Sharding sharding = find_sharding(graph);
  if (sharding.mixer && concerns_whole_batch(graph))
    fatal_at(sharding.mixer->source,
             "this needs rows that are on other ranks; under -data-parallel, the rows of %s may meet "
             "only in sums, means, maxima and minima",
             graph->name);
  if (sharding.mixer)
    return graph;
  Partitioner p = {.graph = empty_graph_like(graph),
                   .shard = shard,
                   .sharding = sharding,
                   .is_partial = find_partial_sums(graph),
                   .rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count),
                   .combined = NEW_ARRAY(graph->arena, Node *, graph->nodes.count)};
  FOR_EACH (node, graph->nodes) {
    p.graph->source = node->source;
    p.rebuilt[node->id] = partition_node(&p, node);
  }
  p.graph->is_collective = true;
  return p.graph;
}

const Program *partition(const Program *recorded) {
  Program *program = arena_copy(recorded->arena, recorded, sizeof(Program));
  program->variables.capacity = program->variables.count; // the list is shared with the recorded program
  program->shard =
      program_add_variable(program, "nncc.shard", TYPE_I32, &(Shape){1, {fixed_dim(SHARD_FIELDS)}}, ROLE_STATE);
  program->shard->is_internal = true;
  program->functions.count = program->functions.capacity = 0;
  FOR_EACH (graph, recorded->functions)
    PUSH(program->arena, program->functions, partition_graph(graph, program->shard));
  return program;
}
