// Each element of each total of the loss has its own gradient carried, since the slope of the loss by it is known only
// after the last call. The chain rule then joins them.
#include "dsl/training/accumulation.h"

#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/initial.h"
#include "dsl/ops/gradients.h"
#include "dsl/text.h"

typedef enum { CALLS, ROWS, HAS_OVERFLOWED, ROW_WEIGHT, VALUE, PIVOT } Member;

static const struct {
  const char *name;
  Type type;
} members[] = {[CALLS] = {"accumulated_calls", TYPE_I64},
               [ROWS] = {"accumulated_rows", TYPE_I64},
               [HAS_OVERFLOWED] = {"accumulated_overflow", TYPE_BOOL},
               [ROW_WEIGHT] = {"accumulated_row_weight", TYPE_F32},
               [VALUE] = {"accumulated_value", TYPE_F32},
               [PIVOT] = {"accumulated_pivot", TYPE_F32}};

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

static Slot *declare_tensor(const char *optimizer, Member member, int total, const Shape *shape) {
  const char *name = name_for_part(member_name(optimizer, members[member].name), total);
  return declare_variable(name, members[member].type, shape, ROLE_OPTIMIZER, &(bool){false});
}

static Slot *declare_member(const Call *call, Member member, int total) {
  return declare_tensor(call->optimizer, member, total, &(Shape){0});
}

// The objective

static int count_means(const Total *total) {
  return total->rule != COMBINE_CO_MOMENT ? 0 : total->means[0] == total->means[1] ? 1 : 2;
}

// The first call's mean, which no gradient passes.
static Node *pivot_of(const char *optimizer, int total, Node *mean) {
  Node *is_first = is_zero(read_slot(declare_tensor(optimizer, CALLS, 0, &(Shape){0})));
  return choose(is_first, detach(mean), read_slot(declare_tensor(optimizer, PIVOT, total, &mean->shape)));
}

// The shifted-data algorithm. Any pivots p and q would do, but those near the means lose no digits:
//
//   sum((a - mean(a)) * (b - mean(b))) = sum((a - p) * (b - q)) - n * mean(a - p) * mean(b - q)
static void add_shifted_moments(const char *optimizer, const Total *co_moment, TotalList *totals) {
  int sum = totals->count, count = count_means(co_moment);
  Bits dims = co_moment->value->as.reduced;
  PUSH(recorder.arena, *totals, (Total){COMBINE_SUM, .learns = co_moment->learns});
  Node *offsets[2] = {0};
  for (int i = 0; i < count; i++) {
    Node *mean = co_moment->means[i], *sample = mean->operands[0]->operands[0];
    Node *pivot = pivot_of(optimizer, totals->count, mean);
    offsets[i] = offsets[1] = subtract(sample, spread(pivot, sample, dims));
    Total offset = {COMBINE_MEAN, mean_along(offsets[i], dims), .pivot = pivot, .learns = co_moment->means_learn[i]};
    PUSH(recorder.arena, *totals, offset);
  }
  totals->items[sum].value = reduce(OP_REDUCE_SUM, multiply(offsets[0], offsets[1]), dims);
}

static const char per_call_advice[] = "to give each call a loss of its own, weighted by its rows, pass "
                                      "nn_mean(nn_expand(loss, rows))";

static void check_passes(const TotalList *totals) {
  int64_t passes = 0;
  const Node *largest = NULL;
  FOR_EACH (total, *totals) {
    int64_t count = total.learns ? element_count(&total.value->shape) : 0;
    passes += count > 1 ? count : 0;
    largest = count > 1 && (!largest || count > element_count(&largest->shape)) ? total.value : largest;
  }
  if (largest && passes > MOST_BACKWARD_PASSES)
    REJECT(".accumulate would need %" PRId64 " backward passes, and takes at most %d: the loss is not linear in totals "
           "over the batch, such as the %s from %s, and each element needs a pass; %s",
           passes, MOST_BACKWARD_PASSES, text_of(largest), text_of_source(largest->source), per_call_advice);
}

Objective find_accumulated_objective(const char *optimizer, Node *loss) {
  Formula formula = formula_of_loss(loss, FOR_ACCUMULATION);
  if (formula.sized_at)
    REJECT(
        ".accumulate cannot combine this loss: in the %s at %s, each row depends on the size of the whole batch, "
        "which is known only after the last call; if that comes from nn_grad of a mean, differentiate the sum; or, %s",
        formula.sized_at->source.call, text_of_source(formula.sized_at->source), per_call_advice);
  TotalList totals = {0};
  FOR_EACH (total, formula.totals)
    if (total.rule == COMBINE_CO_MOMENT)
      add_shifted_moments(optimizer, &total, &totals);
    else
      PUSH(recorder.arena, totals, total);
  check_passes(&totals);
  return objective_in_parts(formula, totals);
}

// One call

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
static Node *add_weight(const Call *call, const Objective *objective, int t) {
  const Total *total = &objective->totals.items[t];
  Slot *row_weight = declare_member(call, ROW_WEIGHT, t);
  if (!row_weight->initial)
    row_weight->initial = extract_initial_value(row_weight->variable->name, real((double)total->terms.size));
  Node *all_weight = add(multiply(read_slot(row_weight), call->earlier_rows), objective->weights[t]);
  Node *mean = divide(all_weight, add(call->earlier_rows, call->rows));
  Node *next = choose(call->accumulation.is_carried, mean, real((double)total->terms.size));
  update_if(call->accumulation.is_counted, row_weight, next);
  return all_weight;
}

// The gradient of a maximum is that of the call that holds it.
static Blend blend_extremes(const Call *call, int t, const Total *total, Node *value) {
  Node *earlier = read_slot(declare_tensor(call->optimizer, VALUE, t, &value->shape));
  Node *wins = total->rule == COMBINE_MAX ? combine(OP_LT, earlier, value) : combine(OP_LT, value, earlier);
  return blend_means(to_float(either(call->is_first, wins)), real(1));
}

static Node *blended(const Blend *blend, Node *before, Node *own) {
  Node *earlier = multiply(before, blend->keep);
  return add(earlier, multiply(own, blend->share));
}

// One for each total.
static Blend *find_blends(Call *call, const Objective *objective) {
  Blend *blends = NEW_ARRAY(recorder.arena, Blend, objective->totals.count);
  Node **weights = NEW_ARRAY(recorder.arena, Node *, objective->totals.count);
  for (int t = 0; t < objective->totals.count; t++) {
    const Total *total = &objective->totals.items[t];
    if (total->rule == COMBINE_RATIO) {
      weights[t] = add_weight(call, objective, t);
      blends[t] = blend_means(objective->weights[t], one_if_zero(weights[t]));
    } else if (total->rule == COMBINE_MEAN) {
      blends[t] = blend_means(call->rows, add(call->earlier_rows, call->rows));
    } else if (total->rule == COMBINE_SUM) {
      blends[t] = (Blend){.keep = real(1), .share = real(1)};
    } else {
      blends[t] = blend_extremes(call, t, total, objective->values[t]);
    }
  }
  call->accumulation.has_weight = has_any_weight(&objective->totals, weights);
  return blends;
}

static Node *carry_total(const Call *call, const Objective *objective, int t, const Blend *blend) {
  const Accumulation *accumulation = &call->accumulation;
  Node *own = objective->values[t], *pivot = objective->totals.items[t].pivot;
  if (!is_carried(&objective->totals.items[t]))
    return own;
  if (pivot)
    carry(accumulation, accumulation->is_carried, declare_tensor(call->optimizer, PIVOT, t, &pivot->shape), pivot);
  Slot *slot = declare_tensor(call->optimizer, VALUE, t, &own->shape);
  Node *value = detach(blended(blend, read_slot(slot), own));
  carry(accumulation, accumulation->is_carried, slot, value);
  return value;
}

static Node *loss_so_far(const Call *call, const Formula *formula, Node *const *values) {
  NodeList operands = {0};
  FOR_EACH (total, formula->totals) {
    int means = count_means(&total);
    Node *value = values[0];
    if (means) {
      Node *in_a_row = to_float(build_size(current_graph(), total.terms));
      Node *terms = multiply(add(call->earlier_rows, call->rows), in_a_row);
      value = subtract(value, multiply(terms, multiply(values[1], values[means])));
    }
    PUSH(recorder.arena, operands, value);
    values += 1 + means;
  }
  return apply_formula(formula, operands.items);
}

static void find_slopes(Call *call, const Objective *objective, Blend *blends) {
  int count = objective->totals.count;
  Node **values = NEW_ARRAY(recorder.arena, Node *, count), **slopes = NEW_ARRAY(recorder.arena, Node *, count);
  for (int t = 0; t < count; t++)
    values[t] = carry_total(call, objective, t, &blends[t]);
  Node *loss = loss_so_far(call, &objective->formula, values);
  add_gradients(loss, NULL, count, values, slopes);
  call->accumulation.is_finite = is_all_finite(loss);
  for (int t = 0; t < count; t++) {
    blends[t].slope = slopes[t] ? slopes[t] : real(0);
    if (objective->totals.items[t].learns)
      call->accumulation.is_finite = both(call->accumulation.is_finite, is_all_finite(blends[t].slope));
  }
}

Accumulation begin_accumulation(const char *optimizer, int64_t calls, const Objective *objective, Node *is_counted,
                                Node *is_in_range) {
  Call call = {.optimizer = optimizer, .accumulation.is_counted = is_counted};
  count_call(&call, calls, is_in_range);
  Blend *blends = find_blends(&call, objective);
  Combining rule = objective->formula.totals.items[0].rule;
  if (!objective->formula.is_plain || rule == COMBINE_MAX || rule == COMBINE_MIN || rule == COMBINE_CO_MOMENT)
    find_slopes(&call, objective, blends);
  call.accumulation.blends = NEW_ARRAY(recorder.arena, Blend, objective->parts.count);
  for (int p = 0; p < objective->parts.count; p++) {
    Part part = objective->parts.items[p];
    Blend *blend = &call.accumulation.blends[p], whole = blends[part.total];
    blend->keep = element_of(whole.keep, part.element);
    blend->share = element_of(whole.share, part.element);
    blend->slope = whole.slope ? element_of(whole.slope, part.element) : NULL;
  }
  return call.accumulation;
}

Node *add_gradient(const Accumulation *accumulation, int part, Slot *carried, Node *gradient) {
  const Blend *blend = &accumulation->blends[part];
  Node *value = blended(blend, read_slot(carried), gradient);
  carry(accumulation, accumulation->is_carried, carried, value);
  return blend->slope ? multiply(value, blend->slope) : value;
}
