// Where the operands of a random graph come from.
#include "dynamic_sizes.h"
#include "graph.h"

#include <math.h>

Type any_type(Generator *g) {
  return one_in(g, 6) ? ONE_OF(g, Type, TYPE_I32, TYPE_I32, TYPE_I64, TYPE_U8, TYPE_BOOL) : TYPE_F32;
}

// Leaves

Variable *new_variable(Generator *g, Type type, const Shape *shape) {
  Program *program = g->program;
  Graph *first = program->initializer;
  const char *name = arena_format(program->arena, "v%d", program->variables.count);
  Variable *variable = program_add_variable(program, name, type, shape, is_float(type) ? ROLE_PARAMETER : ROLE_STATE);
  Node *seed = build_variable(first, program->seed);
  Node *unit =
      build_random(first, OP_UNIFORM, seed, build_number_like(first, seed, 0), shape, (uint64_t)variable->index, 0);
  Node *value = with_number(first, OP_SUB, with_number(first, OP_MUL, unit, 4), 2);
  build_assign(first, variable, build_cast(first, value, type));
  return variable;
}

static Node *variable_like(Generator *g, Type type, const Shape *shape) {
  FOR_EACH (variable, g->program->variables)
    if (variable != g->program->seed && variable->type == type && same_shape(&variable->shape, shape) && one_in(g, 2))
      return build_variable(g->graph, variable);
  return build_variable(g->graph, new_variable(g, type, shape));
}

static Scalar any_scalar(Generator *g, Type type) {
  if (is_float(type))
    return (Scalar){.real = one_in(g, 2) ? ONE_OF(g, double, 0, 1, 1, -1, 2, 0.5) : sample_between(&g->sampler, -2, 2)};
  int64_t value = below(g, type == TYPE_BOOL ? 2 : 7);
  return (Scalar){.integer = type_bytes(type) > 1 ? value - 2 : value};
}

static Node *new_table(Generator *g, Type type, const Shape *shape) {
  void *data = NEW_ARRAY(g->graph->arena, int64_t, element_count(shape));
  for (int64_t i = 0; i < element_count(shape); i++)
    store_scalar(type, data, i, any_scalar(g, type));
  return build_table(g->graph, type, shape, data);
}

static Node *new_noise(Generator *g, const Shape *shape) {
  Op op = ONE_OF(g, Op, OP_UNIFORM, OP_FINE_UNIFORM, OP_NORMAL);
  Node *seed = build_variable(g->graph, g->program->seed), *draws = variable_like(g, TYPE_I64, SCALAR);
  uint64_t stream = (uint64_t)below(g, 2);
  return build_random(g->graph, op, seed, draws, shape, stream, below(g, 2));
}

static Node *new_count(Generator *g, const Shape *shape) {
  if (has_dynamic_sizes(g) && one_in(g, 2))
    return build_broadcast(g->graph, build_size(g->graph, any_dynamic_dim(g)), shape);
  if (g->graph->max_rows && one_in(g, 3))
    return build_broadcast(g->graph, build_rows(g->graph), shape);
  if (shape->rank && one_in(g, 2))
    return build_index_along(g->graph, shape, below(g, shape->rank));
  return build_position(g->graph, shape);
}

static Node *new_leaf(Generator *g, Type type, const Shape *shape) {
  int kind = below(g, 20);
  if (kind == 0)
    return build_constant(g->graph, type, shape, any_scalar(g, type));
  if (kind == 1)
    return tamed(g, build_cast(g->graph, new_count(g, shape), type));
  if (kind == 2)
    return build_cast(g->graph, new_noise(g, shape), type);
  if (kind == 3 && !has_dynamic_dim(shape) && element_count(shape) < 1000)
    return new_table(g, type, shape);
  Node *leaf = kind < 13 && !has_dynamic_dim(shape) ? variable_like(g, type, shape) : add_input(g->graph, type, shape);
  if (one_in(g, 2))
    PUSH(g->graph->arena, g->values, leaf);
  return tamed(g, leaf);
}

// Some of the shape's dimensions, in any order.
static Shape part_of(Generator *g, const Shape *shape) {
  Shape part = shape_without(shape, (Bits)below(g, bit(shape->rank))), shuffled = part;
  int8_t order[MAX_RANK];
  shuffle_dims(g, order, part.rank);
  for (int d = 0; d < part.rank; d++)
    shuffled.dims[d] = part.dims[order[d]];
  return shuffled;
}

// Earlier values

// `x`, permuted and broadcast or else reshaped; NULL if it cannot be.
static Node *viewed_as(Generator *g, Node *x, const Shape *shape) {
  if (same_shape(&x->shape, shape) && !one_in(g, 4))
    return x;
  int8_t order[MAX_RANK], source_dim[MAX_RANK];
  shuffle_dims(g, order, shape->rank);
  Bits unplaced = wide_dims(&x->shape);
  for (int i = 0; i < shape->rank; i++) {
    int d = order[i];
    source_dim[d] = NONE;
    FOR_EACH_BIT (from, unplaced)
      if (same_dim(x->shape.dims[from], shape->dims[d]))
        source_dim[d] = (int8_t)from;
    unplaced &= ~bit(source_dim[d]);
  }
  if (!unplaced)
    return build_arrange(g->graph, x, shape, source_dim);
  return find_runs(&x->shape, shape, &(Regrouping){0}) ? build_reshape(g->graph, x, shape) : NULL;
}

Node *value_like(Generator *g, Type type, const Shape *shape) {
  for (int tries = ONE_OF(g, int, 0, 2, 4, 8); tries > 0 && g->values.count; tries--) {
    Node *x = g->values.items[below(g, g->values.count)];
    bool is_dull = element_count(&x->shape) == 1 || x->type != type; // it would fit nearly always
    Node *view = is_dull && !one_in(g, 3) ? NULL : viewed_as(g, x, shape);
    if (view)
      return tamed(g, build_cast(g->graph, view, type));
  }
  Shape stored = one_in(g, 3) ? part_of(g, shape) : *shape;
  return viewed_as(g, new_leaf(g, type, &stored), shape);
}

Node *any_value(Generator *g) {
  if (!g->values.count || one_in(g, 12)) {
    Shape shape = is_large(g) ? any_batch_of_examples(g) : any_shape(g);
    return new_leaf(g, any_type(g), &shape);
  }
  int age = one_in(g, 4) ? below(g, g->values.count) : 0;
  return tamed(g, g->values.items[g->values.count - 1 - age]);
}

// Magnitudes

// Steps keep divisors away from zero, and exponents small.
static double estimate_magnitude(const Generator *g, const Node *node) {
  double largest = 0, product = 1;
  for (int i = 0; i < node->operand_count; i++) {
    double magnitude =
        node->operands[i]->type == node->type || node->op == OP_CAST ? g->magnitudes.items[node->operands[i]->id] : 1;
    largest = fmax(largest, magnitude);
    product *= magnitude;
  }
  double elements = (double)element_count(&node->shape);
  switch (node->op) {
  case OP_CONSTANT:
    return is_float(node->type) ? fabs(node->as.constant.real) : fabs((double)node->as.constant.integer);
  case OP_POSITION: return elements;
  case OP_ROWS: return (double)g->graph->max_rows;
  case OP_SIZE: return (double)node->as.size.size;
  case OP_TABLE:
  case OP_VARIABLE:
  case OP_NORMAL: return 2;
  case OP_INPUT: return node->type == TYPE_U8 ? UINT8_MAX : 2;
  case OP_CAST: return node->type == TYPE_U8 ? UINT8_MAX : largest;
  case OP_SIN:
  case OP_COS:
  case OP_TANH:
  case OP_ERF:
  case OP_SIGMOID: return fmin(largest + (node->op == OP_COS || node->op == OP_SIGMOID), 1);
  case OP_ADD:
  case OP_SUB: return 1.2 * largest;
  case OP_MUL:
  case OP_RESCALE: return product;
  case OP_FMA: return fmax(largest, product / 2);
  case OP_EXP:
  case OP_EXPM1:
  case OP_POW: return 2 + largest;
  case OP_PRODUCT: return product / 2 * sqrt((double)count_product_terms(node) / elements);
  case OP_REDUCE_SUM:
  case OP_SCATTER_ADD: return largest * sqrt(fmax(1, (double)element_count(&node->operands[0]->shape) / elements));
  default: return largest;
  }
}

Node *tamed(Generator *g, Node *x) {
  enum { LARGE = 30 };
  while (g->magnitudes.count <= x->id)
    PUSH(g->graph->arena, g->magnitudes, estimate_magnitude(g, g->graph->nodes.items[g->magnitudes.count]));
  double magnitude = g->magnitudes.items[x->id];
  // An integer that wraps is still exact.
  return is_float(x->type) && magnitude > LARGE ? with_number(g->graph, OP_MUL, x, 2 / magnitude) : x;
}
