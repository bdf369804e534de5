// Calls that make or apply masks.
#include "dsl/compose.h"
#include "dsl/ops/indices.h"

static Node *truth_of(nn_operand_ x) {
  Node *value;
  promote_operands(&x, 1, TYPE_BOOL, &value);
  return cast(value, TYPE_BOOL);
}

static nn_tensor connective(nn_site_ site, const nn_operand_ *operands, Op op) {
  begin_call(site);
  Node *a = truth_of(operands[0]);
  return end_call(combine(op, a, truth_of(operands[1])));
}

nn_tensor nn_logical_and_(nn_site_ site, const nn_operand_ *x) { return connective(site, x, OP_MIN); }
nn_tensor nn_logical_or_(nn_site_ site, const nn_operand_ *x) { return connective(site, x, OP_MAX); }
nn_tensor nn_logical_xor_(nn_site_ site, const nn_operand_ *x) { return connective(site, x, OP_NE); }

nn_tensor nn_logical_not_(nn_site_ site, nn_tensor x) {
  begin_call(site);
  return end_call(is_zero(node_of(x)));
}

// As in PyTorch, a number loses its fraction to an integer type.
static Node *filler_of(nn_operand_ given, Type type) {
  Node *value;
  promote_operands(&given, 1, TYPE_BOOL, &value);
  if (value->shape.rank > 0)
    REJECT("the value must be a number or a scalar, but has the shape %s; use nn_where", text_of(value));
  if (is_float(type) || type == TYPE_BOOL || given.kind == NN_IS_TENSOR_ || given.kind == NN_IS_DIM_)
    return cast(value, type);
  if (given.kind == NN_IS_INTEGER_ && (given.integer < lowest_integer(type) || given.integer > highest_integer(type)))
    REJECT("%s cannot hold the value %" PRId64, type_name(type), given.integer);
  if (given.kind == NN_IS_INTEGER_)
    return cast(value, type);
  if (!(given.real >= (double)lowest_integer(type) && given.real < (double)highest_integer(type) + 1))
    REJECT("%s cannot hold the value %g", type_name(type), given.real);
  return number(type, given.real);
}

nn_tensor nn_masked_fill_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Node *x = node_of_tensor_operand(operands[0]), *mask = node_of_tensor_operand(operands[1]);
  if (mask->type != TYPE_BOOL)
    REJECT("the mask must be boolean, but is %s %s; compare it, or use nn_cast", type_name(mask->type), text_of(mask));
  return end_call(choose(mask, filler_of(operands[2], x->type), x));
}

// Each element's column less its row.
static Node *diagonal_numbers(const Shape *matrix) {
  Node *row = build_index_along(current_graph(), matrix, 0);
  return subtract(build_index_along(current_graph(), matrix, 1), row);
}

nn_tensor nn_eye_(nn_site_ site, const nn_operand_ *sizes) {
  begin_call(site);
  Shape given = shape_of(sizes, NULL);
  if (given.rank != 1 && given.rank != 2)
    REJECT("expected one or two sizes, but got %d", given.rank);
  Shape matrix = {2, {given.dims[0], given.dims[given.rank - 1]}};
  check_element_count(&matrix);
  return end_call(to_float(is_zero(diagonal_numbers(&matrix))));
}

static nn_tensor triangle(nn_site_ site, nn_tensor input, int64_t diagonal, bool is_lower) {
  begin_call(site);
  Node *x = node_of(input);
  if (x->shape.rank < 2)
    REJECT("expected at least two dimensions, but got %s", text_of(x));
  Shape matrix = shape_without(&x->shape, bits_below(x->shape.rank - 2));
  Node *own = diagonal_numbers(&matrix), *edge = integer(min_of(max_of(diagonal, -MAX_ELEMENTS), MAX_ELEMENTS));
  Node *is_kept = is_lower ? combine(OP_LE, own, edge) : combine(OP_LE, edge, own);
  return end_call(choose(is_kept, x, number(x->type, 0)));
}

nn_tensor nn_tril_(nn_site_ site, nn_tensor x, nn_triangle_options_ options) {
  return triangle(site, x, options.diagonal, true);
}

nn_tensor nn_triu_(nn_site_ site, nn_tensor x, nn_triangle_options_ options) {
  return triangle(site, x, options.diagonal, false);
}

nn_tensor nn_one_hot_(nn_site_ site, nn_tensor input, nn_operand_ classes) {
  begin_call(site);
  Node *x = node_of(input);
  Shape shape = x->shape;
  int last = shape.rank;
  check_rank(++shape.rank);
  shape.dims[last] = dim_of(classes);
  check_element_count(&shape);
  Node *label = build_spread(current_graph(), guard_index(x, shape.dims[last], NULL), &shape, bit(last));
  return end_call(cast(combine(OP_EQ, build_index_along(current_graph(), &shape, last), label), TYPE_I64));
}
