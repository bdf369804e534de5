// Gather hoisting. A gather reads its table from memory. If that is a cheap function of a tensor that is stored anyway,
// the function is applied to what is gathered, and so joins the kernel after it.
//
//   before:  y = relu(x * gain[c]);   p = gather(y, i)        y is stored
//   after:   p = relu(gather(x, i) * gain[c])
//
// This takes a batch norm's application into an overlapping pool.
#include "graph/build.h"
#include "graph/views.h"
#include "transform/transform.h"

#include <string.h>

enum {
  MIN_ELEMENTS = 1 << 16, // a smaller table stays in cache
  STORE_COST = 24,        // of a vector and its load, in the units of ops.def
  MAX_OPERATIONS = 16,
};

typedef struct {
  const Node *gather;
  const int *memory_uses; // by node id
  Node *top;              // the table, before any reshape
  Bits picked;            // its dimensions that the index runs over
  const Node *source;     // the one operand of the function that varies along those
  int operations, cost;
} Table;

static const int *count_memory_uses(const Graph *graph) {
  int *uses = NEW_ARRAY(graph->arena, int, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    for (int i = 0; op_kind(node->op) != KIND_ELEMENTWISE && op_kind(node->op) != KIND_VIEW && i < node->operand_count;
         i++)
      uses[view_base(node->operands[i])->id]++;
  return uses;
}

static Table table_of(const Node *gather, const int *memory_uses) {
  Table table = {gather, memory_uses, gather->operands[0], .picked = bit(picked_dim(gather))};
  Regrouping runs;
  if (table.top->op != OP_RESHAPE || table.top->as.keeps_gaps || !find_reshape_runs(table.top, &runs))
    return table;
  for (int run = 0; run < runs.count; run++)
    if (runs.to[run] == table.picked)
      return (Table){gather, memory_uses, table.top->operands[0], .picked = runs.from[run]};
  return table;
}

static bool is_in_function(const Table *table, const Node *node) {
  return op_kind(node->op) == KIND_ELEMENTWISE && node->op != OP_COPY &&
         table->memory_uses[node->id] == (node == table->top);
}

// Returns false unless there is a single source.
static bool survey(Table *table, const Node *node) {
  if (!is_in_function(table, node)) {
    bool varies = varying_dims(node) & table->picked;
    table->source = varies && !table->source ? node : table->source;
    return !varies || node == table->source;
  }
  table->cost += op_cost(node->op);
  bool is_single = ++table->operations <= MAX_OPERATIONS;
  for (int i = 0; i < node->operand_count && is_single; i++)
    is_single = survey(table, node->operands[i]);
  return is_single;
}

// It neither converts its table, nor takes only a part of another dimension.
static bool is_plain(const Node *gather) {
  const Node *table = gather->operands[0];
  bool is_whole = true;
  FOR_EACH_BIT (d, bits_below(table->shape.rank) & ~bit(picked_dim(gather)))
    is_whole &= same_dim(table->shape.dims[d], gather->shape.dims[gather->as.index_dim[d]]);
  return is_whole && gather->type == table->type;
}

static bool should_hoist(Table *table, bool at_any_size) {
  if (!is_in_function(table, table->top) || !is_plain(table->gather) || !survey(table, table->top) || !table->source)
    return false;
  int64_t elements = element_count(&table->top->shape);
  return at_any_size || (elements >= MIN_ELEMENTS && table->memory_uses[table->source->id] > 0 &&
                         table->cost * element_count(&table->gather->shape) <= STORE_COST * elements);
}

// The node's value at each element of the gather.
static Node *gathered(Graph *graph, const Table *table, const Node *node, Node *const *rebuilt) {
  const Node *gather = table->gather;
  if (is_in_function(table, node)) {
    Node **operands = NEW_ARRAY(graph->arena, Node *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
      operands[i] = gathered(graph, table, node->operands[i], rebuilt);
    Node *applied = graph_add_like(graph, node, operands);
    applied->shape = gather->shape;
    return applied;
  }
  Node *whole = build_reshape(graph, rebuilt[node->id], &gather->operands[0]->shape);
  if (node == table->source)
    return build_gather(graph, whole, rebuilt[gather->operands[1]->id], gather->as.index_dim);
  int8_t source_dim[MAX_RANK];
  memset(source_dim, NONE, sizeof source_dim);
  FOR_EACH_BIT (d, wide_dims(&whole->shape) & ~bit(picked_dim(gather)))
    source_dim[gather->as.index_dim[d]] = (int8_t)d;
  return build_arrange(graph, build_slice(graph, whole, picked_dim(gather), 0, 1), &gather->shape, source_dim);
}

Graph *hoist_gathers(Graph *graph, bool at_any_size) {
  Graph *hoisted = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  const int *memory_uses = count_memory_uses(graph);
  bool changes = false;
  FOR_EACH (node, graph->nodes) {
    hoisted->source = node->source;
    Table table = node->op == OP_GATHER ? table_of(node, memory_uses) : (Table){0};
    bool hoists = table.gather && should_hoist(&table, at_any_size);
    rebuilt[node->id] = hoists ? gathered(hoisted, &table, table.top, rebuilt)
                               : graph_add_like(hoisted, node, rebuilt_operands(node, rebuilt, graph->arena));
    changes |= hoists;
  }
  return changes ? simplify_graph(hoisted) : graph;
}
