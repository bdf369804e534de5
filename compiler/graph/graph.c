#include "graph/graph.h"

#include "graph/attention.h"
#include "graph/loops.h"

#include <assert.h>

static const struct {
  const char *name;
  int operand_count;
  OpKind kind;
  int cost;
} ops[] = {
#define OP(name, text, operands, kind, cost) {text, operands, KIND_##kind, cost},
#include "graph/ops.def"
};

const char *op_name(Op op) { return ops[op].name; }
int op_operand_count(Op op) { return ops[op].operand_count; }
OpKind op_kind(Op op) { return ops[op].kind; }
int op_cost(Op op) { return ops[op].cost; }

Graph *graph_create(Arena *arena, const char *name) {
  Graph *graph = NEW(arena, Graph);
  graph->arena = arena;
  graph->sizes = NEW(arena, SizeTable);
  graph->sizes->arena = arena;
  graph->name = arena_format(arena, "%s", name);
  return graph;
}

Program *program_create(void) {
  Arena *arena = arena_create();
  Program *program = NEW(arena, Program);
  program->arena = arena;
  program->seed = program_add_variable(program, "nncc.seed", TYPE_I64, &(Shape){0}, ROLE_RANDOM);
  program->initializer = graph_create(arena, "nncc.initialize");
  return program;
}

Variable *program_add_variable(Program *program, const char *name, Type type, const Shape *shape, Role role) {
  Variable *variable = NEW(program->arena, Variable);
  *variable = (Variable){.name = arena_format(program->arena, "%s", name),
                         .type = type,
                         .shape = *shape,
                         .role = role,
                         .index = program->variables.count};
  PUSH(program->arena, program->variables, variable);
  return variable;
}

Graph *program_add_function(Program *program, const char *name) {
  Graph *graph = graph_create(program->arena, name);
  PUSH(program->arena, program->functions, graph);
  return graph;
}

Sizes largest_sizes(const Graph *graph) {
  Sizes sizes = with_rows(graph->max_rows);
  FOR_EACH (size, graph->sizes->dynamic)
    sizes.dynamic[size->index] = size->most;
  return sizes;
}

int count_public_variables(const Program *program) {
  int count = program->variables.count;
  while (program->variables.items[count - 1]->is_internal)
    count--;
  return count;
}

int count_public_functions(const Program *program) {
  int count = program->functions.count;
  while (count > 0 && program->functions.items[count - 1]->is_internal)
    count--;
  return count;
}

int most_dynamic_sizes(const Program *program) {
  int64_t count = 0;
  FOR_EACH (graph, program->functions)
    count = max_of(count, graph->sizes->dynamic.count);
  return (int)count;
}

void graph_number_arguments(Graph *graph) {
  int index = 0;
  FOR_EACH (input, graph->inputs)
    input->index = index++;
  FOR_EACH (output, graph->outputs)
    output->index = index++;
  if (graph->fault)
    graph->fault->index = index;
}

static Argument *add_argument(Graph *graph, ArgumentList *list, const char *name, Type type, const Shape *shape) {
  Argument *argument = NEW(graph->arena, Argument);
  *argument = (Argument){
      .name = arena_format(graph->arena, "%s", name), .type = type, .shape = *shape, .source = graph->source};
  PUSH(graph->arena, *list, argument);
  graph_number_arguments(graph);
  return argument;
}

Argument *graph_add_input(Graph *graph, const char *name, Type type, const Shape *shape) {
  return add_argument(graph, &graph->inputs, name, type, shape);
}

Argument *graph_add_output(Graph *graph, const char *name, Type type, const Shape *shape) {
  return add_argument(graph, &graph->outputs, name, type, shape);
}

Node *graph_add(Graph *graph, Op op, Type type, const Shape *shape, int operand_count, Node *const *operands) {
  Node *node = NEW(graph->arena, Node);
  node->op = op;
  node->type = type;
  node->shape = *shape;
  node->id = graph->nodes.count;
  node->operand_count = operand_count;
  node->operands = NEW_ARRAY(graph->arena, Node *, operand_count);
  for (int i = 0; i < operand_count; i++)
    node->operands[i] = operands[i];
  node->source = graph->source;
  PUSH(graph->arena, graph->nodes, node);
  return node;
}

Node *graph_add_like(Graph *graph, const Node *original, Node *const *operands) {
  Node *node = graph_add(graph, original->op, original->type, &original->shape, original->operand_count, operands);
  node->as = original->as;
  node->source = original->source;
  return node;
}

int picked_dim(const Node *node) {
  assert(node->op == OP_GATHER || is_scatter(node->op));
  int d = 0;
  while (node->as.index_dim[d] != NONE)
    d++;
  return d;
}

const Shape *product_shape(const Node *product, int tensor) {
  return tensor == RESULT ? &product->shape : &product->operands[tensor]->shape;
}

void allow_tf32(Graph *graph) {
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_PRODUCT)
      node->as.product.allows_tf32 = true;
}

int64_t count_taps_inside(const Window *window, int64_t inputs, int64_t outputs, int64_t taps) {
  int64_t count = 0;
  for (int64_t tap = 0; tap < taps; tap++) {
    int64_t start = tap * window->dilation - window->padding;
    int64_t first = divide_up(max_of(-start, 0), window->stride);
    count += max_of(min_of(divide_up(max_of(inputs - start, 0), window->stride), outputs) - first, 0);
  }
  return count;
}

int64_t count_product_terms(const Node *node) {
  const Product *product = &node->as.product;
  int64_t sizes[MAX_LABELS] = {0}, terms = 1;
  for (int tensor = LEFT; tensor <= RESULT; tensor++) {
    const Shape *shape = product_shape(node, tensor);
    for (int d = 0; d < shape->rank; d++)
      sizes[product->labels[tensor][d]] = shape->dims[d].size;
  }
  for (const Window *w = product->windows; w < product->windows + product->window_count; w++) {
    terms *= count_taps_inside(w, sizes[w->input], sizes[w->output], sizes[w->tap]);
    sizes[w->input] = sizes[w->output] = sizes[w->tap] = 0;
  }
  for (int label = 0; label < MAX_LABELS; label++)
    terms *= max_of(sizes[label], 1);
  return terms;
}

int64_t count_product_flops(const Graph *graph) {
  Arena *arena = arena_create();
  Nesting nest = find_loops(arena, graph);
  int64_t flops = 0;
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_PRODUCT)
      flops += 2 * count_product_terms(node) * count_iterations(nest.loop[node->id]);
    else if (is_attention(node->op))
      flops += count_attention_flops(node) * count_iterations(nest.loop[node->id]);
  arena_destroy(arena);
  return flops;
}
