#include "dsl/loops.h"

#include "autodiff/rules.h"
#include "dsl/compose.h"

OpenLoop open_loop(Dim count, bool reverse) {
  FunctionRecord *function = &recorder.function;
  if ((double)count_iterations(function->loop) * (double)count.size > MAX_ELEMENTS)
    REJECT("with the loops around it, this loop would run more than %" PRId64 " times", MAX_ELEMENTS);
  function->has_loops = true;
  function->loop = build_loop(current_graph(), count, reverse, function->loop);
  return (OpenLoop){.index = function->loop, .fault_before = function->fault};
}

Node *add_carry(OpenLoop *loop, Node *initial) {
  if (initial->shape.rank == MAX_RANK)
    REJECT("a loop can carry a tensor of at most %d dimensions, but this is %s", MAX_RANK - 1, text_of(initial));
  PUSH(recorder.arena, loop->carries, build_carry(current_graph(), initial, loop->index));
  return loop->carries.items[loop->carries.count - 1];
}

// The first fault of any iteration is carried out of the loop.
Node *close_loop(OpenLoop *loop, Node *const *values) {
  FunctionRecord *function = &recorder.function;
  NodeList next = {0};
  for (int i = 0; i < loop->carries.count; i++)
    PUSH(recorder.arena, next, values[i]);
  Node *fault = function->fault == loop->fault_before ? NULL : add_carry(loop, number(TYPE_I32, 0));
  if (fault)
    PUSH(recorder.arena, next, choose(is_zero(fault), function->fault, fault));
  Node *end = build_end_loop(current_graph(), loop->index, next.count, loop->carries.items, next.items);
  function->loop = outer_loop(loop->index);
  function->fault = fault ? build_final(current_graph(), fault, end) : function->fault;
  return end;
}

Node *history_of(Node *x, Node *end, int dim) {
  check_rank(x->shape.rank + 1);
  Node *stack = build_stack(current_graph(), x, end);
  check_element_count(&stack->shape);
  return move_dimension(stack, 0, dim);
}

Node *element_along(Node *x, int dim, Node *index) {
  return build_element(current_graph(), move_dimension(x, dim, 0), index);
}

Node *outside_loops(Node *x) {
  if (!recorder.function.has_loops)
    return x;
  Source caller = current_graph()->source;
  current_graph()->source = x->source;
  Arena *arena = arena_create();
  Nesting nest = find_loops(arena, current_graph());
  for (const Node *loop = nest.loop[x->id]; loop; loop = outer_loop(loop))
    x = history_of(x, nest.partner[loop->id], 0);
  arena_destroy(arena);
  current_graph()->source = caller;
  return x;
}

Node *number_iterations(Node *loop) {
  if (!loop)
    return number(TYPE_I64, 0);
  Node *before = number_iterations(outer_loop(loop));
  before = multiply(before, number(TYPE_I64, (double)loop->as.loop.count.size));
  return add(before, cast(loop, TYPE_I64));
}

void check_outside_loops(const char *what, const char *advice) {
  if (recorder.function.loop)
    REJECT("%s inside the loop at %s; %s", what, text_of_source(recorder.function.loop->source), advice);
}

void check_within_iteration(const Node *scalar, const Node *x) {
  Arena *arena = arena_create();
  Nesting nest = find_loops(arena, current_graph());
  bool *has_gradient = NEW_ARRAY(arena, bool, scalar->id + 1);
  has_gradient[scalar->id] = true;
  for (int id = scalar->id; id >= 0; id--) {
    const Node *node = current_graph()->nodes.items[id];
    if (has_gradient[id] && node->op == OP_CARRY && encloses(loop_of(node), recorder.function.loop) &&
        !encloses(loop_of(node), nest.loop[x->id]))
      REJECT("this gradient would go back through earlier iterations of the loop at %s; take it after the loop, or "
             "nn_detach what is carried",
             text_of_source(node->source));
    for (int i = 0; has_gradient[id] && i < node->operand_count; i++)
      has_gradient[node->operands[i]->id] |= passes_gradient(node, i);
    for (int i = 1; has_gradient[id] && is_loop_result(node) && i < node->operands[1]->operand_count; i++)
      has_gradient[node->operands[1]->operands[i]->id] = true;
  }
  arena_destroy(arena);
}

// A stack from an inner loop may have been asked for after the outer one ended, and belongs in that one's body.
static void move_stacks_to_their_loops(Graph *graph) {
  NodeList *stacks = NEW_ARRAY(recorder.arena, NodeList, graph->nodes.count), sorted = {0};
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_STACK)
      PUSH(recorder.arena, stacks[node->operands[1]->id], node);
  FOR_EACH (node, graph->nodes) {
    if (node->op != OP_STACK)
      PUSH(recorder.arena, sorted, node);
    FOR_EACH (stack, stacks[node->id])
      PUSH(recorder.arena, sorted, stack);
  }
  graph->nodes = sorted;
  for (int id = 0; id < sorted.count; id++)
    sorted.items[id]->id = id;
}

void finish_loops(void) {
  if (recorder.function.has_loops)
    move_stacks_to_their_loops(current_graph());
  FOR_EACH (node, current_graph()->nodes)
    if (node->op == OP_STACK && unchecked_element_count(&node->shape) > MAX_ELEMENTS)
      fatal_at(node->source,
               "the gradient needs this value from every iteration, and %s is over the limit of %" PRId64 " elements",
               text_of(node), MAX_ELEMENTS);
}
