#include "dsl/layers/layers.h"

#include "dsl/initial.h"
#include "dsl/ops/random.h"

#include <math.h>

Dim feature_dim(Node *x) {
  if (is_dynamic(last_dim(checked_features(x))))
    REJECT("the last dimension of %s holds the features, so it cannot be the batch", text_of(x));
  return last_dim(x);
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
