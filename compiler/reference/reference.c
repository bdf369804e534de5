// Runs a graph's nodes in the order of its list, and frees each tensor after its last reader.
#include "reference/reference.h"

#include "reference/tensor.h"

#include <stdlib.h>
#include <string.h>

struct Reference {
  Arena *arena;
  Scalar **variables;
};

typedef struct {
  Sizes sizes;
  Scalar *const *arguments, *const *variables;
  int trial;
  Tensor *values; // for each node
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
  if (call->trial)
    imitate_rounding(node, operands, &result, call->trial);
  free(operands);
  return result;
}

static void take_effect(const Call *call, const Node *effect) {
  const Tensor *value = &call->values[effect->operands[0]->id];
  Scalar *place = effect->op == OP_ASSIGN ? call->variables[effect->as.variable->index]
                                          : call->arguments[effect->as.argument->index];
  if (place)
    copy_elements(place, value->elements, value->count);
  if (effect->op == OP_ASSIGN)
    round_to_storage(effect->as.variable, place);
}

// For each node, how many times it is read on the way to an effect.
static int *count_readers(const Graph *graph) {
  int *readers = allocate_zeroed(graph->nodes.count, sizeof(int));
  for (int id = graph->nodes.count - 1; id >= 0; id--) {
    const Node *node = graph->nodes.items[id];
    if (readers[id] || op_kind(node->op) == KIND_EFFECT)
      for (int i = 0; i < node->operand_count; i++)
        readers[node->operands[i]->id]++;
  }
  return readers;
}

static void release_operands(const Call *call, const Node *node, int *readers) {
  for (int i = 0; i < node->operand_count; i++)
    if (--readers[node->operands[i]->id] == 0)
      free(call->values[node->operands[i]->id].elements);
}

void interpret(const Graph *graph, Sizes sizes, Scalar *const *arguments, Scalar *const *variables, int trial) {
  Call call = {sizes, arguments, variables, trial, allocate_zeroed(graph->nodes.count, sizeof(Tensor))};
  int *readers = count_readers(graph);
  FOR_EACH (node, graph->nodes)
    if (readers[node->id]) {
      call.values[node->id] = compute(&call, node);
      release_operands(&call, node, readers);
    }
  FOR_EACH (node, graph->nodes) // last, because a read anywhere in the list sees the value on entry
    if (op_kind(node->op) == KIND_EFFECT) {
      take_effect(&call, node);
      release_operands(&call, node, readers);
    }
  free(readers);
  free(call.values);
}

Reference *reference_create(const Program *program, int64_t seed) {
  Arena *arena = arena_create();
  Reference *reference = NEW(arena, Reference);
  *reference = (Reference){arena, NEW_ARRAY(arena, Scalar *, program->variables.count)};
  FOR_EACH (variable, program->variables)
    reference->variables[variable->index] = NEW_ARRAY(arena, Scalar, element_count(&variable->shape));
  reference_variable(reference, program->seed)->integer = seed;
  reference_call(reference, program->initializer, with_rows(0), (Scalar *[]){NULL}); // it has no arguments
  return reference;
}

void reference_destroy(Reference *reference) { arena_destroy(reference->arena); }

Scalar *reference_variable(Reference *reference, const Variable *variable) {
  return reference->variables[variable->index];
}

void reference_call(Reference *reference, const Graph *function, Sizes sizes, Scalar *const *arguments) {
  interpret(function, sizes, arguments, reference->variables, 0);
}
