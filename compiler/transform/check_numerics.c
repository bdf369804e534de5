// Instrumentation for -check-numerics: a call in which NaN or an infinity reaches an output or a variable assigns
// nothing, and reports the line where that value arose.
//
//   before:  y = log(x);   w := w + y
//   after:   y = log(x);   cause_y = y is finite ? none : cause_x, or else "log gave NaN"
//            cause = the same for w + y;   w := cause is none ? w + y : w;   fault = cause
//
// A value that is not finite may be harmless: a mask, the arm that a select drops, a gradient that a loss scaler
// refuses. So nothing is reported where it arises. Instead, as in taint tracking, each tensor that one nn_ call gives
// to another gets a scalar cause, and only a cause that reaches an output or an assignment is reported.
#include "transform/check_numerics.h"

#include "graph/build.h"
#include "graph/loops.h"

#include <math.h>
#include <string.h>

// A cause is the number of a fault message, and the least of several wins. An infinity in an input or a variable is
// often a mask, so LOW_PRIORITY is added to its number, and any other cause wins over it.
enum { LOW_PRIORITY = 1 << 24, NO_CAUSE = 2 * LOW_PRIORITY };

// Scalars, or NULL for a node that has no cause in any call.
typedef struct {
  Node *cause;
  Node *has_nan;
} Taint;

typedef struct {
  Graph *graph;
  // By node id
  const bool *is_mask, *is_result;
  Taint *taints;
} Checker;

// Masks: tensors that hold infinities because the model wrote them

static bool table_has_infinity(const Node *table) {
  for (int64_t i = 0, count = element_count(&table->shape); i < count; i++)
    if (isinf(load_scalar(table->type, table->as.table, i).real))
      return true;
  return false;
}

// Whether a mask in this operand leaves the result masked in the same way.
static bool keeps_mask(Op op, int operand) {
  if (op == OP_SUB || op == OP_DIV || op == OP_WITH_SLOPE)
    return operand == 0;
  return op_kind(op) == KIND_VIEW || op == OP_ADD || op == OP_MUL || op == OP_SELECT || op == OP_CONCAT ||
         op_kind(op) == KIND_LOOP || op == OP_GATHER || is_scatter(op) || op == OP_CAST || op == OP_COPY ||
         op == OP_DETACH || op == OP_ASSIGN;
}

static bool *find_masks(const Graph *graph, const bool *starts_as_mask) {
  bool *is_mask = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  FOR_EACH (node, graph->nodes) {
    if (!is_float(node->type))
      continue;
    is_mask[node->id] = (node->op == OP_CONSTANT && isinf(node->as.constant.real)) ||
                        (node->op == OP_TABLE && table_has_infinity(node)) ||
                        (node->op == OP_VARIABLE && starts_as_mask[node->as.variable->index]);
    for (int i = 0; i < node->operand_count; i++)
      is_mask[node->id] |= is_mask[node->operands[i]->id] && keeps_mask(node->op, i);
  }
  return is_mask;
}

// Results: tensors that are used outside the nn_ call that made them

// Whether both nodes belong to one nn_ call. Its gradient counts as part of it: that has the same line, and a name
// that ends in the call's.
static bool is_inside(Source user, Source producer) {
  if (!user.file || !producer.file || user.line != producer.line || strcmp(user.file, producer.file) != 0)
    return false;
  size_t length = strlen(user.call), ending = strlen(producer.call);
  return length >= ending && strcmp(user.call + length - ending, producer.call) == 0;
}

// It has all of its operand's elements and no others, so the operand can be checked in its place.
static bool only_rearranges(const Node *node) {
  return node->op == OP_ARRANGE || node->op == OP_RESHAPE || node->op == OP_DETACH || node->op == OP_COPY;
}

// The number of a fault is no value of the model's, so it keeps the cause of whatever was checked.
static void pass_over_faults(const Graph *graph, bool *is_result) {
  FOR_EACH (node, graph->nodes) {
    if (node->op != OP_OUTPUT || node->as.argument != graph->fault)
      continue;
    const Node *fault = node->operands[0];
    for (; fault->op == OP_SELECT; fault = fault->operands[2])
      is_result[fault->id] = false;
    is_result[fault->id] = false;
  }
}

// What a loop computes is checked where it leaves the loop.
static bool *find_results(const Graph *graph) {
  Nesting nest = find_loops(graph->arena, graph);
  bool *is_result = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  for (int id = graph->nodes.count - 1; id >= 0; id--) {
    const Node *node = graph->nodes.items[id];
    bool hands_over = op_kind(node->op) == KIND_EFFECT || (is_result[id] && only_rearranges(node));
    for (int i = 0; i < node->operand_count; i++)
      is_result[node->operands[i]->id] |= hands_over || !is_inside(node->source, node->operands[i]->source);
    is_result[id] = node->op == OP_INPUT || node->op == OP_VARIABLE || (is_result[id] && !only_rearranges(node));
    is_result[id] = (is_result[id] || is_loop_result(node)) && !nest.loop[id] && node->op != OP_END_LOOP;
  }
  pass_over_faults(graph, is_result);
  return is_result;
}

// Causes

static Node *code(Graph *graph, int value) { return build_number(graph, TYPE_I32, &(Shape){0}, value); }

static Node *with_number(Graph *graph, Op op, Node *x, double number) {
  return build_binary(graph, op, x, build_number_like(graph, x, number));
}

static Node *choose(Graph *graph, Node *condition, Node *if_true, Node *if_false) {
  return build_ternary(graph, OP_SELECT, condition, if_true, if_false);
}

static Node *join(Graph *graph, Op op, Node *a, Node *b) {
  return !a || a == b ? b : !b ? a : build_binary(graph, op, a, b);
}

// NaN if any element is.
static Node *max_abs(Graph *graph, Node *x) {
  return build_reduce(graph, OP_REDUCE_MAX, build_unary(graph, OP_ABS, x), bits_below(x->shape.rank));
}

static Node *unless_finite(Graph *graph, Node *largest, Node *cause) {
  Node *is_finite = with_number(graph, OP_LT, largest, INFINITY);
  return choose(graph, is_finite, code(graph, NO_CAUSE), cause);
}

static const char *describe(Arena *arena, const Node *node, const char *what) {
  if (node->op == OP_INPUT)
    return arena_format(arena, "the input \"%s\" holds %s", node->as.argument->name, what);
  if (node->op == OP_VARIABLE)
    return arena_format(arena, "the variable \"%s\" held %s before the call", node->as.variable->name, what);
  return arena_format(arena, "%s gave %s, in %s%s", node->source.call, what, type_name(node->type),
                      shape_text(arena, &node->shape));
}

static int add_message(Graph *graph, const Node *node, const char *what) {
  PUSH(graph->arena, graph->fault_messages,
       arena_format(graph->arena, "%s:%d: %s", node->source.file, node->source.line,
                    describe(graph->arena, node, what)));
  return graph->fault_messages.count;
}

static Node *own_cause(const Checker *c, const Node *node, Node *has_nan) {
  Graph *graph = c->graph;
  Node *of_nan = code(graph, add_message(graph, node, "NaN"));
  int rank = node->op == OP_INPUT || node->op == OP_VARIABLE ? LOW_PRIORITY : 0;
  int of_infinity = c->is_mask[node->id] ? NO_CAUSE : rank + add_message(graph, node, "an infinity");
  return choose(graph, has_nan, of_nan, code(graph, of_infinity));
}

// An arm is to blame only if the select took something that is not finite from it.
static Node *cause_in_arm(const Checker *c, const Node *select, int arm) {
  Node *zero = build_number_like(c->graph, select, 0), *operands[] = {select->operands[0], zero, zero};
  operands[arm] = select->operands[arm];
  Node *taken = choose(c->graph, operands[0], operands[1], operands[2]);
  return unless_finite(c->graph, max_abs(c->graph, taken), c->taints[operands[arm]->id].cause);
}

static bool both_arms_have_causes(const Checker *c, const Node *node) {
  return node->op == OP_SELECT && is_float(node->type) && c->is_result[node->id] &&
         c->taints[node->operands[1]->id].cause && c->taints[node->operands[2]->id].cause;
}

static Taint inherit(const Checker *c, const Node *node) {
  Taint taint = {0};
  for (int i = 0; i < node->operand_count; i++) {
    Taint of_operand = c->taints[node->operands[i]->id];
    if (of_operand.cause && i > 0 && both_arms_have_causes(c, node))
      of_operand.cause = cause_in_arm(c, node, i);
    taint.cause = join(c->graph, OP_MIN, taint.cause, of_operand.cause);
    taint.has_nan = join(c->graph, OP_MAX, taint.has_nan, of_operand.has_nan);
  }
  return taint;
}

static Taint check_floats(const Checker *c, Node *node, Node *inherited) {
  Graph *graph = c->graph;
  Node *largest = max_abs(graph, node), *has_nan = build_binary(graph, OP_NE, largest, largest);
  Node *cause = own_cause(c, node, has_nan);
  if (inherited)
    cause = choose(graph, with_number(graph, OP_LT, inherited, NO_CAUSE), inherited, cause);
  return (Taint){unless_finite(graph, largest, cause), has_nan};
}

// An integer computed from NaN, such as an argmax, keeps the cause. A boolean drops it, as a comparison is how a model
// tests for NaN.
static Taint taint_of(const Checker *c, Node *node) {
  Taint taint = inherit(c, node);
  if (taint.cause && node->op == OP_OUTPUT && node->as.argument == c->graph->fault)
    taint.cause =
        choose(c->graph, with_number(c->graph, OP_NE, node->operands[0], 0), taint.cause, code(c->graph, NO_CAUSE));
  if (node->type == TYPE_BOOL && c->is_result[node->id])
    return (Taint){0};
  if (!c->is_result[node->id] || (node->op == OP_CONSTANT && is_float(node->type) && !isnan(node->as.constant.real)))
    return taint;
  if (is_float(node->type))
    return check_floats(c, node, taint.cause);
  if (taint.cause)
    taint.cause = choose(c->graph, taint.has_nan, taint.cause, code(c->graph, NO_CAUSE));
  return taint;
}

// Effects

static Node *fault_of(Graph *graph, Node *cause, Node *otherwise) {
  Node *is_plain = with_number(graph, OP_LT, cause, LOW_PRIORITY);
  Node *message = choose(graph, is_plain, cause, with_number(graph, OP_SUB, cause, LOW_PRIORITY));
  return choose(graph, with_number(graph, OP_LT, cause, NO_CAUSE), message, otherwise);
}

static Node *new_value_if(Graph *graph, Node *is_clean, const Node *assignment) {
  Node *condition = build_broadcast(graph, is_clean, &assignment->shape);
  Node *value = choose(graph, condition, assignment->operands[0], build_variable(graph, assignment->as.variable));
  return build_cast(graph, value, assignment->type);
}

// The effects go to the end of the list, after the checks that they now depend on.
static void guard_effects(Graph *graph, Node *cause) {
  Node *is_clean = with_number(graph, OP_EQ, cause, NO_CAUSE), *index_fault = code(graph, 0);
  NodeList effects = {0};
  int kept = 0;
  FOR_EACH (node, graph->nodes) {
    if (op_kind(node->op) == KIND_EFFECT) {
      PUSH(graph->arena, effects, node);
    } else {
      node->id = kept;
      graph->nodes.items[kept++] = node;
    }
  }
  graph->nodes.count = kept;

  FOR_EACH (effect, effects) {
    graph->source = effect->source;
    Node *value = effect->op == OP_ASSIGN ? new_value_if(graph, is_clean, effect) : effect->operands[0];
    if (effect->op == OP_OUTPUT && effect->as.argument == graph->fault)
      index_fault = value;
    else
      graph_add_like(graph, effect, &value);
  }
  if (!graph->fault) {
    graph->fault = NEW(graph->arena, Argument);
    *graph->fault = (Argument){.name = "nncc.fault", .type = TYPE_I32, .source = graph->source};
    graph_number_arguments(graph);
  }
  build_output(graph, graph->fault, fault_of(graph, cause, index_fault));
}

static void check_function(Graph *graph, const bool *starts_as_mask) {
  Source of_function = graph->source;
  int count = graph->nodes.count;
  Checker c = {.graph = graph,
               .is_mask = find_masks(graph, starts_as_mask),
               .is_result = find_results(graph),
               .taints = NEW_ARRAY(graph->arena, Taint, count)};
  Node *cause = NULL;
  for (int id = 0; id < count; id++) {
    Node *node = graph->nodes.items[id];
    graph->source = node->source;
    c.taints[id] = taint_of(&c, node);
    if (op_kind(node->op) == KIND_EFFECT)
      cause = join(graph, OP_MIN, cause, c.taints[id].cause);
  }
  if (cause)
    guard_effects(graph, cause);
  remove_dead_nodes(graph);
  graph->source = of_function;
}

void check_numerics(Program *program) {
  bool *starts_as_mask = NEW_ARRAY(program->arena, bool, program->variables.count);
  const bool *is_mask = find_masks(program->initializer, starts_as_mask);
  FOR_EACH (node, program->initializer->nodes)
    if (node->op == OP_ASSIGN)
      starts_as_mask[node->as.variable->index] = is_mask[node->id];
  FOR_EACH (graph, program->functions)
    check_function(graph, starts_as_mask);
}
