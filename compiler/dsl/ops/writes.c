// Calls that give a tensor with a part of it replaced, or added to. Operands come as the input, the index and the
// source.
#include "dsl/compose.h"
#include "dsl/ops/indices.h"

// A tensor of any type that the input's can stand for, or a number.
static Node *source_for(Type type, nn_operand_ source) {
  if (source.kind == NN_IS_TENSOR_) {
    Node *given = node_as_is(source.tensor);
    if (is_float(given->type) ? !is_float(type) : type == TYPE_BOOL && given->type != TYPE_BOOL)
      REJECT("the source is %s, but the input is %s; use nn_cast", type_name(given->type), type_name(type));
    return cast(given, arithmetic_type(type));
  }
  if (!is_float(type) && source.kind == NN_IS_REAL_)
    REJECT("the input is %s, which cannot hold %g", type_name(type), source.real);
  if (!is_float(type) && source.kind == NN_IS_INTEGER_ &&
      (source.integer < lowest_integer(type) || source.integer > highest_integer(type)))
    REJECT("the input is %s, which cannot hold %" PRId64, type_name(type), source.integer);
  Node *value;
  promote_operands(&source, 1, arithmetic_type(type), &value);
  return cast(value, arithmetic_type(type));
}

// The result has the input's type, whatever the source's.
static nn_tensor finish_write(Op op, Node *x, int dim, Node *index, Node *source) {
  if (op == OP_SCATTER_ADD && x->type == TYPE_BOOL)
    REJECT("cannot add to bool %s; use nn_cast", text_of(x));
  int8_t index_dim[MAX_RANK] = {0};
  for (int d = 0; d < x->shape.rank; d++)
    index_dim[d] = (int8_t)(d == dim ? NONE : d);
  Node *table = cast(x, arithmetic_type(x->type));
  return end_call_as_is(cast(build_scatter(current_graph(), op, table, index, source, index_dim), x->type));
}

static Node *input_of(const nn_operand_ *operands) {
  node_of_tensor_operand(operands[0]);
  return node_as_is(operands[0].tensor);
}

static nn_tensor write_slices(Op op, const nn_operand_ *operands, int64_t along, double alpha) {
  Node *x = input_of(operands), *index = node_of_tensor_operand(operands[1]),
       *source = source_for(x->type, operands[2]);
  int dim = dimension_of(along, x);
  if (index->shape.rank > 1)
    REJECT("the index must be a vector, but has the shape %s", text_of(index));
  Shape shape = x->shape;
  shape.dims[dim] = index->shape.rank ? index->shape.dims[0] : fixed_dim(1);
  check_element_count(&shape);
  if (source->shape.rank && !same_shape(&source->shape, &shape))
    REJECT("the source must be %s, for the index %s in dimension %d of %s, but is %s", text_of_shape(&shape),
           text_of(index), dim, text_of(x), text_of(source));
  if (!is_float(x->type) && (alpha != floor(alpha) || fabs(alpha) > INT32_MAX))
    REJECT(".alpha must be an integer for an input of %s, but is %g", type_name(x->type), alpha);
  if (alpha != 1 && x->type != TYPE_BOOL)
    source = multiply(source, cast(number(is_float(x->type) ? TYPE_F32 : TYPE_I32, alpha), source->type));
  index = reshape(guard_index(index, x->shape.dims[dim], NULL), &(Shape){1, {shape.dims[dim]}});
  index = build_spread(current_graph(), index, &shape, all_dims(x) & ~bit(dim));
  return finish_write(op, x, dim, index, build_broadcast(current_graph(), source, &shape));
}

nn_tensor nn_index_add_(nn_site_ site, const nn_operand_ *operands, int64_t dim, nn_index_add_options_ options) {
  begin_call(site);
  return write_slices(OP_SCATTER_ADD, operands, dim, options.alpha);
}

nn_tensor nn_index_copy_(nn_site_ site, const nn_operand_ *operands, int64_t dim) {
  begin_call(site);
  return write_slices(OP_SCATTER_COPY, operands, dim, 1);
}

static void check_index_fits(const Node *index, const Node *x, Bits dims, const char *what) {
  if (index->shape.rank != x->shape.rank)
    REJECT("the index %s must have as many dimensions as the %s %s", text_of(index), what, text_of(x));
  FOR_EACH_BIT (d, dims)
    if (!never_exceeds(index->shape.dims[d], x->shape.dims[d]))
      REJECT("the index %s %s larger than the %s %s in dimension %d", text_of(index),
             is_dynamic(x->shape.dims[d]) ? "could be" : "is", what, text_of(x), d);
}

// The corner of the source that the index covers.
static Node *covered_part(Node *source, const Node *index) {
  Graph *graph = current_graph();
  if (!source->shape.rank)
    return build_broadcast(graph, source, &index->shape);
  check_index_fits(index, source, all_dims(index), "source");
  for (int d = 0; d < index->shape.rank; d++) {
    Dim size = index->shape.dims[d];
    if (!is_dynamic(size) && !is_dynamic(source->shape.dims[d]))
      source = build_slice(graph, source, d, 0, size.size);
    else if (!same_dim(size, source->shape.dims[d]))
      source = take(source, d, places_along(size));
  }
  return source;
}

static nn_tensor write_elements(Op op, const nn_operand_ *operands, int64_t along) {
  Node *x = input_of(operands), *index = node_of_tensor_operand(operands[1]),
       *source = source_for(x->type, operands[2]);
  int dim = dimension_of(along, x);
  check_index_fits(index, x, all_dims(x) & ~bit(dim), "input");
  source = covered_part(source, index);
  return finish_write(op, x, dim, guard_index(index, x->shape.dims[dim], NULL), source);
}

nn_tensor nn_scatter_add_(nn_site_ site, const nn_operand_ *operands, int64_t dim) {
  begin_call(site);
  return write_elements(OP_SCATTER_ADD, operands, dim);
}

nn_tensor nn_scatter_(nn_site_ site, const nn_operand_ *operands, int64_t dim) {
  begin_call(site);
  return write_elements(OP_SCATTER_COPY, operands, dim);
}
