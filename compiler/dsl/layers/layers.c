#include "dsl/layers/layers.h"

#include "dsl/initial.h"
#include "dsl/ops/random.h"

#include <math.h>

Dim feature_dim(Node *x) {
  if (is_dynamic(last_dim(checked_features(x))))
    REJECT("the last dimension of %s holds the features, so it must be fixed; use nn_transpose to put a batch or a "
           "length before it",
           text_of(x));
  return last_dim(x);
}

Shape split_dim(const Shape *shape, int dim, int64_t outer, int64_t inner) {
  Shape split = {.rank = shape->rank + 1};
  check_rank(split.rank);
  for (int d = 0; d < split.rank; d++)
    split.dims[d] = shape->dims[d - (d > dim)];
  split.dims[dim] = fixed_dim(outer);
  split.dims[dim + 1] = fixed_dim(inner);
  return split;
}

float *new_reals(int64_t count) {
  spend(count * (int64_t)sizeof(float) / (int64_t)sizeof(Node));
  return NEW_ARRAY(recorder.arena, float, count);
}

Node *real_vector(const float *values, int64_t count) {
  return build_table(current_graph(), TYPE_F32, &(Shape){1, {fixed_dim(count)}}, values);
}

Node *given_weight(nn_tensor option, const Shape *shape, const char *what) {
  Node *x = optional_node_of(option);
  if (x && (!is_float(x->type) || !same_shape(&x->shape, shape)))
    REJECT("%s must be f32 %s, but is %s %s", what, text_of_shape(shape), type_name(x->type), text_of(x));
  return x;
}

Slot *random_parameter(const char *layer, const char *member, const Shape *shape, int64_t fan_in) {
  bool is_new;
  Slot *slot = declare_variable(member_name(layer, member), TYPE_F32, shape, ROLE_PARAMETER, &is_new);
  if (is_new)
    slot->initial = extract_initial_value(slot->variable->name, draw_initial_weights(shape, 1 / sqrt((double)fan_in)));
  return slot;
}

Slot *filled_variable(const char *layer, const char *member, const Shape *shape, Role role, double value) {
  bool is_new;
  Slot *slot = declare_variable(member_name(layer, member), TYPE_F32, shape, role, &is_new);
  if (is_new)
    slot->initial = extract_initial_value(slot->variable->name, build_number(current_graph(), TYPE_F32, shape, value));
  return slot;
}
