// A signature is the bytes of whole structs, less the fields that are known not to matter, and with known pointers
// followed. So a field that is added later is part of it: at worst, equal kernels get different signatures.
#include "target/cpu/signature.h"

#include "schedule/rebinding.h"
#include "target/cpu/config.h"

#include <string.h>

typedef struct {
  const Emitter *e;
  LIST(uint64_t) words;
  LIST(const void *) seen;
} Signature;

static void add_bytes(Signature *s, const void *data, size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, (const char *)data + at, bytes - at < sizeof(word) ? bytes - at : sizeof(word));
    PUSH(s->e->arena, s->words, word);
  }
}

#define ADD(s, value) add_bytes(s, &(value), sizeof(value))
#define ERASE(field) memset((void *)&(field), 0, sizeof(field))

static void add_number(Signature *s, int64_t number) { ADD(s, number); }

// A pointer counts by the place of its first mention. True at that one, where what it points to must follow.
static bool add_mention(Signature *s, const void *pointer) {
  int place = 0, count = s->seen.count;
  while (place < count && s->seen.items[place] != pointer)
    place++;
  add_number(s, pointer ? place : NONE);
  if (pointer && place == count)
    PUSH(s->e->arena, s->seen, pointer);
  return s->seen.count > count;
}

static void add_buffer_layout(Signature *s, const Buffer *original) {
  if (!add_mention(s, original))
    return;
  Buffer buffer = *original;
  ERASE(buffer.id), ERASE(buffer.name), ERASE(buffer.argument), ERASE(buffer.variable), ERASE(buffer.table);
  ERASE(buffer.reason), ERASE(buffer.first_step), ERASE(buffer.last_step), ERASE(buffer.offset);
  ERASE(buffer.written_in_parts);
  ADD(s, buffer);
  int slot = s->e->buffers.count - 1;
  while (slot >= 0 && s->e->buffers.items[slot] != actual_buffer(s->e->kernel, original))
    slot--;
  add_number(s, slot);
  add_number(s, slot < 0 ? 0 : s->e->origins[slot]);
}

static void add_access(Signature *s, const Access *original) {
  if (!add_mention(s, original))
    return;
  Access access = *original;
  access.buffer = NULL;
  ADD(s, access);
  add_buffer_layout(s, original->buffer);
}

// Of what a node is computed from, code depends on the types, and on whether a mask is a constant.
static void add_node(Signature *s, const Node *node) {
  add_number(s, node->op);
  add_number(s, node->type);
  if (!is_random(node->op)) // its stream is a parameter of the code
    ADD(s, node->as);
  add_number(s, node->operand_count);
  for (int i = 0; i < node->operand_count; i++) {
    const Node *operand = node->operands[i];
    add_number(s, operand->type);
    add_number(s, operand->op == OP_CONSTANT);
    if (operand->op == OP_CONSTANT)
      ADD(s, operand->as.constant);
  }
}

static void add_value_id(Signature *s, const Value *value) { add_number(s, value ? value->id : NONE); }

static void add_kernel_value(Signature *s, const Value *original) {
  Value value = *original;
  value.node = NULL;
  value.access = NULL;
  ERASE(value.operands);
  ADD(s, value);
  for (int i = 0; i < value.operand_count; i++)
    add_value_id(s, original->operands[i]);
  add_access(s, original->access);
  add_number(s, original->node->type);
  if (value.kind != VALUE_LOAD)
    add_node(s, original->node);
}

static void add_config(Signature *s, const KernelConfig *original) {
  KernelConfig config = *original;
  config.attention = NULL;
  config.partial = NULL;
  ERASE(config.product), ERASE(config.panels);
  config.stream.weight = NULL;
  config.one_row = NULL;
  ADD(s, config);
  add_access(s, original->stream.weight);
  add_access(s, original->partial);
  if (add_mention(s, original->attention))
    ADD(s, *original->attention);
  for (int side = LEFT; side <= RIGHT; side++)
    if (add_mention(s, original->panels[side])) {
      Panel panel = *original->panels[side];
      ERASE(panel.access);
      ADD(s, panel);
      add_access(s, &original->panels[side]->access);
    }
}

static void add_kernel(Signature *s, const Kernel *original) {
  Kernel kernel = *original;
  ERASE(kernel.values), ERASE(kernel.stores), ERASE(kernel.reads), ERASE(kernel.writes), ERASE(kernel.plan.cost);
  kernel.anchor = NULL;
  kernel.condition = NULL;
  kernel.decisions = NULL;
  kernel.rebinding = NULL;
  ADD(s, kernel);
  add_value_id(s, original->anchor);
  add_value_id(s, original->condition);
  const int counts[] = {original->values.count, original->stores.count, original->reads.count, original->writes.count};
  ADD(s, counts);
  FOR_EACH (value, original->values)
    add_kernel_value(s, value);
  FOR_EACH (store, original->stores) {
    add_value_id(s, store.value);
    add_value_id(s, store.index);
    add_access(s, store.access);
    store.value = store.index = NULL;
    store.access = NULL;
    ADD(s, store);
  }
  FOR_EACH (access, original->reads)
    add_access(s, access);
  FOR_EACH (access, original->writes)
    add_access(s, access);
}

int number_signature(Map *signatures, const Emitter *e, Step step) {
  Signature s = {.e = e};
  add_number(&s, (intptr_t)step.library);
  add_kernel(&s, step.kernel);
  add_config(&s, config_of(step.kernel));
  const Kernel *one_row = config_of(step.kernel)->one_row;
  if (one_row) {
    add_kernel(&s, one_row);
    add_config(&s, config_of(one_row));
  }
  return map_number(e->ir->arena, signatures, s.words.items, (size_t)s.words.count * sizeof(uint64_t));
}
