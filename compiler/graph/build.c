#include "graph/build.h"

#include "graph/attention.h"

#include <assert.h>
#include <string.h>

static const Shape scalar = {0};

static Node *checked(Node *node) {
  const char *problem = check_node(node);
  if (problem)
    internal_error("building %s for line %d: %s", op_name(node->op), node->source.line, problem);
  return node;
}

Node *build_constant(Graph *graph, Type type, const Shape *shape, Scalar value) {
  Node *node = graph_add(graph, OP_CONSTANT, type, shape, 0, NULL);
  node->as.constant = value;
  return checked(node);
}

Node *build_number(Graph *graph, Type type, const Shape *shape, double value) {
  return build_constant(graph, type, shape,
                        is_float(type) ? (Scalar){.real = value} : (Scalar){.integer = (int64_t)value});
}

Node *build_number_like(Graph *graph, const Node *like, double value) {
  return build_number(graph, arithmetic_type(like->type), &like->shape, value);
}

Node *build_position(Graph *graph, const Shape *shape) {
  return checked(graph_add(graph, OP_POSITION, TYPE_I32, shape, 0, NULL));
}

Node *build_index_along(Graph *graph, const Shape *shape, int dim) {
  Node *line = build_position(graph, &(Shape){1, {shape->dims[dim]}});
  return build_spread(graph, line, shape, bits_below(shape->rank) & ~bit(dim));
}

Node *build_index_within(Graph *graph, const Shape *shape, Bits dims) {
  Node *index = dims ? build_index_along(graph, shape, __builtin_ctz(dims)) : build_number(graph, TYPE_I32, shape, 0);
  FOR_EACH_BIT (d, dims & (dims - 1)) {
    index = build_binary(graph, OP_MUL, index, build_broadcast(graph, build_size(graph, shape->dims[d]), shape));
    index = build_binary(graph, OP_ADD, index, build_index_along(graph, shape, d));
  }
  return index;
}

Node *build_rows(Graph *graph) { return graph_add(graph, OP_ROWS, TYPE_I32, &scalar, 0, NULL); }

// The rows stay a node of their own, as they decide how results combine over batches.
Node *build_size(Graph *graph, Dim dim) {
  if (!is_dynamic(dim))
    return build_number(graph, TYPE_I32, &scalar, (double)dim.size);
  if (!follows_rows(dim)) {
    Node *node = graph_add(graph, OP_SIZE, TYPE_I32, &scalar, 0, NULL);
    node->as.size = dim;
    return node;
  }
  const SizeFormula *formula = dim.formula;
  assert(formula->op != SIZE_QUOTIENT); // no window slides along the rows
  Node *size = formula->op == SIZE_ROWS ? build_rows(graph) : build_size(graph, formula->left);
  if (formula->op != SIZE_ROWS)
    size = build_binary(graph, formula->op == SIZE_SUM ? OP_ADD : OP_MUL, size, build_size(graph, formula->right));
  return build_binary(graph, OP_MUL, size, build_number_like(graph, size, (double)fixed_factor(dim)));
}

Node *build_table(Graph *graph, Type type, const Shape *shape, const void *data) {
  Node *node = graph_add(graph, OP_TABLE, type, shape, 0, NULL);
  node->as.table = arena_copy(graph->arena, data, (size_t)(element_count(shape) * type_bytes(type)));
  return checked(node);
}

Node *build_input(Graph *graph, Argument *argument) {
  Node *node = graph_add(graph, OP_INPUT, argument->type, &argument->shape, 0, NULL);
  node->as.argument = argument;
  return checked(node);
}

Node *build_variable(Graph *graph, Variable *variable) {
  Node *node = graph_add(graph, OP_VARIABLE, variable->type, &variable->shape, 0, NULL);
  node->as.variable = variable;
  return checked(node);
}

Node *build_unary(Graph *graph, Op op, Node *x) {
  return checked(graph_add(graph, op, never_rounds(op) ? x->type : arithmetic_type(x->type), &x->shape, 1, &x));
}

Node *build_binary(Graph *graph, Op op, Node *a, Node *b) {
  return checked(
      graph_add(graph, op, is_comparison(op) ? TYPE_BOOL : arithmetic_type(a->type), &a->shape, 2, (Node *[]){a, b}));
}

Node *build_ternary(Graph *graph, Op op, Node *a, Node *b, Node *c) {
  return checked(graph_add(graph, op, arithmetic_type(b->type), &b->shape, 3, (Node *[]){a, b, c}));
}

Node *build_cast(Graph *graph, Node *x, Type type) {
  return x->type == type ? x : checked(graph_add(graph, OP_CAST, type, &x->shape, 1, &x));
}

Node *build_random(Graph *graph, Op op, Node *seed, Node *draws, const Shape *shape, uint64_t stream, int64_t draw) {
  Node *operands[3];
  operands[0] = build_broadcast(graph, seed, shape);
  operands[1] = build_broadcast(graph, draws, shape);
  operands[2] = build_position(graph, shape);
  Node *node = graph_add(graph, op, TYPE_F32, shape, 3, operands);
  node->as.random.stream = stream;
  node->as.random.draw = draw;
  return checked(node);
}

Node *build_arrange(Graph *graph, Node *x, const Shape *shape, const int8_t *source_dim) {
  bool moves = !same_shape(&x->shape, shape);
  FOR_EACH_BIT (d, wide_dims(shape))
    moves |= source_dim[d] != d;
  if (!moves)
    return x;
  Node *node = graph_add(graph, OP_ARRANGE, x->type, shape, 1, &x);
  for (int d = 0; d < shape->rank; d++) // a dimension of one has no source, so that equal views look equal
    node->as.source_dim[d] = (int8_t)(shape->dims[d].size > 1 ? source_dim[d] : NONE);
  return checked(node);
}

Node *build_permute(Graph *graph, Node *x, const int8_t *source_dim) {
  Shape shape = {.rank = x->shape.rank};
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = x->shape.dims[source_dim[d]];
  return build_arrange(graph, x, &shape, source_dim);
}

Node *build_broadcast(Graph *graph, Node *x, const Shape *shape) {
  int8_t source_dim[MAX_RANK] = {0};
  for (int d = 0; d < shape->rank; d++) {
    int from = d - (shape->rank - x->shape.rank);
    source_dim[d] = (int8_t)(has_bit(wide_dims(&x->shape), from) ? from : NONE);
  }
  return build_arrange(graph, x, shape, source_dim);
}

Node *build_spread(Graph *graph, Node *x, const Shape *shape, Bits added) {
  int8_t source_dim[MAX_RANK] = {0};
  for (int d = 0, from = 0; d < shape->rank; d++)
    source_dim[d] = (int8_t)(has_bit(added, d) ? NONE : from++);
  return build_arrange(graph, x, shape, source_dim);
}

Node *build_slice(Graph *graph, Node *x, int dim, int64_t start, int64_t size) {
  return build_narrow(graph, x, dim, start, fixed_dim(size));
}

Node *build_narrow(Graph *graph, Node *x, int dim, int64_t start, Dim size) {
  if (start == 0 && same_dim(size, x->shape.dims[dim]))
    return x;
  Node *node = graph_add(graph, OP_SLICE, x->type, &x->shape, 1, &x);
  node->shape.dims[dim] = size;
  node->as.slice.dim = dim;
  node->as.slice.start = start;
  return checked(node);
}

Node *build_reshape(Graph *graph, Node *x, const Shape *shape) {
  return same_shape(&x->shape, shape) ? x : checked(graph_add(graph, OP_RESHAPE, x->type, shape, 1, &x));
}

Node *build_reduce(Graph *graph, Op op, Node *x, Bits dims) {
  if (!dims)
    return x;
  Shape shape = shape_without(&x->shape, dims);
  Node *node = graph_add(graph, op, arithmetic_type(x->type), &shape, 1, &x);
  node->as.reduced = dims;
  return checked(node);
}

Node *build_product(Graph *graph, Node *left, Node *right, const Shape *shape, const Product *product) {
  Node *node = graph_add(graph, OP_PRODUCT, arithmetic_type(left->type), shape, 2, (Node *[]){left, right});
  for (int tensor = LEFT; tensor <= RESULT; tensor++)
    memcpy(node->as.product.labels[tensor], product->labels[tensor], (size_t)product_shape(node, tensor)->rank);
  node->as.product.allows_tf32 = product->allows_tf32;
  node->as.product.window_count = product->window_count;
  memcpy(node->as.product.windows, product->windows, (size_t)product->window_count * sizeof(Window));
  return checked(node);
}

Node *build_concat(Graph *graph, int dim, int count, Node *const *pieces) {
  if (count == 1)
    return pieces[0];
  Node *node = graph_add(graph, OP_CONCAT, arithmetic_type(pieces[0]->type), &pieces[0]->shape, count, pieces);
  for (int i = 1; i < count; i++)
    node->shape.dims[dim].size += pieces[i]->shape.dims[dim].size;
  node->as.concat_dim = dim;
  return checked(node);
}

// No piece of a concatenation can start at a dynamic place, so this is a gather.
static Node *pad_dynamic_dim(Graph *graph, Node *x, int dim, int64_t before, int64_t after, Node *value) {
  Dim size = x->shape.dims[dim];
  Shape line = {1, {add_dims(size, fixed_dim(before + after))}};
  Node *place =
      build_binary(graph, OP_SUB, build_position(graph, &line), build_number(graph, TYPE_I32, &line, (double)before));
  Node *has_begun = build_binary(graph, OP_LE, build_number_like(graph, place, 0), place);
  Node *goes_on = build_binary(graph, OP_LT, place, build_broadcast(graph, build_size(graph, size), &line));
  Node *is_inside = build_binary(graph, OP_MIN, has_begun, goes_on), *y = build_take(graph, x, dim, place);
  return build_ternary(graph, OP_SELECT, build_spread(graph, is_inside, &y->shape, all_dims(y) & ~bit(dim)), y,
                       build_broadcast(graph, value, &y->shape));
}

Node *build_pad(Graph *graph, Node *x, int dim, int64_t before, int64_t after, Node *value) {
  if (is_dynamic(x->shape.dims[dim]))
    return pad_dynamic_dim(graph, x, dim, before, after, value);
  int64_t size = x->shape.dims[dim].size, cut = max_of(-before, 0), kept = size - cut - max_of(-after, 0);
  int64_t sizes[] = {before, kept, after};
  Node *pieces[COUNT_OF(sizes)] = {0};
  int count = 0;
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    Shape shape = x->shape;
    shape.dims[dim] = fixed_dim(sizes[i]);
    if (sizes[i] > 0)
      pieces[count++] = i == 1 ? build_slice(graph, x, dim, cut, kept) : build_broadcast(graph, value, &shape);
  }
  assert(count > 0);
  return build_concat(graph, dim, count, pieces);
}

Node *build_gather(Graph *graph, Node *table, Node *index, const int8_t *index_dim) {
  Node *node = graph_add(graph, OP_GATHER, table->type, &index->shape, 2, (Node *[]){table, index});
  memcpy(node->as.index_dim, index_dim, (size_t)table->shape.rank);
  return checked(node);
}

Node *build_take(Graph *graph, Node *x, int dim, Node *index) {
  Shape shape = x->shape;
  shape.dims[dim] = index->shape.dims[0];
  int8_t index_dim[MAX_RANK] = {0};
  for (int d = 0; d < shape.rank; d++)
    index_dim[d] = (int8_t)(d == dim ? NONE : d);
  return build_gather(graph, x, build_spread(graph, index, &shape, all_dims(x) & ~bit(dim)), index_dim);
}

Node *build_scatter(Graph *graph, Op op, Node *table, Node *index, Node *values, const int8_t *index_dim) {
  Node *operands[] = {values, index, table, build_number(graph, TYPE_BOOL, &scalar, true)};
  Type type = never_rounds(op) && values->type == table->type ? table->type : arithmetic_type(table->type);
  Node *node = graph_add(graph, op, type, &table->shape, COUNT_OF(operands), operands);
  memcpy(node->as.index_dim, index_dim, (size_t)table->shape.rank);
  return checked(node);
}

Node *build_scatter_add(Graph *graph, Node *values, Node *index, const Shape *table, const int8_t *index_dim) {
  Node *zeros = build_number(graph, arithmetic_type(values->type), table, 0);
  return build_scatter(graph, OP_SCATTER_ADD, zeros, index, values, index_dim);
}

Node *build_sort(Graph *graph, Node *x, int dim, Dim count, bool descending) {
  Node *node = graph_add(graph, OP_SORT, TYPE_I32, &x->shape, 1, &x);
  node->shape.dims[dim] = count;
  node->as.sort.dim = dim;
  node->as.sort.descending = descending;
  return checked(node);
}

Node *build_scan(Graph *graph, Node *a, Node *b, bool reverse) {
  Node *node = graph_add(graph, OP_SCAN, arithmetic_type(b->type), &b->shape, 2, (Node *[]){a, b});
  node->as.reverse = reverse;
  return checked(node);
}

Node *build_exchange(Graph *graph, Op op, Op combiner, Node *x) {
  Node *node = graph_add(graph, op, x->type, &x->shape, 1, &x);
  node->as.combiner = combiner;
  return checked(node);
}

Node *build_attention(Graph *graph, Op op, Node *const *operands, Attention attention, int part) {
  Shape shape = shape_of_part(op, operands, part);
  Node *node = graph_add(graph, op, TYPE_F32, &shape, op_operand_count(op), operands);
  node->as.attention.scale = attention.scale;
  node->as.attention.precision = attention.precision;
  node->as.attention.is_causal = attention.is_causal;
  node->as.attention.part = (int8_t)part;
  return checked(node);
}

Node *build_output(Graph *graph, Argument *argument, Node *value) {
  Node *node = graph_add(graph, OP_OUTPUT, argument->type, &argument->shape, 1, &value);
  node->as.argument = argument;
  return checked(node);
}

Node *build_assign(Graph *graph, Variable *variable, Node *value) {
  Node *node = graph_add(graph, OP_ASSIGN, variable->type, &variable->shape, 1, &value);
  node->as.variable = variable;
  return checked(node);
}
