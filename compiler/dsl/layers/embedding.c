// A table of vectors, looked up by index.
#include "dsl/initial.h"
#include "dsl/layers/layers.h"
#include "dsl/ops/indices.h"
#include "dsl/ops/random.h"

// `padding` is the index of the row that starts as zeros, or NULL.
static Slot *embedding_table(const char *layer, const Shape *shape, Node *padding) {
  bool is_new;
  Slot *slot = declare_variable(member_name(layer, "weight"), TYPE_F32, shape, ROLE_PARAMETER, &is_new);
  if (!is_new)
    return slot;
  Node *initial = draw_initial_normal(shape);
  if (padding) {
    Node *is_padding = combine(OP_EQ, build_index_along(current_graph(), shape, 0), padding);
    initial = choose(is_padding, real(0), initial);
  }
  slot->initial = extract_initial_value(slot->variable->name, initial);
  return slot;
}

static Node *padding_index(int64_t index, int64_t count) {
  if (index == NN_ABSENT_)
    return NULL;
  if (index < -count || index >= count)
    REJECT(".padding_idx is %" PRId64 ", out of range for a table of %" PRId64, index, count);
  return number(TYPE_I32, (double)(index < 0 ? index + count : index));
}

static Node *look_up(Node *weight, Node *ids, Node *padding) {
  Shape shape = ids->shape;
  int features = shape.rank++;
  check_rank(shape.rank);
  shape.dims[features] = last_dim(weight);
  check_element_count(&shape);
  Node *index = build_spread(current_graph(), ids, &shape, bit(features));
  Node *y = build_gather(current_graph(), weight, index, (int8_t[]){NONE, (int8_t)features});
  if (!padding)
    return y;
  Node *is_padding = combine(OP_EQ, index, padding);
  return choose(is_padding, detach(y), y);
}

nn_tensor nn_embedding_(nn_site_ site, const char *name, nn_tensor input, int64_t count, int64_t width,
                        nn_embedding_options_ options) {
  begin_call(site);
  Shape table = {2, {fixed_dim(checked_size(count, "the count")), fixed_dim(checked_size(width, "the width"))}};
  Node *ids = guard_index(node_of(input), table.dims[0], NULL), *padding = padding_index(options.padding_idx, count);
  return end_call_as_is(look_up(read_slot(embedding_table(name, &table, padding)), ids, padding));
}

nn_tensor nn_functional_embedding_(nn_site_ site, const nn_operand_ *operands,
                                   nn_functional_embedding_options_ options) {
  begin_call(site);
  Node *ids = node_of_tensor_operand(operands[0]), *weight = node_of_tensor_operand(operands[1]);
  if (!is_float(weight->type) || weight->shape.rank != 2)
    REJECT("the weight comes after the ids, and must be f32 [count, width], but is %s %s", type_name(weight->type),
           text_of(weight));
  Dim count = weight->shape.dims[0];
  if (is_dynamic(count) && options.padding_idx != NN_ABSENT_ && options.padding_idx < 0)
    REJECT(".padding_idx cannot count from the end of %s, whose size varies", text_of(weight));
  ids = guard_index(ids, count, NULL);
  return end_call(look_up(weight, ids, padding_index(options.padding_idx, count.size)));
}
