#include "graph/loops.h"

#include "graph/build.h"

Node *loop_of(const Node *node) {
  Node *owner = node->operands[node->op == OP_END_LOOP ? 0 : 1];
  return owner->op == OP_LOOP ? owner : loop_of(owner);
}

bool encloses(const Node *outer, const Node *inner) {
  while (inner && inner != outer)
    inner = outer_loop(inner);
  return inner == outer;
}

int64_t count_iterations(const Node *loop) {
  return loop ? loop->as.loop.count.size * count_iterations(outer_loop(loop)) : 1;
}

// The operands' loops lie inside one another, so the innermost is the one that was made last.
static Node *innermost_loop(const Nesting *nest, Node *node) {
  if (node->op == OP_LOOP)
    return node;
  if (node->op == OP_END_LOOP || is_loop_result(node))
    return outer_loop(loop_of(node));
  Node *innermost = NULL;
  for (int i = 0; i < node->operand_count; i++) {
    Node *loop = nest->loop[node->operands[i]->id];
    innermost = loop && (!innermost || loop->id > innermost->id) ? loop : innermost;
  }
  return innermost;
}

Nesting find_loops(Arena *arena, const Graph *graph) {
  Nesting nest = {NEW_ARRAY(arena, Node *, graph->nodes.count), NEW_ARRAY(arena, Node *, graph->nodes.count)};
  FOR_EACH (node, graph->nodes) {
    nest.loop[node->id] = innermost_loop(&nest, node);
    if (node->op == OP_END_LOOP || node->op == OP_NEXT)
      nest.partner[node->operands[node->op == OP_NEXT]->id] = node;
  }
  return nest;
}

Shape stacked_shape(const Node *loop, const Shape *element) {
  Shape shape = {.rank = element->rank + 1, .dims = {loop->as.loop.count}};
  for (int d = 0; d < element->rank; d++)
    shape.dims[d + 1] = element->dims[d];
  return shape;
}

// Building

static Node *add_pair(Graph *graph, Op op, const Shape *shape, Node *data, Node *owner) {
  return graph_add(graph, op, data->type, shape, 2, (Node *[]){data, owner});
}

Node *build_loop(Graph *graph, Dim count, bool reverse, Node *outer) {
  Node *first = build_number(graph, TYPE_I32, &(Shape){0}, reverse ? -1 : 0);
  first = reverse ? build_binary(graph, OP_ADD, build_size(graph, count), first) : first;
  Node *loop = graph_add(graph, OP_LOOP, TYPE_I32, &first->shape, outer ? 2 : 1, (Node *[]){first, outer});
  loop->as.loop.count = count;
  loop->as.loop.reverse = reverse;
  return loop;
}

Node *build_carry(Graph *graph, Node *initial, Node *loop) {
  Node *carry = add_pair(graph, OP_CARRY, &initial->shape, initial, loop);
  carry->as.carry_number = carry->id - loop->id;
  return carry;
}

Node *build_element(Graph *graph, Node *sequence, Node *loop) {
  Shape shape = element_shape(&sequence->shape);
  return add_pair(graph, OP_ELEMENT, &shape, sequence, loop);
}

Node *build_end_loop(Graph *graph, Node *loop, int count, Node *const *carries, Node *const *values) {
  Node **operands = NEW_ARRAY(graph->arena, Node *, count + 1);
  operands[0] = loop;
  for (int i = 0; i < count; i++) {
    operands[i + 1] = add_pair(graph, OP_NEXT, &carries[i]->shape, values[i], carries[i]);
    operands[i + 1]->type = carries[i]->type;
  }
  return graph_add(graph, OP_END_LOOP, TYPE_BOOL, &loop->shape, count + 1, operands);
}

Node *build_final(Graph *graph, Node *carry, Node *end) { return add_pair(graph, OP_FINAL, &carry->shape, carry, end); }

Node *build_stack(Graph *graph, Node *value, Node *end) {
  Shape shape = stacked_shape(loop_of(end), &value->shape);
  return add_pair(graph, OP_STACK, &shape, value, end);
}

// Checking

static const char *check_end(const Node *end) {
  REQUIRE(end->operands[0]->op == OP_LOOP);
  for (int i = 1; i < end->operand_count; i++)
    REQUIRE(end->operands[i]->op == OP_NEXT && loop_of(end->operands[i]) == end->operands[0]);
  return NULL;
}

const char *check_loop_node(const Node *node) {
  if (node->op == OP_END_LOOP)
    return check_end(node);
  const Node *data = node->operands[0], *owner = node->operands[node->operand_count - 1];
  Op wanted = is_loop_result(node) ? OP_END_LOOP : node->op == OP_NEXT ? OP_CARRY : OP_LOOP;
  REQUIRE(node->operand_count == 1 || owner->op == wanted);
  REQUIRE(data->type == node->type || (node->type == TYPE_F32 && is_half(data->type) && !never_rounds(node->op)));
  if (node->op == OP_ELEMENT || node->op == OP_STACK) {
    const Node *part = node->op == OP_ELEMENT ? node : data, *whole = node->op == OP_ELEMENT ? data : node;
    REQUIRE(part->shape.rank < MAX_RANK);
    Shape shape = stacked_shape(loop_of(node), &part->shape);
    REQUIRE(same_shape(&shape, &whole->shape));
    return NULL;
  }
  REQUIRE(same_shape(&data->shape, &node->shape));
  REQUIRE(node->op != OP_NEXT || (node->type == owner->type && same_shape(&node->shape, &owner->shape)));
  REQUIRE(node->op != OP_FINAL || (data->op == OP_CARRY && loop_of(data) == loop_of(node)));
  return NULL;
}

const char *check_nesting(const Nesting *nest, const Node *node) {
  const Node *loop = nest->loop[node->id];
  REQUIRE(!loop || (nest->partner[loop->id] && nest->partner[loop->id]->id > node->id));
  REQUIRE(!loop || op_kind(node->op) != KIND_EFFECT);
  REQUIRE(node->op != OP_CARRY || nest->partner[node->id]);
  if (node->op == OP_LOOP || node->op == OP_CARRY || node->op == OP_ELEMENT)
    REQUIRE(encloses(nest->loop[node->operands[0]->id], outer_loop(loop)));
  const Node *reader = node->op == OP_END_LOOP || is_loop_result(node) ? loop_of(node) : loop;
  for (int i = 0; i < node->operand_count; i++)
    REQUIRE(encloses(nest->loop[node->operands[i]->id], reader));
  return NULL;
}
