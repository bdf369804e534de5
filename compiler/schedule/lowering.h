// What the parts of lowering share. lower.c has the example.
#ifndef NNCC_SCHEDULE_LOWERING_H
#define NNCC_SCHEDULE_LOWERING_H

#include "schedule/groups.h"
#include "schedule/kernel.h"

typedef struct {
  Schedule *schedule;
  const Grouping *grouping;
  Routine *routine;
  Buffer **buffers;      // by the node's id
  Value **values;        // by the node's id, for members of the current group
  int64_t *piece_starts; // by the node's id: where it goes in its concatenation
  const bool *is_needed; // by the node's id: whether its own kernel has a use for it
  const Node **stacks;   // by the node's id: the stack that it is stored in
  const Group *group;
  Kernel *kernel;
} Lowering;

// lower_buffers.c

// These give Lowering's arrays.
int64_t *find_piece_starts(const Graph *graph);
const Node **find_stacks(const Graph *graph);

Buffer *buffer_of(Lowering *l, const Node *node);

// Points an access to the node's elements at the memory that holds them, and returns that.
Buffer *locate(Lowering *l, const Node *node, Access *access);

// Where the member's value goes, with the offset of a piece added to `access`; or NULL if it stays in registers.
Buffer *destination(Lowering *l, const Node *node, Access *access);

// lower.c

void begin_kernel(Lowering *l, Form form);
int add_axis(Kernel *kernel, Dim size);
Access access_along(const int8_t axis[MAX_RANK]);
Value *read_operand(Lowering *l, Node *operand, Access access);

// lower_attention.c

void lower_attention(Lowering *l, const Node *first);

#endif
