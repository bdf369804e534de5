#include "transform/cse.h"

#include <string.h>

enum { HEADER_WORDS = 2, DIM_WORDS = 2 };

// Layers that are alike make the same small tables, so those are known by their contents. Others, by their address.
enum { MAX_COMPARED_BYTES = 4096 };
_Static_assert(sizeof(Attributes) <= MAX_COMPARED_BYTES, "a key has room for either");

static int64_t count_compared_bytes(const Node *node) {
  int64_t bytes = node->op == OP_TABLE ? element_count(&node->shape) * type_bytes(node->type) : 0;
  return bytes <= MAX_COMPARED_BYTES ? bytes : 0;
}

static void reserve_key(NodeTable *table, const Node *node) {
  int words =
      HEADER_WORDS + DIM_WORDS * node->shape.rank + node->operand_count + MAX_COMPARED_BYTES / (int)sizeof(uint64_t);
  if (words > table->key_capacity) {
    table->key_capacity = 2 * words;
    table->key = NEW_ARRAY(table->arena, uint64_t, table->key_capacity);
  }
}

// Returns the key's length in words. The rank and the operand count say where the attributes start, so different nodes
// have different keys. Most attributes end in many zeros, which are left out, as the map keeps a copy of each key.
static int write_key(uint64_t *key, const Node *node) {
  int length = 0;
  key[length++] = (uint64_t)node->op << 32 | node->type;
  key[length++] = (uint64_t)node->shape.rank << 32 | (uint32_t)node->operand_count;
  for (int d = 0; d < node->shape.rank; d++) {
    key[length++] = (uint64_t)node->shape.dims[d].size;
    key[length++] = (uintptr_t)node->shape.dims[d].formula;
  }
  for (int i = 0; i < node->operand_count; i++)
    key[length++] = (uint64_t)node->operands[i]->id;
  int64_t compared = count_compared_bytes(node), bytes = compared ? compared : (int64_t)sizeof(node->as);
  int kept = (int)divide_up(bytes, sizeof(uint64_t));
  key[length + kept - 1] = 0;
  memcpy(key + length, compared ? node->as.table : &node->as, (size_t)bytes);
  while (kept > 0 && key[length + kept - 1] == 0)
    kept--;
  return length + kept;
}

Node *find_or_add_node(NodeTable *table, Node *node) {
  reserve_key(table, node);
  size_t bytes = (size_t)write_key(table->key, node) * sizeof(uint64_t);
  int number = map_number(table->arena, &table->numbers, table->key, bytes);
  if (number == table->nodes.count)
    PUSH(table->arena, table->nodes, node);
  return table->nodes.items[number];
}
