#include "support/graphs.h"

#include <string.h>

Program *new_program(void) {
  static LIST(Program *) programs; // so that none counts as a leak
  Program *program = program_create();
  PUSH(program->arena, programs, program);
  return program;
}

Graph *new_function(Program *program, int64_t max_rows) {
  Graph *graph = program_add_function(program, arena_format(program->arena, "f%d", program->functions.count));
  graph->max_rows = max_rows;
  return graph;
}

const Shape *make_shape(const Graph *graph, int rank, const int64_t *sizes) {
  Shape *shape = NEW(graph->arena, Shape);
  shape->rank = rank;
  for (int d = 0; d < rank; d++)
    shape->dims[d] = sizes[d] < 0 ? scale_dim(rows_dim(graph), -sizes[d]) : fixed_dim(sizes[d]);
  return shape;
}

Node *add_input(Graph *graph, Type type, const Shape *shape) {
  const char *name = arena_format(graph->arena, "in%d", graph->inputs.count);
  return build_input(graph, graph_add_input(graph, name, type, shape));
}

Argument *add_output(Graph *graph, Node *value) {
  const char *name = arena_format(graph->arena, "out%d", graph->outputs.count);
  return build_output(graph, graph_add_output(graph, name, value->type, &value->shape), value)->as.argument;
}

Node *with_number(Graph *graph, Op op, Node *x, double number) {
  return build_binary(graph, op, x, build_number_like(graph, x, number));
}

Node *sum_of_all(Graph *graph, Node *x) { return build_reduce(graph, OP_REDUCE_SUM, x, bits_below(x->shape.rank)); }

Product parse_product(const char *formula, int window_count, const Window *windows) {
  Product product = {.window_count = window_count};
  for (int w = 0; w < window_count; w++)
    product.windows[w] = windows[w];
  for (int tensor = LEFT, d = 0; *formula; formula++) {
    if (*formula == ',' || *formula == '>') {
      tensor++;
      d = 0;
    } else if (*formula != '-') {
      product.labels[tensor][d++] = (int8_t)LABEL(*formula);
    }
  }
  return product;
}

Node *einsum(Graph *graph, const char *formula, Node *left, Node *right) {
  Product product = parse_product(formula, 0, NULL);
  Dim sizes[MAX_LABELS] = {0};
  for (int d = 0; d < left->shape.rank; d++)
    sizes[product.labels[LEFT][d]] = left->shape.dims[d];
  for (int d = 0; d < right->shape.rank; d++)
    sizes[product.labels[RIGHT][d]] = right->shape.dims[d];
  Shape shape = {.rank = (int)strlen(strchr(formula, '>') + 1)};
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = sizes[product.labels[RESULT][d]];
  return build_product(graph, left, right, &shape, &product);
}
