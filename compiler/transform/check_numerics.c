// A value that is not finite may be harmless: a mask, the arm that a select drops, a gradient that a loss scaler
// refuses. So nothing is judged where it arises. Instead each tensor that passes from one call of the model to another
// gets a scalar *cause*: none if it is finite, else that of its operands, else itself. Only a cause that arrives at an
// effect is reported.
#include "transform/check_numerics.h"

#include "graph/build.h"

#include <math.h>
#include <string.h>

// A cause is the number of a fault message, and of several the least counts. An infinity that the function was given is
// often a mask, so it yields to every other.
enum { YIELDS = 1 << 24, NO_CAUSE = 2 * YIELDS };

// Scalars, or NULL for a node that has no cause in any call.
typedef struct {
  Node *cause;
  Node *has_nan;
} Trail;

typedef struct {
  Graph *graph;
  // By node id
  const bool *is_mask, *is_result;
  Trail *trails;
} Checker;

// Masks: what holds infinities because the model wrote them

static bool table_has_infinity(const Node *table) {
  for (int64_t i = 0, count = element_count(&table->shape); i < count; i++)
    if (isinf(load_scalar(table->type, table->as.table, i).real))
      return true;
  return false;
}

// Whether a mask in this operand leaves the result masked in the same way.
static bool keeps_mask(Op op, int operand) {
  if (op == OP_SUB || op == OP_DIV || op == OP_WITH_SLOPE || op == OP_AFTER)
    return operand == 0;
  return op_kind(op) == KIND_VIEW || op == OP_ADD || op == OP_MUL || op == OP_SELECT || op == OP_CONCAT ||
         op == OP_GATHER || op == OP_CAST || op == OP_COPY || op == OP_DETACH || op == OP_ASSIGN;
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

// Results: what leaves the call that made it

// A call's gradient may use the call's insides, and its name ends in the call's.
static bool is_inside(Source user, Source maker) {
  if (!user.file || !maker.file || user.line != maker.line || strcmp(user.file, maker.file) != 0)
    return false;
  size_t length = strlen(user.call), ending = strlen(maker.call);
  return length >= ending && strcmp(user.call + length - ending, maker.call) == 0;
}

// It has all of its operand's elements and no others, so the operand can be checked in its place.
static bool only_rearranges(const Node *node) {
  return node->op == OP_ARRANGE || node->op == OP_RESHAPE || node->op == OP_DETACH || node->op == OP_COPY;
}

static bool *find_results(const Graph *graph) {
  bool *is_result = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  for (int id = graph->nodes.count - 1; id >= 0; id--) {
    const Node *node = graph->nodes.items[id];
    bool hands_over = op_kind(node->op) == KIND_EFFECT || (is_result[id] && only_rearranges(node));
    for (int i = 0; i < node->operand_count; i++)
      is_result[node->operands[i]->id] |= hands_over || !is_inside(node->source, node->operands[i]->source);
    is_result[id] = node->op == OP_INPUT || node->op == OP_VARIABLE || (is_result[id] && !only_rearranges(node));
  }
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
static Node *peak_of(Graph *graph, Node *x) {
  return build_reduce(graph, OP_REDUCE_MAX, build_unary(graph, OP_ABS, x), bits_below(x->shape.rank));
}

static Node *unless_finite(Graph *graph, Node *peak, Node *cause) {
  Node *is_finite = with_number(graph, OP_LT, peak, INFINITY);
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
  int rank = node->op == OP_INPUT || node->op == OP_VARIABLE ? YIELDS : 0;
  int of_infinity = c->is_mask[node->id] ? NO_CAUSE : rank + add_message(graph, node, "an infinity");
  return choose(graph, has_nan, of_nan, code(graph, of_infinity));
}

// An arm is to blame only if the select took something that is not finite from it.
static Node *cause_in_arm(const Checker *c, const Node *select, int arm) {
  Node *zero = build_number_like(c->graph, select, 0), *operands[] = {select->operands[0], zero, zero};
  operands[arm] = select->operands[arm];
  Node *taken = choose(c->graph, operands[0], operands[1], operands[2]);
  return unless_finite(c->graph, peak_of(c->graph, taken), c->trails[operands[arm]->id].cause);
}

static bool has_rival_arms(const Checker *c, const Node *node) {
  return node->op == OP_SELECT && is_float(node->type) && c->is_result[node->id] &&
         c->trails[node->operands[1]->id].cause && c->trails[node->operands[2]->id].cause;
}

static Trail inherit(const Checker *c, const Node *node) {
  Trail trail = {0};
  for (int i = 0; i < node->operand_count; i++) {
    Trail of_operand = c->trails[node->operands[i]->id];
    if (of_operand.cause && i > 0 && has_rival_arms(c, node))
      of_operand.cause = cause_in_arm(c, node, i);
    trail.cause = join(c->graph, OP_MIN, trail.cause, of_operand.cause);
    trail.has_nan = join(c->graph, OP_MAX, trail.has_nan, of_operand.has_nan);
  }
  return trail;
}

static Trail check_floats(const Checker *c, Node *node, Node *inherited) {
  Graph *graph = c->graph;
  Node *peak = peak_of(graph, node), *has_nan = build_binary(graph, OP_NE, peak, peak);
  Node *cause = own_cause(c, node, has_nan);
  if (inherited)
    cause = choose(graph, with_number(graph, OP_LT, inherited, NO_CAUSE), inherited, cause);
  return (Trail){unless_finite(graph, peak, cause), has_nan};
}

// An index picked among NaNs is spoilt, though it cannot show it. A comparison is how a model tests for them.
static Trail trail_of(const Checker *c, Node *node) {
  Trail trail = inherit(c, node);
  if (node->type == TYPE_BOOL && c->is_result[node->id])
    return (Trail){0};
  if (!c->is_result[node->id] || (node->op == OP_CONSTANT && is_float(node->type) && !isnan(node->as.constant.real)))
    return trail;
  if (is_float(node->type))
    return check_floats(c, node, trail.cause);
  if (trail.cause)
    trail.cause = choose(c->graph, trail.has_nan, trail.cause, code(c->graph, NO_CAUSE));
  return trail;
}

// Effects

static Node *fault_of(Graph *graph, Node *cause, Node *otherwise) {
  Node *is_plain = with_number(graph, OP_LT, cause, YIELDS);
  Node *message = choose(graph, is_plain, cause, with_number(graph, OP_SUB, cause, YIELDS));
  return choose(graph, with_number(graph, OP_LT, cause, NO_CAUSE), message, otherwise);
}

static Node *undone_unless(Graph *graph, Node *is_sound, const Node *assignment) {
  Node *condition = build_broadcast(graph, is_sound, &assignment->shape);
  Node *value = choose(graph, condition, assignment->operands[0], build_variable(graph, assignment->as.variable));
  return build_cast(graph, value, assignment->type);
}

// The effects go to the end of the list, after the checks that they now depend on.
static void guard_effects(Graph *graph, Node *cause) {
  Node *is_sound = with_number(graph, OP_EQ, cause, NO_CAUSE), *index_fault = code(graph, 0);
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
    Node *value = effect->op == OP_ASSIGN ? undone_unless(graph, is_sound, effect) : effect->operands[0];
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
               .trails = NEW_ARRAY(graph->arena, Trail, count)};
  Node *cause = NULL;
  for (int id = 0; id < count; id++) {
    Node *node = graph->nodes.items[id];
    graph->source = node->source;
    c.trails[id] = trail_of(&c, node);
    if (op_kind(node->op) == KIND_EFFECT)
      cause = join(graph, OP_MIN, cause, c.trails[id].cause);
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
