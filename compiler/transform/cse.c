#include "transform/cse.h"

#include <string.h>

enum { ATTRIBUTE_WORDS = sizeof(Attributes) / sizeof(uint64_t) };
_Static_assert(sizeof(Attributes) % sizeof(uint64_t) == 0, "a key is a list of words");

static void add_word(NodeTable *table, uint64_t word) { PUSH(table->arena, table->key, word); }

// Most attributes are short, and the rest of their union is zero. Those zeros are left out, as the map copies each key.
static void add_attributes(NodeTable *table, const Attributes *attributes) {
  uint64_t words[ATTRIBUTE_WORDS];
  memcpy(words, attributes, sizeof(words));
  int count = ATTRIBUTE_WORDS;
  while (count > 0 && words[count - 1] == 0)
    count--;
  for (int i = 0; i < count; i++)
    add_word(table, words[i]);
}

// The rank and the operand count say where the attributes start, so different nodes have different keys.
static void write_key(NodeTable *table, const Node *node) {
  table->key.count = 0;
  add_word(table, (uint64_t)node->op << 32 | node->type);
  add_word(table, (uint64_t)node->shape.rank << 32 | (uint32_t)node->operand_count);
  for (int d = 0; d < node->shape.rank; d++) {
    add_word(table, (uint64_t)node->shape.dims[d].size);
    add_word(table, (uint64_t)node->shape.dims[d].per_row);
  }
  for (int i = 0; i < node->operand_count; i++)
    add_word(table, (uint64_t)node->operands[i]->id);
  add_attributes(table, &node->as);
}

Node *find_or_add_node(NodeTable *table, Node *node) {
  write_key(table, node);
  int number = map_number(table->arena, &table->numbers, table->key.items, (size_t)table->key.count * sizeof(uint64_t));
  if (number == table->nodes.count)
    PUSH(table->arena, table->nodes, node);
  return table->nodes.items[number];
}
