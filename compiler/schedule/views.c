#include "schedule/views.h"

#include "graph/views.h"
#include "schedule/kernel.h"

#include <assert.h>

// Adds the index into the view's dimension, times `scale`, to the index into the operand's.
static void add_index(const Access *view, int view_dim, Access *operand, int operand_dim, int64_t scale) {
  operand->start[operand_dim] += view->start[view_dim] * scale;
  for (int axis = 0; axis < MAX_AXES; axis++)
    if (view->dim[axis] == view_dim) {
      operand->dim[axis] = (int8_t)operand_dim;
      operand->step[axis] = view->step[axis] * scale;
    }
}

static Access still_at_same_step(const Access *view) {
  Access access = still_access();
  access.loop = view->loop;
  access.counter = view->counter;
  return access;
}

static Access follow_arrange(const Node *node, const Access *view) {
  Access operand = still_at_same_step(view);
  for (int d = 0; d < node->shape.rank; d++)
    if (node->as.source_dim[d] != NONE)
      add_index(view, d, &operand, node->as.source_dim[d], 1);
  return operand;
}

// The index into a whole run goes to the operand's last dimension in it, and runs on into those collapsed outside.
static Access follow_reshape(const Node *node, const Access *view) {
  Access operand = still_at_same_step(view);
  Regrouping runs;
  find_reshape_runs(node, &runs);
  assert(node->as.keeps_gaps || regroup(&node->operands[0]->shape, &node->shape, &(Regrouping){0}));
  for (int run = 0; run < runs.count; run++) {
    int last = last_bit(runs.from[run]);
    operand.collapsed |= runs.from[run] & ~bit(last);
    int64_t scale = 1;
    for (int d = node->shape.rank - 1; d >= 0; d--)
      if (has_bit(runs.to[run], d)) {
        add_index(view, d, &operand, last, scale);
        scale *= node->shape.dims[d].size;
      }
  }
  return operand;
}

Node *follow_views(Node *node, Access *access) {
  for (; op_kind(node->op) == KIND_VIEW; node = node->operands[0]) {
    if (node->op == OP_SLICE)
      access->start[node->as.slice.dim] += node->as.slice.start;
    else
      *access = node->op == OP_ARRANGE ? follow_arrange(node, access) : follow_reshape(node, access);
  }
  return node;
}

void follow_element(Access *access, const Node *loop, Buffer *counter) {
  for (int axis = 0; axis < MAX_AXES; axis++)
    if (access->dim[axis] != NONE)
      access->dim[axis]++;
  for (int d = MAX_RANK - 1; d > 0; d--)
    access->start[d] = access->start[d - 1];
  access->start[0] = 0;
  access->collapsed <<= 1;
  access->dim[STEP_AXIS] = (int8_t)(loop->as.loop.count.size > 1 ? 0 : NONE);
  access->step[STEP_AXIS] = 1;
  access->loop = loop;
  access->counter = counter;
}
