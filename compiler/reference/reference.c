// Runs a graph's nodes in the order of its list, and frees each tensor after its last reader. A loop runs at its
// end, and what it reads stays until the function returns.
#include "reference/reference.h"

#include "graph/loops.h"
#include "reference/tensor.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDED_TO_NEAREST = -1 }; // in place of a trial

struct Reference {
  Arena *arena;
  Scalar **variables;
};

typedef struct {
  Sizes sizes;
  Scalar *const *arguments, *const *variables;
  int trial;
  Tensor *values; // for each node
  const Graph *graph;
  Nesting nest;
  int *readers; // for each node: those still to come
} Call;

static void copy_elements(Scalar *to, const Scalar *from, int64_t count) {
  memcpy(to, from, (size_t)count * sizeof(Scalar));
}

static void fill(Tensor *result, Scalar value) {
  for (int64_t i = 0; i < result->count; i++)
    result->elements[i] = value;
}

static void fill_positions(const Shape *full, Tensor *result) {
  int64_t strides[MAX_RANK];
  row_major_strides(full, strides);
  int64_t *positions = list_offsets(result->rank, result->sizes, strides);
  for (int64_t i = 0; i < result->count; i++)
    result->elements[i].integer = positions[i];
  free(positions);
}

static void read_leaf(const Call *call, const Node *node, Tensor *result) {
  switch (node->op) {
  case OP_CONSTANT: fill(result, node->as.constant); break;
  case OP_POSITION: fill_positions(&node->shape, result); break;
  case OP_ROWS: fill(result, (Scalar){.integer = call->sizes.rows}); break;
  case OP_SIZE: fill(result, (Scalar){.integer = size_at(node->as.size, call->sizes)}); break;
  case OP_TABLE:
    for (int64_t i = 0; i < result->count; i++)
      result->elements[i] = load_scalar(node->type, node->as.table, i);
    break;
  case OP_INPUT: copy_elements(result->elements, call->arguments[node->as.argument->index], result->count); break;
  case OP_VARIABLE: copy_elements(result->elements, call->variables[node->as.variable->index], result->count); break;
  default: abort();
  }
}

static Tensor compute(const Call *call, const Node *node) {
  Tensor result = tensor_create(&node->shape, call->sizes);
  Tensor *operands = allocate_zeroed(node->operand_count, sizeof(Tensor));
  for (int i = 0; i < node->operand_count; i++)
    operands[i] = call->values[node->operands[i]->id];
  if (op_kind(node->op) == KIND_LEAF)
    read_leaf(call, node, &result);
  else
    evaluate(node, operands, &result);
  for (int64_t i = 0; call->trial == ROUNDED_TO_NEAREST && node->type == TYPE_F32 && i < result.count; i++)
    result.elements[i] = as_stored(TYPE_F32, result.elements[i]);
  if (call->trial > 0)
    imitate_rounding(node, operands, &result, call->trial);
  free(operands);
  return result;
}

static void set_value(const Call *call, const Node *node, Tensor value) {
  free(call->values[node->id].elements);
  call->values[node->id] = value;
}

static void take_effect(const Call *call, const Node *effect) {
  const Tensor *value = &call->values[effect->operands[0]->id];
  assert(value->elements); // count_readers keeps an effect's operand to the end
  if (effect->op == OP_ASSIGN) {
    Scalar *variable = call->variables[effect->as.variable->index];
    copy_elements(variable, value->elements, value->count);
    round_to_storage(effect->as.variable, variable);
  } else if (call->arguments[effect->as.argument->index]) {
    copy_elements(call->arguments[effect->as.argument->index], value->elements, value->count);
  }
}

// For each node, how many times it is read on the way to an effect.
static int *count_readers(Arena *arena, const Graph *graph) {
  int *readers = NEW_ARRAY(arena, int, graph->nodes.count);
  for (int id = graph->nodes.count - 1; id >= 0; id--) {
    const Node *node = graph->nodes.items[id];
    if (readers[id] || op_kind(node->op) == KIND_EFFECT)
      for (int i = 0; i < node->operand_count; i++)
        readers[node->operands[i]->id]++;
  }
  return readers;
}

static void release_operands(const Call *call, const Node *node) {
  for (int i = 0; i < node->operand_count; i++)
    if (--call->readers[node->operands[i]->id] == 0)
      set_value(call, node->operands[i], (Tensor){0});
}

// Loops

static Tensor copy_of(const Call *call, const Node *node, const Scalar *elements) {
  Tensor copy = tensor_create(&node->shape, call->sizes);
  copy_elements(copy.elements, elements, copy.count);
  return copy;
}

static int64_t index_of(const Call *call, const Node *loop) { return call->values[loop->id].elements->integer; }

static Tensor take_element(const Call *call, const Node *element) {
  const Tensor *sequence = &call->values[element->operands[0]->id];
  return copy_of(call, element, sequence->elements + index_of(call, loop_of(element)) * sequence->strides[0]);
}

static void add_to_stack(const Call *call, const Node *stack) {
  const Tensor *value = &call->values[stack->operands[0]->id];
  Scalar *elements = call->values[stack->id].elements;
  copy_elements(elements + index_of(call, loop_of(stack)) * value->count, value->elements, value->count);
}

static void run_loop(const Call *call, const Node *end);

static void run_node(const Call *call, const Node *node) {
  if (node->op == OP_END_LOOP)
    run_loop(call, node);
  else if (node->op == OP_ELEMENT)
    set_value(call, node, take_element(call, node));
  else if (node->op == OP_NEXT || node->op == OP_FINAL)
    set_value(call, node, copy_of(call, node, call->values[node->operands[0]->id].elements));
  else if (op_kind(node->op) != KIND_LOOP)
    set_value(call, node, compute(call, node));
}

// Each carry gets its initial value, or else its next one.
static void set_carries(const Call *call, const Node *end, bool is_start) {
  for (int i = 1; i < end->operand_count; i++) {
    const Node *next = end->operands[i], *carry = next->operands[1];
    set_value(call, carry, copy_of(call, carry, call->values[(is_start ? carry->operands[0] : next)->id].elements));
  }
}

static void run_loop(const Call *call, const Node *end) {
  const Node *loop = loop_of(end);
  Node *const *nodes = call->graph->nodes.items;
  Arena *arena = arena_create();
  NodeList stacks = {0};
  for (int id = end->id; id < call->graph->nodes.count; id++)
    if (nodes[id]->op == OP_STACK && nodes[id]->operands[1] == end && call->readers[id]) {
      PUSH(arena, stacks, nodes[id]);
      set_value(call, nodes[id], tensor_create(&nodes[id]->shape, call->sizes));
    }
  set_carries(call, end, true);
  for (int64_t done = 0, count = size_at(loop->as.loop.count, call->sizes); done < count; done++) {
    set_value(call, loop, copy_of(call, loop, &(Scalar){.integer = loop->as.loop.reverse ? count - 1 - done : done}));
    for (int id = loop->id; id < end->id; id++)
      if (call->nest.loop[id] == loop && call->readers[id])
        run_node(call, nodes[id]);
    FOR_EACH (stack, stacks)
      add_to_stack(call, stack);
    set_carries(call, end, false);
  }
  arena_destroy(arena);
}

// Functions

void interpret(const Graph *graph, Sizes sizes, Scalar *const *arguments, Scalar *const *variables, int trial) {
  Arena *arena = arena_create();
  Call call = {.sizes = sizes,
               .arguments = arguments,
               .variables = variables,
               .trial = trial,
               .values = NEW_ARRAY(arena, Tensor, graph->nodes.count),
               .graph = graph,
               .nest = find_loops(arena, graph),
               .readers = count_readers(arena, graph)};
  FOR_EACH (node, graph->nodes)
    if (call.readers[node->id] && !call.nest.loop[node->id]) {
      run_node(&call, node);
      release_operands(&call, node);
    }
  FOR_EACH (node, graph->nodes) // last, because a read anywhere in the list sees the value on entry
    if (op_kind(node->op) == KIND_EFFECT)
      take_effect(&call, node);
  FOR_EACH (node, graph->nodes)
    set_value(&call, node, (Tensor){0});
  arena_destroy(arena);
}

static Reference *create(const Program *program, int64_t seed, int trial) {
  Arena *arena = arena_create();
  Reference *reference = NEW(arena, Reference);
  *reference = (Reference){arena, NEW_ARRAY(arena, Scalar *, program->variables.count)};
  FOR_EACH (variable, program->variables)
    reference->variables[variable->index] = NEW_ARRAY(arena, Scalar, element_count(&variable->shape));
  reference_variable(reference, program->seed)->integer = seed;
  interpret(program->initializer, with_rows(0), (Scalar *[]){NULL}, reference->variables, trial); // it has no arguments
  return reference;
}

Reference *reference_create(const Program *program, int64_t seed) { return create(program, seed, 0); }
Reference *reference_create_in_f32(const Program *program) { return create(program, 0, ROUNDED_TO_NEAREST); }

void reference_destroy(Reference *reference) { arena_destroy(reference->arena); }

Scalar *reference_variable(Reference *reference, const Variable *variable) {
  return reference->variables[variable->index];
}

void reference_call(Reference *reference, const Graph *function, Sizes sizes, Scalar *const *arguments) {
  interpret(function, sizes, arguments, reference->variables, 0);
}
