#include "dsl/initial.h"

#include "dsl/variables.h"

#include <string.h>

typedef struct {
  const char *variable;
  Graph *recipe;
  Map streams;
  LIST(int64_t) draws; // so far, by the stream's number
} Extraction;

static void check_known_at_creation(const Extraction *e, const Node *node) {
  if (node->op == OP_INPUT)
    REJECT("the initial value of \"%s\" cannot depend on the input \"%s\"; use nn_assign", e->variable,
           node->as.argument->name);
  if (node->op == OP_ROWS || node->op == OP_SIZE || has_dynamic_dim(&node->shape))
    REJECT("the initial value of \"%s\" cannot depend on the row count", e->variable);
  if (node->op == OP_LOOP)
    REJECT("the initial value of \"%s\" cannot depend on the loop at %s", e->variable, text_of_source(node->source));
}

// Draws are numbered in the order of operands, which C's order of evaluation does not touch.
static Node *draw_for_variable(Extraction *e, const Node *node) {
  uint64_t stream = node->as.random.stream;
  int number = map_number(recorder.arena, &e->streams, &stream, sizeof(stream));
  if (number == e->draws.count)
    PUSH(recorder.arena, e->draws, 0);
  int64_t draw = e->draws.items[number]++;
  Node *seed = build_variable(e->recipe, recorder.program->seed);
  Node *none_before = build_number(e->recipe, TYPE_I64, &(Shape){0}, 0);
  uint64_t key = hash_bytes(hash_bytes(stream, "", 1), e->variable, strlen(e->variable));
  return build_random(e->recipe, node->op, seed, none_before, &node->shape, key, draw);
}

static bool is_copied(const Extraction *e, const Node *node) { return note_of(node)->copied_to == e->recipe; }

static Node *next_operand_to_copy(const Extraction *e, const Node *node) {
  for (int i = 0; i < node->operand_count && !is_random(node->op) && !note_of(node)->read_of; i++)
    if (!is_copied(e, node->operands[i]))
      return node->operands[i];
  return NULL;
}

static Node *copy_node(Extraction *e, const Node *node) {
  e->recipe->source = node->source;
  if (note_of(node)->read_of)
    return build_variable(e->recipe, note_of(node)->read_of->variable);
  if (is_random(node->op))
    return draw_for_variable(e, node);
  Node *copy = graph_add_like(e->recipe, node, node->operands);
  for (int i = 0; i < node->operand_count; i++)
    copy->operands[i] = note_of(node->operands[i])->copy;
  return copy;
}

// Depth first, on a stack of its own, since a model's loop can make a chain of any length.
Graph *extract_initial_value(const char *variable, Node *value) {
  Extraction e = {.variable = variable, .recipe = NEW(recorder.arena, Graph)};
  e.recipe->arena = recorder.arena;
  NodeList path = {0};
  PUSH(recorder.arena, path, value);
  while (path.count > 0) {
    Node *node = path.items[path.count - 1], *operand = next_operand_to_copy(&e, node);
    if (operand) {
      PUSH(recorder.arena, path, operand);
      continue;
    }
    check_known_at_creation(&e, node);
    Node *copy = copy_node(&e, node);
    *note_of(node) = (NodeNote){note_of(node)->read_of, .in_initial_value = true, .copied_to = e.recipe, .copy = copy};
    path.count--;
  }
  spend(e.recipe->nodes.count);
  return e.recipe;
}

typedef struct {
  Slot *slot;
  Node *value; // in the initializer
  bool under_way;
} FirstValue;

static Node *first_value(FirstValue *values, const Variable *variable);

static Node *follow_recipe(FirstValue *values, const Graph *recipe) {
  Graph *initializer = recorder.program->initializer;
  Node **copies = NEW_ARRAY(recorder.arena, Node *, recipe->nodes.count);
  FOR_EACH (node, recipe->nodes) {
    if (node->op == OP_VARIABLE && node->as.variable != recorder.program->seed) {
      copies[node->id] = first_value(values, node->as.variable);
      continue;
    }
    copies[node->id] = graph_add_like(initializer, node, node->operands);
    for (int i = 0; i < node->operand_count; i++)
      copies[node->id]->operands[i] = copies[node->operands[i]->id];
  }
  return copies[recipe->nodes.count - 1];
}

static Node *first_value(FirstValue *values, const Variable *variable) {
  FirstValue *first = &values[variable->index];
  if (first->value)
    return first->value;
  if (first->under_way)
    fatal_at(variable->source, "the initial value of \"%s\" depends on itself", variable->name);
  first->under_way = true;
  if (first->slot->copy_of)
    first->value = first_value(values, first->slot->copy_of->variable);
  else if (first->slot->initial)
    first->value = follow_recipe(values, first->slot->initial);
  else
    first->value = build_number(recorder.program->initializer, variable->type, &variable->shape, 0);
  return first->value;
}

static bool is_zero_bits(const Node *x) {
  while (op_kind(x->op) == KIND_VIEW || x->op == OP_CAST)
    x = x->operands[0];
  return x->op == OP_CONSTANT && x->as.constant.integer == 0;
}

void build_initializer(void) {
  Graph *initializer = recorder.program->initializer;
  FirstValue *values = NEW_ARRAY(recorder.arena, FirstValue, recorder.program->variables.count);
  FOR_EACH (slot, recorder.slots)
    values[slot->variable->index].slot = slot;
  FOR_EACH (slot, recorder.slots) {
    initializer->source = slot->variable->source;
    Node *value = first_value(values, slot->variable);
    if (!is_zero_bits(value))
      build_assign(initializer, slot->variable, value);
  }
  remove_dead_nodes(initializer);
}
