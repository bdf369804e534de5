#include "dsl/training/row_blocks.h"

#include "dsl/compose.h"

#include <string.h>

typedef struct {
  int64_t before, per_row; // the elements of the dimensions before it, and its largest size for one row
} BatchDim;

static BatchDim batch_dim_of(const Node *x) {
  BatchDim dim = {.before = 1};
  for (int d = 0; d < x->shape.rank && !dim.per_row; d++) {
    dim.per_row = follows_rows(x->shape.dims[d]) ? x->shape.dims[d].size / current_graph()->max_rows : 0;
    dim.before *= dim.per_row ? 1 : x->shape.dims[d].size;
  }
  return dim;
}

static Cuts or_one_block(Arena *arena, const Node *x, Cuts cuts) {
  if (cuts.count == 0)
    PUSH(arena, cuts, batch_dim_of(x).per_row);
  return cuts;
}

void join_blocks(Arena *arena, Cuts *joined, const Node *piece, Cuts cuts) {
  int64_t start = joined->count ? joined->items[joined->count - 1] : 0;
  cuts = or_one_block(arena, piece, cuts);
  FOR_EACH (cut, cuts)
    PUSH(arena, *joined, start + cut);
}

// The value of an offset for so many rows, or NaN if it depends on anything else.
static double offset_at(Node *x, double rows, int depth) {
  x = before_views(x);
  if (x->op == OP_ROWS || x->op == OP_CONSTANT)
    return x->op == OP_ROWS ? rows : (double)x->as.constant.integer;
  if (x->op == OP_SIZE)
    return (double)x->as.size.size;
  if (depth == 0 || (x->op != OP_ADD && x->op != OP_MUL))
    return NAN;
  double a = offset_at(x->operands[0], rows, depth - 1), b = offset_at(x->operands[1], rows, depth - 1);
  return x->op == OP_ADD ? a + b : a * b;
}

// The k of an index that is position + k * rows, or NaN.
static double start_of(Node *index) {
  enum { DEPTH = 6 };
  index = before_views(index);
  Node *position = index->op == OP_ADD ? before_views(index->operands[0]) : index;
  if (position->op != OP_POSITION || !has_rows(&position->shape))
    return NAN;
  if (position == index)
    return 0;
  return offset_at(index->operands[1], 0, DEPTH) == 0 ? offset_at(index->operands[1], 1, DEPTH) : NAN;
}

bool takes_blocks(Arena *arena, const Node *gather, Cuts table, Cuts *taken) {
  int dim = picked_dim(gather);
  if (!follows_rows(gather->operands[0]->shape.dims[dim]))
    return false;
  double start = start_of(gather->operands[1]), end = start + (double)batch_dim_of(gather).per_row;
  bool starts_at_cut = start == 0, ends_at_cut = false;
  table = or_one_block(arena, gather->operands[0], table);
  FOR_EACH (cut, table) {
    starts_at_cut |= (double)cut == start;
    ends_at_cut |= (double)cut == end;
    if ((double)cut > start && (double)cut <= end)
      PUSH(arena, *taken, cut - (int64_t)start);
  }
  if (taken->count == 1)
    *taken = (Cuts){0};
  return starts_at_cut && ends_at_cut;
}

// A reshape may move the blocks to a dimension of their own, where they need no cuts.
bool inherit_blocks(Arena *arena, const Node *x, Cuts *own, const Node *operand, Cuts cuts) {
  BatchDim from = batch_dim_of(operand), to = batch_dim_of(x);
  if (cuts.count == 0 || from.per_row == 0 || (x->op == OP_RESHAPE && from.before != to.before))
    return true;
  Cuts scaled = {0};
  FOR_EACH (cut, cuts) {
    if (cut * to.per_row % from.per_row != 0)
      return false;
    PUSH(arena, scaled, cut * to.per_row / from.per_row);
  }
  if (own->count == 0)
    *own = scaled;
  return own->count == scaled.count && scaled.items &&
         memcmp(own->items, scaled.items, (size_t)scaled.count * sizeof(int64_t)) == 0;
}
