// Matrix products, and the layers that are made of them: linear and LoRA.
#include "dsl/ops/products.h"

#include "dsl/precision.h"

Node *contract(Node *left, Node *right, const Labelled tensors[3], Product product) {
  check_element_count(&tensors[RESULT].shape);
  for (int tensor = LEFT; tensor <= RESULT; tensor++)
    for (int d = 0; d < MAX_RANK; d++)
      product.labels[tensor][d] = tensors[tensor].labels[d];
  left = reshape(left, &tensors[LEFT].shape);
  right = reshape(right, &tensors[RIGHT].shape);
  return build_product(current_graph(), left, right, &tensors[RESULT].shape, &product);
}

static nn_tensor end_layer(Node *result) { return end_call_as_is(as_activation(result)); }

enum { ROW = MAX_RANK, INNER, COLUMN }; // the labels below these are the result's leading dimensions

static Shape leading_dims(const Node *matrices) {
  Shape shape = matrices->shape;
  shape.rank = (int)max_of(shape.rank - 2, 0);
  return shape;
}

// An operand goes without the leading dimensions in which it is broadcast.
static void append_stack(Labelled *tensor, const Shape *own, const Shape *stack) {
  for (int d = 0, label = stack->rank - own->rank; d < own->rank; d++, label++)
    if (same_dim(own->dims[d], stack->dims[label]))
      append(tensor, label, own->dims[d]);
}

Shape common_stack(const Node *a, const Node *b) {
  Shape of_a = leading_dims(a), of_b = leading_dims(b);
  if (!shapes_broadcast(&of_a, &of_b))
    REJECT("cannot multiply %s by %s; %s and %s must broadcast", text_of(a), text_of(b), text_of_shape(&of_a),
           text_of_shape(&of_b));
  return broadcast_shapes(&of_a, &of_b);
}

Node *matrix_product(Node *a, Node *b) {
  Dim inner = b->shape.dims[max_of(b->shape.rank - 2, 0)];
  if (!same_dim(last_dim(a), inner))
    REJECT("cannot multiply %s by %s; %s and %s must match", text_of(a), text_of(b), text_of_dim(last_dim(a)),
           text_of_dim(inner));
  Shape stack = common_stack(a, b), stacks[3] = {leading_dims(a), leading_dims(b), stack};
  Labelled tensors[3] = {0};
  for (int tensor = LEFT; tensor <= RESULT; tensor++)
    append_stack(&tensors[tensor], &stacks[tensor], &stack);
  if (a->shape.rank > 1) {
    append(&tensors[LEFT], ROW, a->shape.dims[a->shape.rank - 2]);
    append(&tensors[RESULT], ROW, a->shape.dims[a->shape.rank - 2]);
  }
  append(&tensors[LEFT], INNER, inner);
  append(&tensors[RIGHT], INNER, inner);
  if (b->shape.rank > 1) {
    append(&tensors[RIGHT], COLUMN, last_dim(b));
    append(&tensors[RESULT], COLUMN, last_dim(b));
  }
  a = as_factor(a);
  return contract(a, as_factor(b), tensors, (Product){0});
}

nn_tensor nn_matmul_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Node *a = checked_features(node_of_tensor_operand(operands[0]));
  Node *b = checked_features(node_of_tensor_operand(operands[1]));
  return end_call(as_activation(matrix_product(a, b)));
}

static Node *times_transpose(Node *x, Node *matrix) {
  Node *weight = as_factor(matrix);
  Labelled tensors[3] = {[RIGHT] = {weight->shape, {COLUMN, INNER}}};
  for (int d = 0; d < x->shape.rank - 1; d++) {
    append(&tensors[LEFT], d, x->shape.dims[d]);
    append(&tensors[RESULT], d, x->shape.dims[d]);
  }
  append(&tensors[LEFT], INNER, last_dim(x));
  append(&tensors[RESULT], COLUMN, weight->shape.dims[0]);
  return contract(as_factor(x), weight, tensors, (Product){0});
}

Node *project(Node *x, Slot *matrix) { return times_transpose(x, read_slot(matrix)); }

static Node *linear(const char *name, Node *x, int64_t width, bool has_bias, bool freeze) {
  Dim in = feature_dim(x), out = fixed_dim(checked_size(width, "the output width"));
  Slot *weight = random_parameter(name, "weight", &(Shape){2, {out, in}}, in.size);
  weight->variable->frozen |= freeze;
  Node *y = project(x, weight);
  if (!has_bias)
    return y;
  Slot *bias = random_parameter(name, "bias", &(Shape){1, {out}}, in.size);
  bias->variable->frozen |= freeze;
  return add(y, read_slot(bias));
}

nn_tensor nn_linear_(nn_site_ site, const char *name, nn_tensor x, int64_t out, nn_linear_options_ options) {
  begin_call(site);
  if (options.nn_width_ != NN_ABSENT_ && options.nn_width_ != false)
    REJECT("got two widths, %" PRId64 " and %" PRId64 "; give only the output's, as the input has its own", out,
           options.nn_width_);
  return end_layer(linear(name, node_of(x), out, options.nn_width_ != false && options.bias, false));
}

nn_tensor nn_functional_linear_(nn_site_ site, const nn_operand_ *operands, nn_functional_linear_options_ options) {
  begin_call(site);
  Node *x = checked_features(node_of_tensor_operand(operands[0]));
  Node *weight = checked_features(node_of_tensor_operand(operands[1]));
  if (weight->shape.rank > 2 || !same_dim(last_dim(weight), last_dim(x)))
    REJECT("for the input %s the weight must be [out, %s], but is %s", text_of(x), text_of_dim(last_dim(x)),
           text_of(weight));
  Node *y = weight->shape.rank == 2 ? times_transpose(x, weight) : matrix_product(x, weight);
  Node *any_bias = optional_node_of(options.bias);
  Shape out = shape_without(&weight->shape, bit(weight->shape.rank - 1));
  bool broadcasts = any_bias && broadcasts_to(&any_bias->shape, &y->shape);
  Node *bias = given_weight(options.bias, broadcasts ? &any_bias->shape : &out, "the bias");
  return end_call(as_activation(bias ? add(y, bias) : y));
}

nn_tensor nn_lora_linear_(nn_site_ site, const char *name, nn_tensor input, int64_t out, nn_lora_options_ options) {
  begin_call(site);
  Node *x = node_of(input), *base = linear(name, x, out, options.bias, true);
  Dim in = last_dim(x), rank = fixed_dim(checked_size(options.rank, ".rank"));
  double alpha = options.alpha == (double)NN_ABSENT_ ? (double)rank.size : options.alpha;
  check_not_negative(alpha, ".alpha");
  Slot *down = random_parameter(name, "lora_A.weight", &(Shape){2, {rank, in}}, in.size);
  Slot *up = filled_variable(name, "lora_B.weight", &(Shape){2, {last_dim(base), rank}}, ROLE_PARAMETER, 0);
  Node *narrow = as_activation(project(x, down));
  return end_layer(add(base, project(scale(narrow, alpha / (double)rank.size), up)));
}
