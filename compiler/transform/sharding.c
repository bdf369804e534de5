// Finds where the rows lie in each value, and whether any operation needs the rows of another rank.
//
//   x[rows, 4] reshaped to [rows*4]    has 1 block and an inner size of 4
//   cat(a[rows], b[rows])              has 2 blocks and an inner size of 1
//   the sum of those two               would add one rank's row to another's
#include "transform/data_parallel.h"

#include "graph/attention.h"
#include "graph/loops.h"
#include "graph/scatter.h"

int row_dim_of(const Shape *shape) {
  for (int d = 0; d < shape->rank; d++)
    if (follows_rows(shape->dims[d]))
      return d;
  return NONE;
}

static Dim row_size(const Node *x) { return per_row(x->shape.dims[row_dim_of(&x->shape)]); }
static Dim size_after_rows(const Node *x) {
  return count_in_dims(&x->shape, bits_below(x->shape.rank) & ~bits_below(row_dim_of(&x->shape) + 1));
}
static const Node *table_of(const Node *node) { return node->op == OP_GATHER ? node->operands[0] : node; }
static bool is_indexed(const Node *node) { return node->op == OP_GATHER || is_scatter(node->op); }

bool picks_rows(const Node *node) {
  return is_indexed(node) && follows_rows(table_of(node)->shape.dims[picked_dim(node)]);
}

// Operations

static bool has_one_row_dim(const Node *x) {
  int dim = row_dim_of(&x->shape);
  return dim == NONE || (row_size(x).size && !follows_rows(size_after_rows(x)));
}

// Each row of the index goes with the same row of the table, or the table has none and the index picks in it.
static bool indexes_own_rows(const Node *node) {
  const Shape *table = &table_of(node)->shape, *index = &node->operands[SCATTER_INDEX]->shape;
  for (int d = 0; d < table->rank; d++) {
    int along = node->as.index_dim[d];
    if (along != NONE && (follows_rows(table->dims[d]) || follows_rows(index->dims[along])) &&
        !same_dim(table->dims[d], index->dims[along]))
      return false;
  }
  return node->op != OP_SCATTER_COPY || (has_rows(table) == has_rows(index) && !picks_rows(node));
}

static bool keeps_rows_apart(const Node *node) {
  if (!has_one_row_dim(node))
    return false;
  if (is_indexed(node))
    return indexes_own_rows(node);
  if (is_attention(node->op))
    return !follows_rows(length_of(node->operands[QUERY])) && !follows_rows(length_of(node->operands[KEY]));
  switch (node->op) {
  case OP_SLICE:
    return !follows_rows(node->shape.dims[node->as.slice.dim]) &&
           !follows_rows(node->operands[0]->shape.dims[node->as.slice.dim]);
  case OP_SORT: return !follows_rows(node->operands[0]->shape.dims[node->as.sort.dim]);
  case OP_SCAN: return !follows_rows(node->shape.dims[0]);
  case OP_LOOP: return !follows_rows(node->as.loop.count);
  default: return true;
  }
}

// Whole blocks

static const Node *before_arranging(const Node *x) {
  while (x->op == OP_ARRANGE)
    x = x->operands[0];
  return x;
}

// What build_size made it from, or size 0.
static Dim size_behind(const Graph *graph, const Node *x) {
  x = before_arranging(x);
  if (x->op == OP_ROWS || x->op == OP_SIZE)
    return x->op == OP_ROWS ? rows_dim(graph) : x->as.size;
  if (x->op == OP_CONSTANT)
    return fixed_dim(max_of(x->as.constant.integer, 0));
  if (x->op != OP_ADD && x->op != OP_MUL)
    return fixed_dim(0);
  Dim a = size_behind(graph, x->operands[0]), b = size_behind(graph, x->operands[1]);
  return a.size && b.size ? (x->op == OP_ADD ? add_dims : multiply_dims)(a, b) : fixed_dim(0);
}

// Whether the index is each place along the rows, moved on or back by whole blocks.
static bool moves_blocks(const Graph *graph, const Node *index, Dim inner) {
  index = before_arranging(index);
  if (index->op != OP_ADD && index->op != OP_SUB)
    return index->op == OP_POSITION && index->shape.rank == 1 && has_rows(&index->shape);
  const Node *offset = before_arranging(index->operands[1]);
  Dim in_a_row = per_row(size_behind(graph, offset));
  bool is_whole = offset->op == OP_CONSTANT ? offset->as.constant.integer == 0
                                            : in_a_row.size && missing_factor(in_a_row, inner).size;
  return is_whole && moves_blocks(graph, index->operands[0], inner);
}

// Inner sizes

typedef struct {
  Sharding *sharding;
  bool has_changed;
} Inference;

static void note_mixer(Sharding *sharding, const Node *node) {
  if (!sharding->mixer || node->id < sharding->mixer->id)
    sharding->mixer = node;
}

// A constant is the same in any order.
static bool is_ordered(const Node *x) { return has_rows(&x->shape) && x->op != OP_CONSTANT; }

static void require_inner(Inference *in, const Node *user, const Node *x, Dim inner) {
  Dim *known = &in->sharding->inner[x->id];
  if (!inner.size || !missing_factor(row_size(x), inner).size || (known->size && !same_dim(*known, inner))) {
    note_mixer(in->sharding, user);
  } else if (!known->size) {
    *known = inner;
    in->has_changed = true;
  }
}

// A reshape keeps the count of elements that follow the rows.
static void pass_on(Inference *in, const Node *node, const Node *from, const Node *to) {
  Dim inner = in->sharding->inner[from->id];
  if (node->op == OP_RESHAPE)
    inner = missing_factor(multiply_dims(inner, size_after_rows(from)), size_after_rows(to));
  require_inner(in, node, to, inner);
}

static void relate(Inference *in, const Node *node) {
  int operands = node->op == OP_END_LOOP ? 0 : node->operand_count;
  const Node *known = NULL;
  for (int i = NONE; i < operands && !known; i++) {
    const Node *x = i == NONE ? node : node->operands[i];
    known = is_ordered(x) && in->sharding->inner[x->id].size ? x : NULL;
  }
  for (int i = NONE; known && i < operands; i++) {
    const Node *x = i == NONE ? node : node->operands[i];
    if (x != known && is_ordered(x))
      pass_on(in, node, known, x);
  }
}

static void propagate(Inference *in, const NodeList *nodes) {
  do {
    in->has_changed = false;
    FOR_EACH (node, *nodes)
      relate(in, node);
    for (int id = nodes->count - 1; id >= 0; id--)
      relate(in, nodes->items[id]);
  } while (in->has_changed && !in->sharding->mixer);
}

Sharding find_sharding(const Graph *graph) {
  Sharding sharding = {.inner = NEW_ARRAY(graph->arena, Dim, graph->nodes.count)};
  FOR_EACH (node, graph->nodes) {
    if (!keeps_rows_apart(node))
      return (Sharding){.mixer = node};
    if (is_ordered(node) && (node->op == OP_INPUT || same_dim(row_size(node), fixed_dim(1))))
      sharding.inner[node->id] = row_size(node);
  }
  Inference in = {.sharding = &sharding};
  propagate(&in, &graph->nodes);
  FOR_EACH (node, graph->nodes) // nothing decides these, as for noise that is only summed
    if (is_ordered(node) && !sharding.inner[node->id].size && !sharding.mixer) {
      sharding.inner[node->id] = row_size(node);
      propagate(&in, &graph->nodes);
    }
  FOR_EACH (node, graph->nodes) {
    const Node *index = picks_rows(node) ? node->operands[SCATTER_INDEX] : NULL;
    if (index && (sharding.mixer || !is_ordered(index) || !moves_blocks(graph, index, sharding.inner[index->id])))
      note_mixer(&sharding, node);
  }
  return sharding;
}
