// Partial writes: a guard or a rounding of a whole variable moves into the scatters that change it, so that the
// assignment is a chain of scatters which can run in place (in_place.c).
//
//   before:  v := select(ok, scatter(v, i, x), v)
//   after:   v := scatter(v, i, x) if ok
//
// If something else reads the written value, the write must happen whatever the guard, which may even depend on it. So
// it keeps an undo log:
//
//   before:  u = scatter(v, i, x);   y = f(u);   v := select(ok, u, v)
//   after:   old = gather(v, i);   u = scatter(v, i, x);   y = f(u);   v := scatter(u, i, old) unless ok
//
//   before:  cast(scatter(v, i, x), bf16)
//   after:   scatter(cast(v, bf16), i, cast(x, bf16))
#include "graph/build.h"
#include "graph/scatter.h"
#include "graph/sparse.h"
#include "support/map.h"
#include "transform/transform.h"

// The scatters from `last` back to `first`, which is left out. Empty if that is not on the way.
static NodeList list_chain(Arena *arena, Node *last, const Node *first) {
  NodeList chain = {0};
  for (; last != first && is_scatter(last->op); last = last->operands[SCATTER_TABLE])
    PUSH(arena, chain, last);
  return last == first ? chain : (NodeList){0};
}

// Copies the values to the places of another scatter.
static Node *copy_like(Graph *graph, const Node *scatter, Node *table, Node *values, Node *condition) {
  Node *copy = graph_add_like(graph, scatter, (Node *[]){values, scatter->operands[SCATTER_INDEX], table, condition});
  copy->op = OP_SCATTER_COPY;
  copy->type = values->type == table->type ? table->type : arithmetic_type(table->type);
  return copy;
}

static Node *gather_like(Graph *graph, const Node *scatter, Node *table) {
  return build_gather(graph, table, scatter->operands[SCATTER_INDEX], scatter->as.index_dim);
}

// Rounding

// What a scatter that adds leaves at the place of each value, found without the table's other elements.
static Node *coalesced_sums(Graph *graph, const Node *scatter, int dim) {
  Node *values = scatter->operands[SCATTER_VALUES], *table = scatter->operands[SCATTER_TABLE];
  if (dim != NONE) {
    int8_t index_dim[MAX_RANK];
    for (int d = 0; d < MAX_RANK; d++)
      index_dim[d] = (int8_t)(d == dim ? NONE : d);
    Node *index = build_unary(graph, OP_RELU, build_unrepeated_index(graph, scatter));
    Node *last = build_size(graph, table->shape.dims[picked_dim(scatter)]);
    last = build_binary(graph, OP_SUB, last, build_number_like(graph, last, 1));
    index = build_binary(graph, OP_MIN, index, build_broadcast(graph, last, &index->shape));
    Node *slots = build_broadcast(graph, build_runs(graph, index, dim).slots, &values->shape);
    values = build_gather(graph, build_scatter_add(graph, values, slots, &values->shape, index_dim), slots, index_dim);
  }
  return build_binary(graph, OP_ADD, gather_like(graph, scatter, table), values);
}

// A 16-bit table has no f32 twin to add in, and must be rounded only once.
static Node *written_values(Graph *graph, Node *scatter) {
  Node *values = scatter->operands[SCATTER_VALUES];
  if (scatter->op == OP_SCATTER_COPY)
    return values;
  Bits colliding = colliding_dims(scatter);
  int dim = last_bit(colliding);
  if (is_half(scatter->operands[SCATTER_TABLE]->type) && colliding == bit(dim) &&
      (dim == NONE || values->shape.dims[dim].size <= MAX_COALESCED))
    return coalesced_sums(graph, scatter, dim);
  return gather_like(graph, scatter, scatter);
}

Node *round_writes(Graph *graph, Node *last, const Node *first, Node *rounded) {
  NodeList chain = list_chain(graph->arena, last, first);
  for (int i = chain.count - 1; i >= 0; i--) {
    Node *scatter = chain.items[i], *values = build_cast(graph, written_values(graph, scatter), rounded->type);
    rounded = copy_like(graph, scatter, rounded, values, scatter->operands[SCATTER_CONDITION]);
  }
  return rounded;
}

static Node *move_rounding(Graph *graph, Type type, Node *x) {
  if (!is_half(type) || !is_float(x->type) || !is_scatter(x->op) || chain_start(x)->op != OP_VARIABLE)
    return NULL;
  Node *first = x;
  while (is_scatter(first->op) && first->type != type)
    first = first->operands[SCATTER_TABLE];
  return round_writes(graph, x, first, build_cast(graph, first, type));
}

// Guards

typedef struct {
  Graph *graph;
  Map shared; // the ids of the new scatters that have several users
} Rewriter;

static bool has_other_readers(const Rewriter *r, NodeList chain) {
  FOR_EACH (scatter, chain)
    if (map_find(&r->shared, &scatter->id, sizeof(int)) != ABSENT)
      return true;
  return false;
}

static Node *negation(Graph *graph, Node *x) { return build_binary(graph, OP_EQ, x, build_number_like(graph, x, 0)); }

static Node *write_if(Graph *graph, NodeList chain, Node *table, Node *condition) {
  for (int i = chain.count - 1; i >= 0; i--) {
    Node *const *in = chain.items[i]->operands, *own = in[SCATTER_CONDITION];
    Node *both =
        own->op == OP_CONSTANT && own->as.constant.integer ? condition : build_binary(graph, OP_MIN, own, condition);
    table = graph_add_like(graph, chain.items[i], (Node *[]){in[SCATTER_VALUES], in[SCATTER_INDEX], table, both});
  }
  return table;
}

static Node *undo_if(Graph *graph, NodeList chain, Node *condition) {
  Node *table = chain.items[0];
  FOR_EACH (scatter, chain)
    table = copy_like(graph, scatter, table, gather_like(graph, scatter, scatter->operands[SCATTER_TABLE]), condition);
  return table;
}

static Node *move_guard(const Rewriter *r, Node *const *operands) {
  Graph *graph = r->graph;
  Node *condition = operands[0]->op == OP_ARRANGE ? operands[0]->operands[0] : operands[0];
  if (element_count(&condition->shape) != 1 || has_dynamic_dim(&condition->shape))
    return NULL;
  for (int arm = 1; arm <= 2; arm++) {
    Node *old = operands[3 - arm];
    NodeList chain = list_chain(graph->arena, operands[arm], old);
    if (!chain.count || chain_start(old)->op != OP_VARIABLE)
      continue;
    condition = build_reshape(graph, condition, &(Shape){0});
    bool undoes = has_other_readers(r, chain);
    if (undoes == (arm == 1))
      condition = negation(graph, condition);
    return undoes ? undo_if(graph, chain, condition) : write_if(graph, chain, old, condition);
  }
  return NULL;
}

static Graph *move_into_writes(const Graph *graph) {
  Rewriter r = {.graph = empty_graph_like(graph)};
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  const int *uses = count_uses(graph);
  FOR_EACH (node, graph->nodes) {
    r.graph->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    Node *moved = node->op == OP_SELECT ? move_guard(&r, operands)
                  : node->op == OP_CAST ? move_rounding(r.graph, node->type, operands[0])
                                        : NULL;
    rebuilt[node->id] = moved ? moved : graph_add_like(r.graph, node, operands);
    if (is_scatter(rebuilt[node->id]->op) && uses[node->id] > 1)
      map_number(graph->arena, &r.shared, &rebuilt[node->id]->id, sizeof(int));
  }
  return r.graph;
}

Program *shrink_writes(Program *program, Chooser *chooser) {
  for (int i = 0; i < program->functions.count; i++) {
    Graph **graph = &program->functions.items[i];
    if (has_scatter(*graph)) // only the fuzzer asks for sparse updates at any size
      *graph = simplify_graph(move_into_writes(sparsify_updates(*graph, choose_whether(chooser, UNTUNED, false))));
  }
  return program;
}
