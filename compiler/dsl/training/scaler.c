#include "dsl/training/scaler.h"

#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/initial.h"
#include "dsl/loops.h"
#include "dsl/precision.h"
#include "dsl/text.h"
#include "dsl/training/objective.h"

#include <math.h>
#include <string.h>

static const char *const member_names[] = {[SCALER_SCALE] = "loss_scale",
                                           [SCALER_GOOD_STEPS] = "good_steps",
                                           [SCALER_SKIPPED_STEPS] = "skipped_steps",
                                           [SCALER_UNDERFLOWS] = "underflows"};

static Type type_of_member(int member) { return member == SCALER_SCALE ? TYPE_F32 : TYPE_I64; }

bool is_scalers_name(const char *name, Type *type) {
  for (int member = 0; member < SCALER_MEMBERS; member++)
    if (ends_with(name, arena_format(recorder.arena, ".%s", member_names[member]))) {
      *type = type_of_member(member);
      return true;
    }
  return false;
}

static Slot *slot_of(const ScaledStep *step, int member) { return find_slot(step->scaler->variables[member]->name); }

static bool same_scaling(const Scaling *a, const Scaling *b) {
  return a->initial == b->initial && a->least == b->least && a->most == b->most && a->growth == b->growth &&
         a->backoff == b->backoff && a->interval == b->interval && a->dynamic == b->dynamic;
}

// Calls that share a name are one optimizer, with one scaler.
static Scaler *declare_scaler(const char *optimizer, const Scaling *scaling) {
  Slot *slots[SCALER_MEMBERS];
  for (int member = 0; member < SCALER_MEMBERS; member++) {
    const char *name = member_name(optimizer, member_names[member]);
    slots[member] = declare_variable(name, type_of_member(member), &(Shape){0}, ROLE_OPTIMIZER, &(bool){false});
  }
  Slot *scale = slots[SCALER_SCALE];
  if (!scale->scaler) {
    scale->scaler = NEW(recorder.arena, Scaler);
    *scale->scaler = (Scaler){.name = arena_format(recorder.arena, "%s", optimizer), .scaling = *scaling};
    for (int member = 0; member < SCALER_MEMBERS; member++)
      scale->scaler->variables[member] = slots[member]->variable;
    scale->initial = extract_initial_value(scale->variable->name, real(scaling->initial));
  }
  if (!same_scaling(&scale->scaler->scaling, scaling))
    REJECT("the optimizer \"%s\" has one loss scaler, and had other settings for it at %s; give both losses the same "
           "nn_mixed_precision, or use another name",
           optimizer, text_of_source(scale->variable->source));
  FOR_EACH (listed, current_graph()->scalers)
    if (listed == scale->scaler)
      return scale->scaler;
  PUSH(recorder.arena, current_graph()->scalers, scale->scaler);
  return scale->scaler;
}

ScaledStep *begin_scaling(const char *optimizer, const Node *loss, ScaledStep *begun) {
  const Region *region = last_region_behind(loss);
  Scaler *scaler = region ? declare_scaler(optimizer, &region->scaling) : NULL;
  if (begun || !region)
    return begun;
  ScaledStep *step = NEW(recorder.arena, ScaledStep);
  *step = (ScaledStep){.region = *region, .scaler = scaler};
  step->scale = read_slot(slot_of(step, SCALER_SCALE));
  step->unscaling = reciprocal(step->scale);
  return step;
}

void attach_scaler(const ScaledStep *step, const Variable *steps, int64_t calls) {
  step->scaler->steps = steps;
  step->scaler->calls = max_of(step->scaler->calls, calls);
}

void note_roundings(ScaledStep *step, int first_node) {
  const NodeList *nodes = &current_graph()->nodes;
  for (int id = first_node; id < nodes->count; id++)
    if (nodes->items[id]->op == OP_CAST && is_half(nodes->items[id]->type))
      PUSH(recorder.arena, step->roundings, nodes->items[id]);
}

Node *unscale(ScaledStep *step, Node *gradient) {
  int first_node = current_graph()->nodes.count;
  gradient = to_float(cast(gradient, step->region.gradient_type));
  note_roundings(step, first_node);
  Node *peak = reduce(OP_REDUCE_MAX, apply(OP_ABS, gradient), all_dims(gradient));
  step->peak = step->peak ? combine(OP_MAX, step->peak, peak) : peak;
  return multiply(gradient, step->unscaling);
}

void watch_gradient(ScaledStep *step, Node *gradient) {
  step->are_finite = all_of(step->are_finite, is_all_finite(gradient));
}

static Node *add_underflows(const ScaledStep *step, Node *count) {
  FOR_EACH (rounded, step->roundings) {
    Node *exact = outside_loops(rounded->operands[0]), *was_something = combine(OP_NE, exact, real(0));
    Node *vanished = both(was_something, is_zero(cast(exact, rounded->type)));
    count = add(count, cast(sum_all(cast(vanished, TYPE_I32)), TYPE_I64));
  }
  return count;
}

Node *judge_gradients(const ScaledStep *step, Node *is_counted) {
  if (step->region.counts_underflows) {
    Slot *underflows = slot_of(step, SCALER_UNDERFLOWS);
    update_if(is_counted, underflows, add_underflows(step, read_slot(underflows)));
  }
  return all_of(step->peak ? is_finite(multiply(step->peak, step->unscaling)) : NULL, step->are_finite);
}

static Node *next_scale(const ScaledStep *step, Node *is_in_range, Node *grows) {
  const Scaling *scaling = &step->scaler->scaling;
  Node *old = read_slot(slot_of(step, SCALER_SCALE));
  Node *grown = scale(old, scaling->growth), *shrunk = scale(old, scaling->backoff);
  grown = combine(OP_MIN, grown, real(scaling->most));
  shrunk = combine(OP_MAX, shrunk, real(scaling->least));
  return choose(is_in_range, choose(grows, grown, old), shrunk);
}

void advance_scaler(const ScaledStep *step, Node *is_in_range, Node *is_due) {
  Slot *good = slot_of(step, SCALER_GOOD_STEPS), *skipped = slot_of(step, SCALER_SKIPPED_STEPS);
  Node *zero = number(TYPE_I64, 0), *one = number(TYPE_I64, 1), *before = read_slot(skipped);
  update_if(is_due, skipped, choose(is_in_range, before, add(before, one)));
  Node *in_a_row = choose(is_in_range, add(read_slot(good), one), zero);
  if (step->scaler->scaling.dynamic) {
    Scalar interval = {.integer = step->scaler->scaling.interval};
    Node *grows = combine(OP_LE, build_constant(current_graph(), TYPE_I64, &(Shape){0}, interval), in_a_row);
    update_if(is_due, slot_of(step, SCALER_SCALE), next_scale(step, is_in_range, grows));
    in_a_row = choose(grows, zero, in_a_row);
  }
  update_if(is_due, good, in_a_row);
}
