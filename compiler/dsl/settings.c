#include "dsl/settings.h"

#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/initial.h"

nn_tensor option_of(nn_operand_ x, const char *what) {
  if (x.kind == NN_IS_DIM_)
    REJECT("%s must be a number or a scalar tensor, but is an nn_dim", what);
  if (x.kind == NN_IS_TENSOR_)
    return tensor_of(node_as_is(x.tensor));
  return (nn_tensor){.nn_number_ = x.kind == NN_IS_REAL_ ? x.real : (double)x.integer};
}

// A number may be closer to 1 than any f32 is.
void check_number(double value, const SettingRange *range, const char *what) {
  if (!lies_in(range, value) && !(range == &below_one_range && value > 0 && value < 1))
    REJECT("%s must be %s, but is %g", what, range->text, value);
}

static double as_variable(double start) { return start < 1 ? fmin((float)start, below_one_range.most) : (float)start; }

Slot *try_setting(const char *name, Role role, double start) {
  Slot *slot = find_slot(name);
  if (role == ROLE_OPTIMIZER)
    slot = declare_variable(name, TYPE_F32, &(Shape){0}, role, &(bool){false});
  else if (!slot)
    slot = add_slot(name, TYPE_F32, &(Shape){0}, role);
  if (!slot->initial) {
    slot->start = start;
    slot->initial = extract_initial_value(slot->variable->name, real(as_variable(start)));
  }
  return slot->start == start ? slot : NULL;
}

Slot *declare_setting(const char *name, Role role, double start) {
  Slot *slot = try_setting(name, role, start);
  for (int number = 2; !slot; number++) {
    spend(1);
    slot = try_setting(arena_format(recorder.arena, "%s_%d", name, number), role, start);
  }
  return slot;
}

void require_in_range(Node *value, const SettingRange *range, Node *matters, const char *what) {
  Node *is_high_enough = combine(OP_LE, real(range->least), value);
  Node *is_allowed = both(is_high_enough, combine(OP_LE, value, real(range->most)));
  report_fault(all_of(is_zero(is_allowed), matters), arena_format(recorder.arena, "%s must be %s", what, range->text));
}

Setting setting_of_tensor(nn_tensor x, const SettingRange *range, Node *matters, const char *what) {
  Node *value = detach(as_scalar(to_float(node_as_is(x)), what));
  require_in_range(value, range, matters, what);
  return (Setting){value, NAN};
}

Node *exact_at_start(Setting setting, double at_start, Node *computed) {
  if (isnan(setting.start))
    return computed;
  Node *is_at_start = combine(OP_EQ, setting.value, real(as_variable(setting.start)));
  return choose(is_at_start, real(at_start), computed);
}

Node *complement_of(Setting setting) {
  return exact_at_start(setting, 1 - setting.start, subtract(real(1), setting.value));
}
