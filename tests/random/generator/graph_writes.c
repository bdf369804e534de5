// Scatters into a given table, sorts, and assignments that change only a part of a variable.
#include "graph.h"
#include "graph/scatter.h"

static Node *any_condition(Generator *g) {
  if (one_in(g, 3) && g->values.count) { // it may depend on the write that it guards
    Node *x = build_cast(g->graph, g->values.items[g->values.count - 1], TYPE_F32);
    return with_number(g->graph, OP_LT, build_reduce(g->graph, OP_REDUCE_MIN, x, bits_below(x->shape.rank)), -1.7);
  }
  return add_input(g->graph, TYPE_BOOL, SCALAR);
}

// Often the index repeats along the other dimensions, and sometimes it covers only the start of one.
static Node *write_to(Generator *g, Node *table) {
  if (!table->shape.rank)
    return NULL;
  int picked = below(g, table->shape.rank);
  int8_t index_dim[MAX_RANK];
  Shape shape = table->shape;
  for (int d = 0; d < shape.rank; d++) {
    Dim part = any_dim(g);
    index_dim[d] = (int8_t)(d == picked ? NONE : d);
    if (d == picked || (never_exceeds(part, shape.dims[d]) && one_in(g, 4)))
      shape.dims[d] = part;
  }
  if (!fits(g, &shape))
    return NULL;
  Type type = arithmetic_type(table->type);
  Op op = type == TYPE_BOOL || one_in(g, 2) ? OP_SCATTER_COPY : OP_SCATTER_ADD;
  Node *values = value_like(g, type, &shape), *index = any_index(g, &shape, table->shape.dims[picked]);
  Node *written = build_scatter(g->graph, op, table, index, values, index_dim);
  if (!one_in(g, 5))
    return written;
  Node *condition = any_condition(g);
  return graph_add_like(g->graph, written, (Node *[]){values, index, table, condition});
}

Node *overwrite_step(Generator *g, Node *x) {
  Node *written = write_to(g, x);
  Node *again = written && one_in(g, 3) ? write_to(g, written) : NULL;
  return again ? again : written;
}

Node *sort_step(Generator *g, Node *x) {
  if (!x->shape.rank)
    return NULL;
  int dim = below(g, x->shape.rank);
  Dim count = one_in(g, 2) ? x->shape.dims[dim] : fixed_dim(1 + below(g, x->shape.dims[dim].size));
  Node *places = build_sort(g->graph, narrowed(g, x, 2), dim, count, one_in(g, 2));
  int8_t index_dim[MAX_RANK];
  for (int d = 0; d < MAX_RANK; d++)
    index_dim[d] = (int8_t)(d == dim ? NONE : d);
  return one_in(g, 2) ? places : build_gather(g->graph, x, places, index_dim);
}

static Node *guarded(Generator *g, Node *next, Node *old) {
  Node *condition = build_broadcast(g->graph, any_condition(g), &old->shape);
  bool is_reversed = one_in(g, 4);
  return build_ternary(g->graph, OP_SELECT, condition, is_reversed ? old : next, is_reversed ? next : old);
}

// Later steps may read any value on the way, in 16 bits too.
Node *partial_update(Generator *g, Node *old) {
  Node *next = old;
  for (int writes = 1 + below(g, 3); writes > 0; writes--) {
    Node *before = next, *written = write_to(g, next);
    if (!written)
      return NULL;
    if (one_in(g, 3))
      PUSH(g->graph->arena, g->values,
           build_cast(g->graph, narrowed(g, one_in(g, 4) ? before : written, 2), old->type));
    next = one_in(g, 5) ? guarded(g, written, before) : written;
  }
  return one_in(g, 2) ? guarded(g, next, old) : next;
}
