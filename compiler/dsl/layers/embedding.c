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

nn_tensor nn_embedding_(nn_site_ site, const char *name, nn_tensor input, int64_t count, int64_t width,
                        nn_embedding_options_ options) {
  begin_call(site);
  Shape table = {2, {fixed_dim(checked_size(count, "the count")), fixed_dim(checked_size(width, "the width"))}};
  Node *ids = guard_index(node_of(input), table.dims[0], NULL), *padding = padding_index(options.padding_idx, count);
  Shape shape = ids->shape;
  int features = shape.rank++;
  check_rank(shape.rank);
  shape.dims[features] = table.dims[1];
  check_element_count(&shape);
  Node *weight = read_slot(embedding_table(name, &table, padding));
  Node *index = build_spread(current_graph(), ids, &shape, bit(features));
  Node *y = build_gather(current_graph(), weight, index, (int8_t[]){NONE, (int8_t)features});
  if (!padding)
    return end_call_as_is(y);
  Node *is_padding = combine(OP_EQ, index, padding);
  return end_call_as_is(choose(is_padding, detach(y), y));
}
