// tanh(w * x) is finite for an infinite x, but the gradient of w is x times 0, which is NaN. So is that of a row whose
// label is ignored, if the row holds NaN. Checking the gradients would keep updates from fusing with them, so the data
// is checked instead, where it first becomes a factor of a gradient. Infinities that never get there, as in a mask, are
// left alone.
//
// Finite data can do the same at a pole, as in sqrt(w * x) for x = 0. Whether that reaches a parameter depends on what
// selects come before it, so there the gradients are checked after all. So they are after a loop, through which a
// gradient can grow exponentially while every value stays small.
#include "dsl/training/hazards.h"

#include "autodiff/custom.h"
#include "dsl/compose.h"
#include "dsl/loops.h"
#include "dsl/training/poles.h"
#include "dsl/variables.h"
#include "graph/attention.h"

typedef struct {
  bool learns;       // it passes a gradient on to a parameter
  bool has_gradient; // from the loss
  bool shows;        // if any element is not finite, nor is the loss
  bool is_hidden;    // an infinity in it may come to a finite value, as in 1 / (1 + exp(x))
  bool is_unchecked; // it is computed from a float input, with no check on the way
  bool is_hazard;
  bool is_fed_unchecked; // a carried value, by the iteration before
} Facts;

static bool only_rearranges(const Node *x) {
  bool is_float_cast = x->op == OP_CAST && x->type == TYPE_F32 && is_float(x->operands[0]->type);
  return x->op == OP_ARRANGE || x->op == OP_RESHAPE || x->op == OP_DETACH || x->op == OP_ELEMENT || is_float_cast;
}

// Whether an element of this operand that is not finite always makes some element of the result so.
static bool is_strict(const Node *x, int operand) {
  if (x->op == OP_DIV || x->op == OP_WITH_SLOPE)
    return operand == 0;
  return only_rearranges(x) || x->op == OP_NEG || x->op == OP_ABS || x->op == OP_ADD || x->op == OP_SUB ||
         x->op == OP_MUL || x->op == OP_CONCAT || x->op == OP_STACK || x->op == OP_REDUCE_SUM ||
         (x->op == OP_PRODUCT && x->as.product.window_count == 0);
}

// What went into a variable is no part of what reads it.
static int count_operands(const Node *x) { return note_of(x)->read_of ? 0 : x->operand_count; }

static bool hides_infinity(const Node *x, int operand) {
  return (x->op == OP_DIV && operand == 1) || x->op == OP_SELECT || x->op == OP_MIN || x->op == OP_MAX ||
         x->op == OP_POW || x->op == OP_EXP || x->op == OP_TANH || x->op == OP_SIGMOID || x->op == OP_ERF ||
         x->op == OP_REDUCE_MIN || x->op == OP_REDUCE_MAX;
}

// Whatever a loop carries may have a gradient, by way of a later iteration.
static void trace_through_loop(Facts *facts, const Node *end) {
  for (int i = 1; i < end->operand_count; i++)
    facts[end->operands[i]->id].has_gradient = true;
}

static void trace_gradients(Facts *facts, int last) {
  Node *const *nodes = current_graph()->nodes.items;
  for (int id = 0; id <= last; id++) {
    facts[id].learns = may_learn(nodes[id]);
    for (int i = 0; i < nodes[id]->operand_count; i++)
      facts[id].learns |= facts[nodes[id]->operands[i]->id].learns && may_pass_gradient(nodes[id], i);
  }
  for (int id = last; id >= 0; id--) {
    if (is_loop_result(nodes[id]) && facts[id].has_gradient)
      trace_through_loop(facts, nodes[id]->operands[1]);
    for (int i = 0; i < count_operands(nodes[id]); i++) {
      Facts *operand = &facts[nodes[id]->operands[i]->id];
      operand->has_gradient |= facts[id].has_gradient && may_pass_gradient(nodes[id], i);
      operand->shows |= facts[id].shows && is_strict(nodes[id], i);
      bool stays_hidden = facts[id].is_hidden && op_kind(nodes[id]->op) != KIND_STRUCTURED;
      operand->is_hidden |= facts[id].has_gradient && (stays_hidden || hides_infinity(nodes[id], i));
    }
  }
}

// The operand that multiplies the gradient of the other.
static bool scales_gradient(const Facts *facts, const Node *x, int operand) {
  if (!facts[x->id].has_gradient)
    return false;
  if (x->op == OP_ATTENTION)
    return operand <= VALUE && facts[x->id].learns;
  if (x->op == OP_WITH_SLOPE)
    return operand == 2 && facts[x->operands[1]->id].learns;
  if (x->op == OP_DIV || x->op == OP_POW || x->op == OP_FMOD)
    return operand == 0 && facts[x->operands[1]->id].learns;
  return (x->op == OP_PRODUCT || x->op == OP_MUL || x->op == OP_ATAN2) && facts[x->operands[1 - operand]->id].learns;
}

// The slope is finite just where the result is, so exp(w + mask) is checked and the mask is not.
static bool slope_follows_result(const Node *x) {
  return x->op == OP_EXP || x->op == OP_TANH || x->op == OP_SIGMOID || x->op == OP_ERF || x->op == OP_SIN ||
         x->op == OP_COS || x->op == OP_EXPM1 || x->op == OP_ATAN2 || x->op == OP_ATTENTION;
}

// The operand that may be infinite, but whose NaN makes the slope so; or NULL.
static Node *divisor_of_gradient(const Node *x) {
  if (x->op == OP_DIV)
    return x->operands[1];
  return x->op == OP_SQRT || x->op == OP_LOG || x->op == OP_LOG1P || x->op == OP_POW ? x->operands[0] : NULL;
}

static void check_slope(Facts *facts, Node *x, NodeList *hazards) {
  Node *divisor = divisor_of_gradient(x);
  if (slope_follows_result(x)) {
    facts[x->id].is_unchecked = false;
    PUSH(recorder.arena, *hazards, outside_loops(x));
  } else if (divisor && facts[divisor->id].is_unchecked) {
    Node *magnitude = apply(OP_ABS, to_float(outside_loops(divisor))), *bounded = combine(OP_MIN, magnitude, real(1));
    bounded->source = x->source;
    PUSH(recorder.arena, *hazards, bounded);
  }
}

static Node *origin_of(Node *x) {
  while (only_rearranges(x) && !note_of(x)->read_of)
    x = x->operands[0];
  return x;
}

// True if a carried value turns out to get unchecked data from the iteration before.
static bool feeds_back(Facts *facts, const Node *end) {
  bool changed = false;
  for (int i = 1; i < end->operand_count; i++) {
    Facts *carry = &facts[end->operands[i]->operands[1]->id];
    bool is_fed = facts[end->operands[i]->id].is_unchecked && !carry->is_fed_unchecked && !carry->is_hazard;
    carry->is_fed_unchecked |= is_fed;
    changed |= is_fed;
  }
  return changed;
}

static void trace_data(Facts *facts, int last, bool only_inputs, NodeList *hazards) {
  for (int id = 0; id <= last; id++) {
    Node *x = current_graph()->nodes.items[id];
    bool is_unchecked = x->op == OP_INPUT || facts[id].is_fed_unchecked;
    for (int i = 0; i < count_operands(x); i++) {
      Node *origin = origin_of(x->operands[i]);
      Facts *operand = &facts[origin->id];
      if (operand->is_unchecked && scales_gradient(facts, x, i) && (origin->op == OP_INPUT || !only_inputs)) {
        *operand = (Facts){.learns = operand->learns, .has_gradient = operand->has_gradient, .is_hazard = true};
        PUSH(recorder.arena, *hazards, outside_loops(origin));
      }
      is_unchecked |= operand->is_unchecked;
    }
    facts[id].is_unchecked = is_unchecked && is_float(x->type) && !facts[id].shows && !facts[id].is_hazard;
    if (!only_inputs && facts[id].is_unchecked && facts[id].has_gradient && facts[id].learns)
      check_slope(facts, x, hazards);
    if (!only_inputs && x->op == OP_END_LOOP && feeds_back(facts, x))
      id = loop_of(x)->id;
  }
}

static bool has_pole(const Facts *facts, const Range *ranges, const Node *x) {
  const CustomGradient *custom = custom_gradient_of(x);
  for (int id = x->id; custom && id < custom->end; id++)
    if (may_have_pole(current_graph()->nodes.items[id], ranges))
      return true;
  if (x->op == OP_EXP || x->op == OP_EXPM1)
    return facts[x->id].is_hidden && !facts[x->id].shows && may_overflow(x, ranges);
  bool shows_at_pole = x->op == OP_DIV && facts[x->id].shows && !facts[x->operands[1]->id].learns;
  return x->op == OP_NEXT || (!shows_at_pole && may_have_pole(x, ranges));
}

static const Node *find_pole(Arena *arena, const Facts *facts, int last) {
  const Range *ranges = find_ranges(arena);
  for (int id = 0; id <= last; id++)
    if (facts[id].has_gradient && facts[id].learns && has_pole(facts, ranges, current_graph()->nodes.items[id]))
      return current_graph()->nodes.items[id];
  return NULL;
}

// An input that is checked clears all that is computed from it, so inputs go first.
Hazards find_hazards(int count, Node *const *parts) {
  Arena *arena = arena_create();
  int last = current_graph()->nodes.count - 1;
  Facts *facts = NEW_ARRAY(arena, Facts, last + 1);
  for (int i = 0; i < count; i++)
    facts[parts[i]->id].has_gradient = facts[parts[i]->id].shows = true;
  trace_gradients(facts, last);
  Hazards hazards = {.pole = find_pole(arena, facts, last)};
  trace_data(facts, last, true, &hazards.data);
  trace_data(facts, last, false, &hazards.data);
  arena_destroy(arena);
  return hazards;
}
