#include "dsl/accumulation.h"

#include "dsl/compose.h"
#include "dsl/text.h"

typedef enum { CALLS, ROWS, HAS_OVERFLOWED } Member;

static const struct {
  const char *name;
  Type type;
} members[] = {[CALLS] = {"accumulated_calls", TYPE_I64},
               [ROWS] = {"accumulated_rows", TYPE_I64},
               [HAS_OVERFLOWED] = {"accumulated_overflow", TYPE_BOOL}};

bool is_accumulations_name(const char *name, Type *type) {
  for (int member = 0; member < COUNT_OF(members); member++)
    if (ends_with(name, arena_format(recorder.arena, ".%s", members[member].name))) {
      *type = members[member].type;
      return true;
    }
  return false;
}

static Slot *declare_member(const char *optimizer, Member member) {
  const char *name = member_name(optimizer, members[member].name);
  return declare_variable(name, members[member].type, &(Shape){0}, ROLE_OPTIMIZER, &(bool){false});
}

static Node *negation(Node *x) { return combine(OP_EQ, x, number(TYPE_BOOL, 0)); }

static void carry_if(Node *is_carried, Slot *slot, Node *value) {
  assign_slot(slot, choose(is_carried, value, number(value->type, 0)));
}

// A mean that has overflowed is dropped at once, and only the fact is carried, so the state stays finite.
Accumulation begin_accumulation(const char *optimizer, int64_t calls, Node *is_finite) {
  Graph *graph = current_graph();
  Slot *call_count = declare_member(optimizer, CALLS), *row_count = declare_member(optimizer, ROWS);
  Node *one = number(TYPE_I64, 1), *rows = graph->max_rows ? cast(build_rows(graph), TYPE_I64) : one;
  Node *all_calls = add(read_slot(call_count), one), *all_rows = add(read_slot(row_count), rows);
  Node *goes_on = combine(OP_LT, all_calls, build_constant(graph, TYPE_I64, &(Shape){0}, (Scalar){.integer = calls}));
  carry_if(goes_on, call_count, all_calls);
  carry_if(goes_on, row_count, all_rows);

  Node *weight = to_float(rows);
  Accumulation accumulation = {.is_due = negation(goes_on), .is_carried = goes_on};
  accumulation.share = divide(weight, to_float(all_rows));
  if (is_finite) {
    Slot *overflow = declare_member(optimizer, HAS_OVERFLOWED);
    accumulation.is_sound = both(is_finite, negation(read_slot(overflow)));
    accumulation.is_carried = both(goes_on, accumulation.is_sound);
    assign_slot(overflow, both(goes_on, negation(accumulation.is_sound)));
  }
  return accumulation;
}

// Unlike a sum, a mean of finite gradients cannot overflow.
Node *add_to_mean(const Accumulation *accumulation, Slot *mean, Node *gradient) {
  Node *rest = subtract(real(1), accumulation->share), *earlier = multiply(read_slot(mean), rest);
  Node *value = add(earlier, multiply(gradient, accumulation->share));
  carry_if(accumulation->is_carried, mean, value);
  return value;
}
