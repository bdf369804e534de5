// A random function is a run of steps, then the outputs and assignments that keep their values alive.
#include "graph.h"
#include "dynamic_sizes.h"

Node *narrowed(Generator *g, Node *x, int odds) {
  return is_half(g->half) && is_float(x->type) && !one_in(g, odds) ? build_cast(g->graph, x, g->half) : x;
}

// Steps see only f32, as a model's calls do.
static Node *through_half(Generator *g, Node *x) {
  Node *narrow = narrowed(g, x, 2);
  if (narrow != x && one_in(g, 6))
    narrow = build_binary(g->graph, OP_MAX, narrow, add_input(g->graph, g->half, &x->shape));
  return build_cast(g->graph, narrow, x->type);
}

static void grow(Generator *g, int steps) {
  while (steps > 0) {
    Step *step = any_step(g);
    Node *x = any_value(g), *value = step(g, x);
    if (value && value != x) {
      PUSH(g->graph->arena, g->values, through_half(g, value));
      steps--;
    }
  }
}

// A variable's new value feeds the next call, so it must not grow.
static Node *bounded(Generator *g, Node *x) {
  if (!is_float(x->type))
    return x;
  if (one_in(g, 2))
    return build_unary(g->graph, OP_SIN, x);
  return with_number(g->graph, OP_MAX, with_number(g->graph, OP_MIN, x, 2), -2);
}

// An exchange of two dimensions of one size, or NULL.
static Node *own_transpose(Generator *g, Node *x) {
  int8_t order[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
  for (int a = 0; a < x->shape.rank; a++)
    for (int b = 0; b < a; b++)
      if (x->shape.dims[a].size > 1 && same_dim(x->shape.dims[a], x->shape.dims[b])) {
        order[a] = (int8_t)b;
        order[b] = (int8_t)a;
        return build_permute(g->graph, x, order);
      }
  return NULL;
}

static Node *descent(Generator *g, Node *old) {
  Node *gradient = gradient_from(g, g->values.items[g->values.count - 1], old);
  if (!gradient)
    return NULL;
  return build_binary(g->graph, OP_SUB, old, with_number(g->graph, OP_MUL, bounded(g, gradient), 0.1));
}

// Built from the old value by any steps, so that an update in place would read elements that it has overwritten.
static Node *own_rework(Generator *g, Node *old) {
  NodeList others = g->values;
  g->values = (NodeList){0};
  PUSH(g->graph->arena, g->values, old);
  grow(g, 1 + below(g, 3));
  Node *part = value_like(g, old->type, &old->shape);
  g->values = others;
  return bounded(g, build_binary(g->graph, old->type == TYPE_BOOL ? OP_NE : OP_SUB, old, part));
}

static Node *next_value(Generator *g, Node *old) {
  Node *written = one_in(g, 3) ? partial_update(g, old) : NULL;
  if (written)
    return written;
  if (one_in(g, 3))
    return own_rework(g, old);
  Node *next = one_in(g, 2) ? own_transpose(g, old) : NULL;
  if (next)
    return old->type == TYPE_BOOL || one_in(g, 2) ? next : bounded(g, build_binary(g->graph, OP_SUB, old, next));
  if (old->type == TYPE_I64 && one_in(g, 2))
    return with_number(g->graph, OP_ADD, old, 1);
  next = is_float(old->type) && one_in(g, 2) ? descent(g, old) : NULL;
  return next ? next : bounded(g, value_like(g, old->type, &old->shape));
}

static bool is_assigned(const Graph *graph, const Variable *variable) {
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_ASSIGN && node->as.variable == variable)
      return true;
  return false;
}

static void assign_anew(Generator *g, Node *old) {
  Variable *variable = old->as.variable;
  if (one_in(g, 6)) { // a swap
    Variable *other = new_variable(g, variable->type, &variable->shape);
    build_assign(g->graph, other, old);
    build_assign(g->graph, variable, build_variable(g->graph, other));
    return;
  }
  Node *next = next_value(g, old);
  build_assign(g->graph, variable, next);
  if (one_in(g, 3))
    PUSH(g->graph->arena, g->values, one_in(g, 2) ? next : old);
}

static void add_assignments(Generator *g) {
  enum { MOST = 4 };
  Graph *graph = g->graph;
  for (int id = 0, end = graph->nodes.count, assigned = 0; id < end && assigned < MOST; id++) {
    Node *node = graph->nodes.items[id];
    if (node->op != OP_VARIABLE || node->as.variable == g->program->seed || is_assigned(graph, node->as.variable))
      continue;
    if (one_in(g, 2)) {
      assign_anew(g, node);
      assigned++;
    }
  }
}

// Every value that nothing reads, and a few that something does.
static void add_outputs(Generator *g) {
  bool *is_read = NEW_ARRAY(g->graph->arena, bool, g->graph->nodes.count);
  FOR_EACH (node, g->graph->nodes)
    for (int i = 0; i < node->operand_count; i++)
      is_read[node->operands[i]->id] = true;
  FOR_EACH (value, g->values)
    for (int copies = !is_read[value->id] + one_in(g, 8); copies > 0; copies--)
      add_output(g->graph, narrowed(g, value, 2));
}

static void add_function(Generator *g) {
  g->graph = new_function(g->program, one_in(g, 10) ? 0 : any_row_limit(g));
  for (int count = count_dynamic_sizes(g), i = 0; i < count; i++)
    add_dynamic_size(g->graph->sizes, arena_format(g->graph->arena, "size%d", i), any_size_limit(g));
  g->values.count = g->magnitudes.count = 0;
  grow(g, is_large(g) ? 1 + below(g, 4) : ONE_OF(g, int, 2, 3, 4, 6, 9, 14));
  add_assignments(g);
  grow(g, below(g, is_large(g) ? 2 : 3));
  add_outputs(g);
  remove_dead_nodes(g->graph);
}

Program *random_graph(Generator *g) {
  g->program = program_create();
  for (int functions = ONE_OF(g, int, 1, 1, 1, 1, 1, 1, 2, 2, 3); functions > 0; functions--)
    add_function(g);
  return g->program;
}
