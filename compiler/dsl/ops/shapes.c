// Calls that move elements without changing them. A view cannot cut the batch, or join dynamic dimensions, so there
// they gather.
#include "dsl/compose.h"
#include "dsl/ops/indices.h"

static const char *text_of_request(const Shape *shape, Bits left_open) {
  Shape request = *shape;
  FOR_EACH_BIT (d, left_open)
    request.dims[d] = fixed_dim(-1);
  return text_of_shape(&request);
}

static Node *checked_reshape(Node *x, const Shape *request, Bits left_open) {
  Shape shape = *request;
  Dim missing =
      missing_factor(count_in_dims(&x->shape, all_dims(x)), count_in_dims(request, bits_below(request->rank)));
  if (left_open ? missing.size == 0 : !same_dim(missing, fixed_dim(1)))
    REJECT("cannot reshape %s to %s: the numbers of elements %s", text_of(x), text_of_request(request, left_open),
           has_dynamic_dim(&x->shape) || has_dynamic_dim(request) ? "must agree in every call" : "differ");
  FOR_EACH_BIT (d, left_open)
    shape.dims[d] = missing;
  return reshape(x, &shape);
}

nn_tensor nn_reshape_(nn_site_ site, nn_tensor x, const nn_operand_ *sizes) {
  begin_call(site);
  Bits left_open = 0;
  Shape shape = shape_of(sizes, &left_open);
  if (__builtin_popcount(left_open) > 1)
    REJECT("only one size can be -1 in %s", text_of_request(&shape, left_open));
  return end_call(checked_reshape(node_of(x), &shape, left_open));
}

nn_tensor nn_flatten_(nn_site_ site, nn_tensor input, nn_flatten_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  int rank = (int)max_of(x->shape.rank, 1);
  int first = dimension_among(options.start_dim, rank, &x->shape);
  int last = dimension_among(options.end_dim, rank, &x->shape);
  if (first > last)
    REJECT(".start_dim is dimension %d of %s, which comes after .end_dim, %d", first, text_of(x), last);
  Shape shape = shape_without(&x->shape, bits_below(last) & ~bits_below(first));
  shape.rank = rank - (last - first);
  shape.dims[first] = fixed_dim(1);
  return end_call(checked_reshape(x, &shape, bit(first)));
}

nn_tensor nn_squeeze_(nn_site_ site, nn_tensor input, nn_squeeze_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  Bits dropped = 0;
  FOR_EACH_BIT (d, dimensions_of(options.dim, &options.dims, x))
    if (same_dim(x->shape.dims[d], fixed_dim(1)))
      dropped |= bit(d);
  Shape shape = shape_without(&x->shape, dropped);
  return end_call(reshape(x, &shape));
}

nn_tensor nn_unsqueeze_(nn_site_ site, nn_tensor input, int64_t dim) {
  begin_call(site);
  Node *x = node_of(input);
  Shape shape = {.rank = x->shape.rank + 1};
  check_rank(shape.rank);
  int added = dimension_among(dim, shape.rank, &x->shape);
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = d == added ? fixed_dim(1) : x->shape.dims[d - (d > added)];
  return end_call(reshape(x, &shape));
}

nn_tensor nn_expand_(nn_site_ site, nn_tensor input, const nn_operand_ *sizes) {
  begin_call(site);
  Node *x = node_of(input);
  Bits kept = 0;
  Shape shape = shape_of(sizes, &kept);
  int added = shape.rank - x->shape.rank;
  bool fits = added >= 0 && !(kept & bits_below(added));
  FOR_EACH_BIT (d, fits ? kept : 0)
    shape.dims[d] = x->shape.dims[d - added];
  if (!fits || !broadcasts_to(&x->shape, &shape))
    REJECT("cannot expand %s to %s: only a size of 1 can grow, and new dimensions go in front", text_of(x),
           text_of_request(&shape, kept));
  check_element_count(&shape);
  return end_call(build_broadcast(current_graph(), x, &shape));
}

nn_tensor nn_permute_(nn_site_ site, nn_tensor input, const nn_operand_ *dims) {
  begin_call(site);
  Node *x = node_of(input);
  int8_t source_dim[MAX_RANK] = {0};
  Bits named = 0;
  for (int d = 0; dims[d].kind != NN_IS_END_; d++) {
    int source = dimension_of(integer_of(dims[d], "a dimension"), x);
    if (has_bit(named, source))
      REJECT("dimension %d of %s is named twice", source, text_of(x));
    named |= bit(source);
    source_dim[d] = (int8_t)source;
  }
  if (named != all_dims(x))
    REJECT("dimension %d of %s is not named", __builtin_ctz(~named), text_of(x));
  return end_call(build_permute(current_graph(), x, source_dim));
}

nn_tensor nn_transpose_(nn_site_ site, nn_tensor input, int64_t dim0, int64_t dim1) {
  begin_call(site);
  Node *x = node_of(input);
  int a = dimension_of(dim0, x), b = dimension_of(dim1, x);
  int8_t source_dim[MAX_RANK] = {0};
  for (int d = 0; d < x->shape.rank; d++)
    source_dim[d] = (int8_t)(d == a ? b : d == b ? a : d);
  return end_call(build_permute(current_graph(), x, source_dim));
}

nn_tensor nn_narrow_(nn_site_ site, nn_tensor input, int64_t along, const nn_operand_ *bounds) {
  begin_call(site);
  Node *x = node_of(input);
  int dim = dimension_of(along, x);
  Dim whole = x->shape.dims[dim], length = dim_of(bounds[1]);
  if (bounds[0].kind == NN_IS_TENSOR_)
    return end_call(narrow_from(x, dim, node_of(bounds[0].tensor), length));
  Dim given = bounds[0].kind == NN_IS_DIM_ ? dim_of(bounds[0]) : fixed_dim(integer_of(bounds[0], "the start"));

  Dim start = given.size < 0 ? add_dims(whole, given) : given;
  // A start and a length that vary apart need not both be at their largest in one call.
  if (start.size < 0 ||
      (follows_rows(start) || given.size < 0 ? start.size : least_size(start)) > whole.size - length.size)
    REJECT("cannot take %s elements from %s on in dimension %d of %s", text_of_dim(length), text_of_dim(given), dim,
           text_of(x));
  if (given.size < 0 && is_dynamic(whole) && start.size == 0) // no formula can be 0 in the largest call
    return end_call(narrow_from(x, dim, number(TYPE_I32, (double)given.size), length));
  return end_call(narrow(x, dim, start, length));
}

// Up to this size, comparing every element is cheaper than a gather and its scatter.
enum { MAX_PICKED_SIZE = 32 };

nn_tensor nn_gather_(nn_site_ site, const nn_operand_ *operands, int64_t along) {
  begin_call(site);
  Node *table = node_of_tensor_operand(operands[0]), *index = node_of_tensor_operand(operands[1]), *x = table;
  int dim = dimension_of(along, x);
  if (index->shape.rank != x->shape.rank)
    REJECT("the index %s must have as many dimensions as the input %s", text_of(index), text_of(x));
  int8_t index_dim[MAX_RANK] = {0};
  index_dim[dim] = NONE;
  FOR_EACH_BIT (d, all_dims(x) & ~bit(dim)) {
    if (index->shape.dims[d].size > x->shape.dims[d].size)
      REJECT("the index %s is larger than the input %s in dimension %d", text_of(index), text_of(table), d);
    x = narrow(x, d, fixed_dim(0), index->shape.dims[d]);
    index_dim[d] = (int8_t)d;
  }
  index = guard_index(index, x->shape.dims[dim], NULL);
  if (!is_float(x->type) || x->shape.dims[dim].size > MAX_PICKED_SIZE ||
      !same_dim(index->shape.dims[dim], fixed_dim(1)))
    return end_call(build_gather(current_graph(), x, index, index_dim));
  Shape rest = shape_without(&index->shape, bit(dim));
  return end_call(spread(pick(x, dim, reshape(index, &rest)), index, bit(dim)));
}

nn_tensor nn_index_select_(nn_site_ site, const nn_operand_ *operands, int64_t along) {
  begin_call(site);
  Node *x = node_of_tensor_operand(operands[0]), *index = node_of_tensor_operand(operands[1]);
  int dim = dimension_of(along, x);
  if (index->shape.rank > 1)
    REJECT("the index must be a vector, but has the shape %s", text_of(index));
  index = guard_index(index, x->shape.dims[dim], NULL);
  return end_call(take(x, dim, index->shape.rank ? index : reshape(index, &(Shape){1, {fixed_dim(1)}})));
}

static Shape joined_shape(int dim, int count, Node *const *pieces) {
  Shape shape = pieces[0]->shape, rest = shape_without(&shape, bit(dim));
  for (int i = 1; i < count; i++) {
    const Shape *piece = &pieces[i]->shape;
    Shape piece_rest = shape_without(piece, bit(dim));
    if (piece->rank != shape.rank || !same_shape(&piece_rest, &rest))
      REJECT("cannot join %s and %s along dimension %d; the other sizes must match", text_of(pieces[0]),
             text_of(pieces[i]), dim);
    if (follows_rows(piece->dims[dim]) != follows_rows(shape.dims[dim]))
      REJECT("cannot join %s and %s along dimension %d; either all or none of the pieces must follow the row count",
             text_of(pieces[0]), text_of(pieces[i]), dim);
    shape.dims[dim] = add_dims(shape.dims[dim], piece->dims[dim]);
  }
  check_element_count(&shape);
  return shape;
}

// Each piece takes over from where the earlier ones end.
static Node *select_pieces(const Shape *shape, int dim, int count, Node *const *pieces) {
  Node *place = places_along(shape->dims[dim]);
  Node *joined = take(pieces[0], dim, place);
  for (int i = 1; i < count; i++) {
    place = subtract(place, build_size(current_graph(), pieces[i - 1]->shape.dims[dim]));
    Node *reached = spread_along(combine(OP_LE, integer(0), place), joined, dim);
    joined = choose(reached, take(pieces[i], dim, place), joined);
  }
  return joined;
}

// [rows, 8] three times becomes [3, rows, 8], and that [rows*3, 8].
static Node *stack_and_merge(const Shape *shape, int dim, int count, Node *const *pieces) {
  Shape one = {.rank = shape->rank + 1};
  for (int d = 0; d < one.rank; d++)
    one.dims[d] = d == dim ? fixed_dim(1) : pieces[0]->shape.dims[d - (d > dim)];
  Node **layers = NEW_ARRAY(recorder.arena, Node *, count);
  for (int i = 0; i < count; i++)
    layers[i] = build_spread(current_graph(), pieces[i], &one, bit(dim));
  return reshape(build_concat(current_graph(), dim, count, layers), shape);
}

// Selecting reads every piece for each element, but stores nothing on the way.
enum { MAX_SELECTED_PIECES = 4 };

static Node *join_dynamic(const Shape *shape, int dim, int count, Node *const *pieces) {
  bool stacks = count > MAX_SELECTED_PIECES && shape->rank < MAX_RANK;
  for (int i = 1; stacks && i < count; i++)
    stacks = same_shape(&pieces[i]->shape, &pieces[0]->shape);
  Node *joined = (stacks ? stack_and_merge : select_pieces)(shape, dim, count, pieces);
  for (int i = 0; follows_rows(shape->dims[dim]) && i < count; i++)
    PUSH(recorder.arena, note_of(joined)->pieces, pieces[i]);
  return joined;
}

nn_tensor nn_cat_(nn_site_ site, int64_t along, const nn_tensor *tensors) {
  begin_call(site);
  LIST(nn_operand_) operands = {0};
  for (; optional_node_of(*tensors); tensors++)
    PUSH(recorder.arena, operands, nn_of_tensor_(*tensors));
  Node **pieces = NEW_ARRAY(recorder.arena, Node *, operands.count);
  promote_operands(operands.items, operands.count, TYPE_BOOL, pieces);
  int dim = dimension_of(along, pieces[0]);
  Shape shape = joined_shape(dim, operands.count, pieces);
  return end_call(is_dynamic(shape.dims[dim]) ? join_dynamic(&shape, dim, operands.count, pieces)
                                              : build_concat(current_graph(), dim, operands.count, pieces));
}
