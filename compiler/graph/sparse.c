#include "graph/sparse.h"

#include "graph/build.h"
#include "graph/scatter.h"
#include "graph/views.h"

static void pick_along(int8_t index_dim[MAX_RANK], int dim) {
  for (int d = 0; d < MAX_RANK; d++)
    index_dim[d] = (int8_t)(d == dim ? NONE : d);
}

Runs build_runs(Graph *graph, Node *indices, int dim) {
  int8_t first[MAX_RANK], exchanged[MAX_RANK]; // a scan runs along the first dimension
  pick_along(first, 0);
  for (int d = 0; d < MAX_RANK; d++)
    exchanged[d] = (int8_t)(d == 0 ? dim : d == dim ? 0 : d);
  indices = build_permute(graph, indices, exchanged);
  Node *order = build_sort(graph, indices, 0, indices->shape.dims[0], false);
  Node *sorted = build_gather(graph, indices, order, first), *place = build_index_along(graph, &indices->shape, 0);
  Node *before = build_binary(graph, OP_SUB, place, build_number_like(graph, place, 1));
  Node *repeats = build_binary(graph, OP_EQ, sorted, build_gather(graph, sorted, before, first));

  Node *zeros = build_number_like(graph, place, 0);
  Node *own_start = build_cast(graph, build_ternary(graph, OP_SELECT, repeats, zeros, place), TYPE_F32);
  Node *starts = build_cast(graph, build_scan(graph, build_cast(graph, repeats, TYPE_F32), own_start, false), TYPE_I32);
  Node *slots = build_scatter(graph, OP_SCATTER_COPY, zeros, order, starts, first);
  Runs runs;
  runs.sorted = build_permute(graph, sorted, exchanged);
  runs.starts = build_permute(graph, starts, exchanged);
  runs.slots = build_permute(graph, slots, exchanged);
  return runs;
}

// Which nodes are sparse

static Sparsity sparsity_of_scatter(const Node *scatter) {
  const Node *index = scatter->operands[SCATTER_INDEX];
  Bits colliding = colliding_dims(scatter);
  if (!only_sums_values(scatter) || has_dynamic_dim(&scatter->shape) || (varying_dims(index) & ~colliding))
    return (Sparsity){0};
  Shape lookups = shape_without(&index->shape, ~colliding);
  return (Sparsity){element_count(&lookups), picked_dim(scatter)};
}

static Sparsity sparsity_of(const Node *node, const Sparsity *known) {
  if (!is_float(node->type) || !node->operand_count)
    return (Sparsity){0};
  const Node *left = node->operands[0], *right = node->operands[node->operand_count - 1];
  Sparsity a = known[left->id], b = known[right->id];
  switch (node->op) {
  case OP_SCATTER_ADD: return sparsity_of_scatter(node);
  case OP_NEG:
  case OP_ABS:
  case OP_CAST: return a;
  case OP_ADD:
  case OP_SUB:
    return a.indices && b.indices && a.dim == b.dim ? (Sparsity){a.indices + b.indices, a.dim} : (Sparsity){0};
  case OP_MUL: return left == right || !varying_dims(right) ? a : !varying_dims(left) ? b : (Sparsity){0};
  case OP_DIV: return !varying_dims(right) ? a : (Sparsity){0};
  default: return (Sparsity){0};
  }
}

// The compact table must be a tensor too.
static bool can_coalesce(const Node *node, Sparsity sparsity) {
  return sparsity.indices && sparsity.indices <= MAX_COALESCED && element_count(&node->shape) > 1 &&
         element_count(&node->shape) / node->shape.dims[sparsity.dim].size * sparsity.indices <= MAX_ELEMENTS;
}

const Sparsity *find_sparsity(const Graph *graph) {
  Sparsity *known = NEW_ARRAY(graph->arena, Sparsity, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    Sparsity sparsity = sparsity_of(node, known);
    known[node->id] = can_coalesce(node, sparsity) ? sparsity : (Sparsity){0};
  }
  return known;
}

// Coalescing

// One scatter's part in the list of all indices.
typedef struct {
  Node scatter; // on rebuilt operands
  Node *indices, *places;
} Term;

// The arrays go by the source's node ids.
typedef struct {
  Graph *graph;
  Node *const *rebuilt;
  const Sparsity *sparsity;
  NodeList nodes; // the sparse ones that the result is computed from, in order
  Term **terms;
  Node **compact;
  Shape shape; // of those
  Runs runs;
} Coalescer;

static NodeList list_sparse_ancestors(const Graph *source, const Sparsity *sparsity, const Node *x) {
  bool *is_needed = NEW_ARRAY(source->arena, bool, x->id + 1);
  is_needed[x->id] = true;
  for (int id = x->id; id >= 0; id--) {
    const Node *node = source->nodes.items[id];
    for (int i = 0; is_needed[id] && !is_scatter(node->op) && i < node->operand_count; i++)
      is_needed[node->operands[i]->id] |= sparsity[node->operands[i]->id].indices > 0;
  }
  NodeList nodes = {0};
  for (int id = 0; id <= x->id; id++)
    if (is_needed[id])
      PUSH(source->arena, nodes, source->nodes.items[id]);
  return nodes;
}

static Node *with_number(Graph *graph, Op op, Node *x, int64_t number) {
  return build_binary(graph, op, x, build_number_like(graph, x, (double)number));
}

static Term *create_term(const Coalescer *c, const Node *scatter, int64_t first_place) {
  Graph *graph = c->graph;
  Term *term = NEW(graph->arena, Term);
  term->scatter = *scatter;
  term->scatter.operands = NEW_ARRAY(graph->arena, Node *, scatter->operand_count);
  for (int i = 0; i < scatter->operand_count; i++)
    term->scatter.operands[i] = c->rebuilt[scatter->operands[i]->id];
  Node *indices = build_unary(graph, OP_RELU, build_unrepeated_index(graph, &term->scatter));
  term->indices = with_number(graph, OP_MIN, indices, scatter->shape.dims[picked_dim(scatter)].size - 1);
  term->places = with_number(graph, OP_ADD, build_position(graph, &indices->shape), first_place);
  return term;
}

// All the scatters' indices as one vector of a fixed size. Where a call has fewer, one of them fills the gaps.
static Node *list_indices(const Coalescer *c, int64_t count) {
  Graph *graph = c->graph;
  Shape shape = {1, {fixed_dim(count)}};
  Node *all = NULL;
  int64_t listed = 0;
  FOR_EACH (node, c->nodes) {
    if (!is_scatter(node->op))
      continue;
    Term *term = c->terms[node->id] = create_term(c, node, listed);
    listed += c->sparsity[node->id].indices;
    if (!all)
      all = build_broadcast(
          graph, build_reduce(graph, OP_REDUCE_MAX, term->indices, bits_below(term->indices->shape.rank)), &shape);
    all = build_scatter(graph, OP_SCATTER_COPY, all, term->places, term->indices, (int8_t[]){NONE});
  }
  return all;
}

static Node *add_term(const Coalescer *c, const Term *term, Node *table) {
  Node *values = term->scatter.operands[SCATTER_VALUES];
  Node *slots = build_gather(c->graph, c->runs.slots, term->places, (int8_t[]){NONE});
  return build_scatter(c->graph, OP_SCATTER_ADD, table, build_broadcast(c->graph, slots, &values->shape), values,
                       term->scatter.as.index_dim);
}

// The operand is sparse, or else the same everywhere.
static Node *compact_operand(const Coalescer *c, const Node *operand) {
  if (c->compact[operand->id])
    return c->compact[operand->id];
  if (operand->op == OP_CONSTANT)
    return build_constant(c->graph, operand->type, &c->shape, operand->as.constant);
  return build_arrange(c->graph, c->rebuilt[operand->operands[0]->id], &c->shape, operand->as.source_dim);
}

// Many lookups of one table add into one compact table, one after another.
static Node *compact_node(const Coalescer *c, const Node *node) {
  if (is_scatter(node->op))
    return add_term(c, c->terms[node->id], build_number(c->graph, TYPE_F32, &c->shape, 0));
  Node *operands[2] = {0};
  for (int i = 0; i < node->operand_count; i++)
    operands[i] = compact_operand(c, node->operands[i]);
  for (int i = 1; node->op == OP_ADD && i >= 0; i--)
    if (is_scatter(node->operands[i]->op))
      return add_term(c, c->terms[node->operands[i]->id], operands[1 - i]);
  Node *compact = graph_add_like(c->graph, node, operands);
  compact->shape = c->shape;
  return compact;
}

SparseRows build_sparse_rows(Graph *graph, const Graph *source, Node *const *rebuilt, const Sparsity *sparsity,
                             const Node *x) {
  Sparsity own = sparsity[x->id];
  Coalescer c = {.graph = graph,
                 .rebuilt = rebuilt,
                 .sparsity = sparsity,
                 .nodes = list_sparse_ancestors(source, sparsity, x),
                 .terms = NEW_ARRAY(graph->arena, Term *, x->id + 1),
                 .compact = NEW_ARRAY(graph->arena, Node *, x->id + 1),
                 .shape = x->shape};
  c.shape.dims[own.dim] = fixed_dim(own.indices);
  c.runs = build_runs(graph, list_indices(&c, own.indices), 0);
  FOR_EACH (node, c.nodes)
    c.compact[node->id] = compact_node(&c, node);
  SparseRows result = {.values = c.compact[x->id]};
  Bits others = bits_below(c.shape.rank) & ~bit(own.dim);
  result.rows = build_spread(graph, c.runs.sorted, &c.shape, others);
  result.starts = build_spread(graph, c.runs.starts, &c.shape, others);
  pick_along(result.index_dim, own.dim);
  return result;
}
