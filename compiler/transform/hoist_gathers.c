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
  int8_t along[MAX_RANK]; // for each of its others that is wide, the gather's dimension
  const Node *source;     // an operand of the function that varies along the picked ones
  bool has_more_sources;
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

// False unless the gather takes the other dimensions whole and one by one, and converts nothing.
static bool match_dims(Table *table) {
  const Node *gather = table->gather;
  Node *read = gather->operands[0];
  table->top = read->op == OP_RESHAPE ? read->operands[0] : read;
  Regrouping runs;
  if (gather->type != read->type ||
      !(read->op == OP_RESHAPE ? find_reshape_runs(read, &runs) : find_runs(&read->shape, &read->shape, &runs)))
    return false;
  for (int run = 0; run < runs.count; run++) {
    int from = last_bit(runs.from[run]), to = last_bit(runs.to[run]), along = gather->as.index_dim[to];
    if (runs.to[run] == bit(picked_dim(gather)))
      table->picked = runs.from[run];
    else if (runs.from[run] == bit(from) && runs.to[run] == bit(to) &&
             same_dim(read->shape.dims[to], gather->shape.dims[along]))
      table->along[from] = (int8_t)along;
    else
      return false;
  }
  return true;
}

// The function starts at the values that others need in memory.
static bool is_in_function(const Table *table, const Node *node) {
  int other_uses = table->memory_uses[node->id] - (node == table->top ? 1 : 0);
  return op_kind(node->op) == KIND_ELEMENTWISE && node->op != OP_COPY && other_uses == 0;
}

static void survey_function(Table *table, const Node *node) {
  if (is_in_function(table, node)) {
    table->operations++;
    table->cost += op_cost(node->op);
    for (int i = 0; i < node->operand_count && table->operations <= MAX_OPERATIONS; i++)
      survey_function(table, node->operands[i]);
  } else if (varying_dims(node) & table->picked) {
    table->has_more_sources |= table->source && table->source != node;
    table->source = node;
  }
}

static bool should_hoist(Table *table, bool at_any_size) {
  if (!match_dims(table) || !is_in_function(table, table->top))
    return false;
  survey_function(table, table->top);
  if (!table->source || table->has_more_sources || table->operations > MAX_OPERATIONS)
    return false;
  int64_t elements = element_count(&table->top->shape);
  return at_any_size || (elements >= MIN_ELEMENTS && table->memory_uses[table->source->id] > 0 &&
                         table->cost * element_count(&table->gather->shape) <= STORE_COST * elements);
}

// The node's value at each element of the gather. An operand other than the source is a constant or a broadcast.
static Node *gathered(Graph *graph, const Table *table, const Node *node, Node *const *rebuilt) {
  const Node *gather = table->gather;
  if (node == table->source) {
    Node *read = rebuilt[node->id];
    if (gather->operands[0] != table->top) {
      read = graph_add_like(graph, gather->operands[0], &read);
      read->type = node->type;
    }
    return build_gather(graph, read, rebuilt[gather->operands[1]->id], gather->as.index_dim);
  }
  if (node->op == OP_ARRANGE) {
    int8_t source_dim[MAX_RANK];
    memset(source_dim, NONE, sizeof source_dim);
    FOR_EACH_BIT (d, varying_dims(node))
      source_dim[table->along[d]] = node->as.source_dim[d];
    return build_arrange(graph, rebuilt[node->operands[0]->id], &gather->shape, source_dim);
  }
  Node **operands = NEW_ARRAY(graph->arena, Node *, node->operand_count);
  for (int i = 0; i < node->operand_count; i++)
    operands[i] = gathered(graph, table, node->operands[i], rebuilt);
  Node *applied = graph_add_like(graph, node, operands);
  applied->shape = gather->shape;
  return applied;
}

Graph *hoist_gathers(Graph *graph, bool at_any_size) {
  const int *memory_uses = count_memory_uses(graph);
  const Table **tables = NEW_ARRAY(graph->arena, const Table *, graph->nodes.count); // of the gathers to hoist
  bool changes = false;
  FOR_EACH (node, graph->nodes) {
    Table table = {.gather = node, .memory_uses = memory_uses};
    if (node->op == OP_GATHER && should_hoist(&table, at_any_size)) {
      tables[node->id] = arena_copy(graph->arena, &table, sizeof table);
      changes = true;
    }
  }
  if (!changes)
    return graph;
  Graph *hoisted = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    const Table *table = tables[node->id];
    hoisted->source = node->source;
    rebuilt[node->id] = table ? gathered(hoisted, table, table->top, rebuilt)
                              : graph_add_like(hoisted, node, rebuilt_operands(node, rebuilt, graph->arena));
  }
  return simplify_graph(hoisted);
}
