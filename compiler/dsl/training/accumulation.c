// Each total of the loss has its own gradient carried, since each is weighted in its own way. The chain rule joins
// them.
#include "dsl/training/accumulation.h"

#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/initial.h"
#include "dsl/ops/gradients.h"
#include "dsl/text.h"

typedef enum { CALLS, ROWS, HAS_OVERFLOWED, ROW_WEIGHT, VALUE } Member;

static const struct {
  const char *name;
  Type type;
} members[] = {[CALLS] = {"accumulated_calls", TYPE_I64},
               [ROWS] = {"accumulated_rows", TYPE_I64},
               [HAS_OVERFLOWED] = {"accumulated_overflow", TYPE_BOOL},
               [ROW_WEIGHT] = {"accumulated_row_weight", TYPE_F32},
               [VALUE] = {"accumulated_value", TYPE_F32}};

bool is_accumulations_name(const char *name, Type *type) {
  for (int member = 0; member < COUNT_OF(members); member++)
    if (ends_with(name, arena_format(recorder.arena, ".%s", members[member].name))) {
      *type = members[member].type;
      return true;
    }
  return false;
}

const char *name_for_part(const char *name, int part) {
  return part ? arena_format(recorder.arena, "%s_%d", name, part + 1) : name;
}

// The call in hand.
typedef struct {
  const char *optimizer;
  Node *is_first, *rows, *earlier_rows;
  Accumulation accumulation;
} Call;

static Slot *declare_member(const Call *call, Member member, int part) {
  const char *name = name_for_part(member_name(call->optimizer, members[member].name), part);
  return declare_variable(name, members[member].type, &(Shape){0}, ROLE_OPTIMIZER, &(bool){false});
}

static void carry(const Accumulation *accumulation, Node *is_carried, Slot *slot, Node *value) {
  update_if(accumulation->is_counted, slot, choose(is_carried, value, number(value->type, 0)));
}

// Gradients that have overflowed are dropped at once, and only the fact is carried, so the state stays finite.
static void count_call(Call *call, int64_t calls, Node *is_in_range) {
  Graph *graph = current_graph();
  Accumulation *accumulation = &call->accumulation;
  Slot *call_count = declare_member(call, CALLS, 0), *row_count = declare_member(call, ROWS, 0);
  Node *one = number(TYPE_I64, 1), *rows = graph->max_rows ? cast(build_rows(graph), TYPE_I64) : one;
  call->is_first = is_zero(read_slot(call_count));
  call->rows = to_float(rows);
  call->earlier_rows = to_float(read_slot(row_count));
  Node *all_calls = add(read_slot(call_count), one), *all_rows = add(read_slot(row_count), rows);
  Node *goes_on = combine(OP_LT, all_calls, build_constant(graph, TYPE_I64, &(Shape){0}, (Scalar){.integer = calls}));
  carry(accumulation, goes_on, call_count, all_calls);
  carry(accumulation, goes_on, row_count, all_rows);
  accumulation->is_due = is_zero(goes_on);
  accumulation->is_carried = goes_on;
  if (is_in_range) {
    Slot *overflow = declare_member(call, HAS_OVERFLOWED, 0);
    accumulation->is_sound = both(is_in_range, is_zero(read_slot(overflow)));
    accumulation->is_carried = both(goes_on, accumulation->is_sound);
    update_if(accumulation->is_counted, overflow, both(goes_on, is_zero(accumulation->is_sound)));
  }
}

// Unlike a sum, a mean of finite gradients cannot overflow.
static Blend blend_means(Node *weight, Node *all_weight) {
  Node *share = divide(weight, all_weight);
  return (Blend){.keep = subtract(real(1), share), .share = share};
}

// The weight so far is kept for each row, and starts as if every label counted. So calls that are weighted by rows may
// come in between.
static Node *add_weight(const Call *call, const Objective *objective, int part) {
  const Total *total = &objective->formula.totals.items[part];
  Slot *row_weight = declare_member(call, ROW_WEIGHT, part);
  if (!row_weight->initial)
    row_weight->initial = extract_initial_value(row_weight->variable->name, real((double)total->terms));
  Node *all_weight = add(multiply(read_slot(row_weight), call->earlier_rows), objective->weights[part]);
  Node *mean = divide(all_weight, add(call->earlier_rows, call->rows));
  Node *next = choose(call->accumulation.is_carried, mean, real((double)total->terms));
  update_if(call->accumulation.is_counted, row_weight, next);
  return all_weight;
}

// The gradient of a maximum is that of the call that holds it.
static Blend blend_extremes(const Call *call, int part, const Total *total, Node *value) {
  Node *earlier = read_slot(declare_member(call, VALUE, part));
  Node *wins = total->rule == COMBINE_MAX ? combine(OP_LT, earlier, value) : combine(OP_LT, value, earlier);
  return blend_means(to_float(either(call->is_first, wins)), real(1));
}

static Node *blended(const Blend *blend, Node *before, Node *own) {
  Node *earlier = multiply(before, blend->keep);
  return add(earlier, multiply(own, blend->share));
}

static void find_blends(Call *call, const Objective *objective) {
  Node **weights = NEW_ARRAY(recorder.arena, Node *, objective->part_count);
  for (int part = 0; part < objective->part_count; part++) {
    const Total *total = &objective->formula.totals.items[part];
    Blend *blend = &call->accumulation.blends[part];
    if (total->rule == COMBINE_RATIO) {
      weights[part] = add_weight(call, objective, part);
      *blend = blend_means(objective->weights[part], one_if_zero(weights[part]));
    } else if (total->rule == COMBINE_MEAN) {
      *blend = blend_means(call->rows, add(call->earlier_rows, call->rows));
    } else if (total->rule == COMBINE_SUM) {
      *blend = (Blend){.keep = real(1), .share = real(1)};
    } else {
      *blend = blend_extremes(call, part, total, objective->parts[part]);
    }
  }
  call->accumulation.has_weight = has_any_weight(&objective->formula, weights);
}

static Node *carry_value(const Call *call, int part, Node *own) {
  Slot *slot = declare_member(call, VALUE, part);
  Node *value = detach(blended(&call->accumulation.blends[part], read_slot(slot), own));
  carry(&call->accumulation, call->accumulation.is_carried, slot, value);
  return value;
}

static void find_slopes(Call *call, const Objective *objective) {
  int count = objective->part_count;
  Node **values = NEW_ARRAY(recorder.arena, Node *, count), **slopes = NEW_ARRAY(recorder.arena, Node *, count);
  for (int part = 0; part < count; part++)
    values[part] = carry_value(call, part, objective->parts[part]);
  add_gradients(apply_formula(&objective->formula, values), NULL, count, values, slopes);
  for (int part = 0; part < count; part++)
    call->accumulation.blends[part].slope = slopes[part] ? slopes[part] : real(0);
}

Accumulation begin_accumulation(const char *optimizer, int64_t calls, const Objective *objective, Node *is_counted,
                                Node *is_in_range) {
  Call call = {.optimizer = optimizer, .accumulation.is_counted = is_counted};
  call.accumulation.blends = NEW_ARRAY(recorder.arena, Blend, objective->part_count);
  count_call(&call, calls, is_in_range);
  find_blends(&call, objective);
  Combining rule = objective->formula.totals.items[0].rule;
  if (!objective->formula.is_plain || rule == COMBINE_MAX || rule == COMBINE_MIN)
    find_slopes(&call, objective);
  return call.accumulation;
}

Node *add_gradient(const Accumulation *accumulation, int part, Slot *carried, Node *gradient) {
  const Blend *blend = &accumulation->blends[part];
  Node *value = blended(blend, read_slot(carried), gradient);
  carry(accumulation, accumulation->is_carried, carried, value);
  return blend->slope ? multiply(value, blend->slope) : value;
}
