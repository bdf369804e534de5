// Unmerging dimensions. Memory is laid out for the largest call, so a reshape that merges a dynamic dimension into the
// one before it has to move elements. To avoid that, whatever runs along the merged dimension runs along its factors.
//
//   before:  m[rows*n, 8] = reshape(x[rows, n, 8]);   y[rows*n, 4] = m @ w;   z = sum(y)
//   after:   y[rows, n, 4] = x @ w;   z = sum(y)
//
// Dimensions that share a loop form a class, by union-find, and a reshape gives its class the factors. Each node is
// restated between two reshapes, which simplification cancels. Those that remain go to move_reshapes.c.
#include "transform/transform.h"

#include "graph/attention.h"
#include "graph/build.h"
#include "graph/scatter.h"

#include <string.h>

enum { OWN = -1 }; // the node's result, where the number of an operand is expected

static const Shape *shape_in(const Node *node, int tensor) {
  return tensor == OWN ? &node->shape : &node->operands[tensor]->shape;
}

static int arrange_label(const Node *node, int source) {
  for (int d = 0; d < node->shape.rank; d++)
    if (node->as.source_dim[d] == source)
      return d;
  return NONE;
}

static int product_label(const Product *product, int tensor, int d) {
  int label = product->labels[tensor == OWN ? RESULT : tensor][d];
  for (const Window *window = product->windows; window < product->windows + product->window_count; window++)
    if (label == window->input || label == window->output)
      return NONE;
  return label;
}

static int kept_dim(Bits reduced, int number) {
  Bits kept = ~reduced;
  for (; number > 0; number--)
    kept &= kept - 1;
  return __builtin_ctz(kept);
}

static int table_of(const Node *node) { return node->op == OP_GATHER ? 0 : OWN; }

// The index may run along only the start of the table. A copy's last value wins only along a single dimension.
static int indexed_label(const Node *node, int tensor, int d) {
  const Shape *table = shape_in(node, table_of(node)), *index = shape_in(node, SCATTER_INDEX);
  int along = tensor == table_of(node) || tensor == SCATTER_TABLE ? node->as.index_dim[d] : d;
  for (int own = 0; along != NONE && own < table->rank; own++)
    if (node->as.index_dim[own] == along)
      return same_dim(table->dims[own], index->dims[along]) ? along : NONE;
  return node->op == OP_SCATTER_COPY ? NONE : along;
}

// Dimensions of a node's tensors with one label share a loop. NONE is for a dimension that the node needs whole.
static int label_of(const Node *node, int tensor, int d) {
  switch (node->op) {
  case OP_POSITION:
  case OP_ALL_REDUCE: return d;
  case OP_ARRANGE: return tensor == OWN ? d : arrange_label(node, d);
  case OP_SLICE: return d == node->as.slice.dim ? NONE : d;
  case OP_CONCAT: return d == node->as.concat_dim ? NONE : d;
  case OP_SCAN: return d == 0 ? NONE : d;
  case OP_PRODUCT: return product_label(&node->as.product, tensor, d);
  case OP_GATHER:
  case OP_SCATTER_ADD:
  case OP_SCATTER_COPY: return indexed_label(node, tensor, d);
  case OP_SORT: return d == node->as.sort.dim ? NONE : d;
  case OP_ATTENTION:
  case OP_ATTENTION_GRADIENT: return d < node->operands[QUERY]->shape.rank - 2 ? d : NONE;
  default: break;
  }
  if (op_kind(node->op) == KIND_REDUCTION)
    return tensor == OWN ? kept_dim(node->as.reduced, d) : d;
  return op_kind(node->op) == KIND_ELEMENTWISE ? d : NONE;
}

// Classes

typedef struct Class Class;
struct Class {
  Class *merged_into;
  const Shape *factors; // or NULL
};

static Class *class_of(Class *classes, const Node *node, int d) {
  Class *class = &classes[node->id * MAX_RANK + d];
  while (class->merged_into) {
    if (class->merged_into->merged_into)
      class->merged_into = class->merged_into->merged_into;
    class = class->merged_into;
  }
  return class;
}

static void unite(Class *a, Class *b) {
  while (b->merged_into) // another label may have merged it since it was found
    b = b->merged_into;
  if (a == b)
    return;
  a->merged_into = b;
  b->factors = b->factors ? b->factors : a->factors;
}

// A constant has any shape for free, so it must not tie its users together.
static void unite_labels(Class *classes, const Node *node) {
  Class *by_label[MAX_LABELS] = {0};
  for (int tensor = OWN; tensor < node->operand_count; tensor++) {
    const Node *x = tensor == OWN ? node : node->operands[tensor];
    FOR_EACH_BIT (d, x->op == OP_CONSTANT ? 0 : wide_dims(&x->shape)) {
      int label = label_of(node, tensor, d);
      if (label == NONE || !is_dynamic(x->shape.dims[d]))
        continue;
      if (by_label[label])
        unite(class_of(classes, x, d), by_label[label]);
      else
        by_label[label] = class_of(classes, x, d);
    }
  }
}

static void offer_factors(Arena *arena, Class *class, const Shape *shape, Bits run) {
  Shape factors = shape_without(shape, ~run);
  class->factors = class->factors ? class->factors : arena_copy(arena, &factors, sizeof factors);
}

// With a batch of one, rows*n has the one factor n.
static bool is_merged(const Shape *shape, Bits run, const Shape *other, Bits other_run) {
  Dim dim = shape->dims[__builtin_ctz(run)];
  if (run != bit(last_bit(run)) || !is_dynamic(dim))
    return false;
  return !stays_in_place(shape, run, other, other_run) ||
         (dim.formula->op == SIZE_PRODUCT && same_dim(without_unit_factors(dim), other->dims[last_bit(other_run)]));
}

// Gives whether the reshape has a merged dimension.
static bool note_reshape(Arena *arena, Class *classes, const Node *node) {
  const Node *x = node->operands[0];
  Regrouping runs;
  find_runs(&x->shape, &node->shape, &runs);
  bool has_merged = false;
  for (int run = 0; run < runs.count; run++) {
    Bits from = runs.from[run], to = runs.to[run];
    Class *before = class_of(classes, x, last_bit(from)), *after = class_of(classes, node, last_bit(to));
    bool merges = is_merged(&node->shape, to, &x->shape, from), splits = is_merged(&x->shape, from, &node->shape, to);
    if (from == bit(last_bit(from)) && same_dim(x->shape.dims[last_bit(from)], node->shape.dims[last_bit(to)]))
      unite(before, after);
    else if (merges || splits)
      offer_factors(arena, merges ? after : before, merges ? &x->shape : &node->shape, merges ? from : to);
    has_merged |= !stays_in_place(&x->shape, from, &node->shape, to) || merges != splits;
  }
  return has_merged;
}

// Restating one node

typedef struct {
  const Node *node;
  const Shape *factors[MAX_LABELS]; // NULL for a label that stays as it is
} Splitting;

static const Shape *factors_at(const Splitting *s, int tensor, int d) {
  int label = label_of(s->node, tensor, d);
  return label == NONE ? NULL : s->factors[label];
}

static int count_at(const Splitting *s, int tensor, int d) {
  return factors_at(s, tensor, d) ? factors_at(s, tensor, d)->rank : 1;
}

// Where the first factor of a dimension goes.
static int place_of(const Splitting *s, int tensor, int dim) {
  int place = 0;
  for (int d = 0; d < dim; d++)
    place += count_at(s, tensor, d);
  return place;
}

// A mask of attention may have 1 for a merged dimension, and then has that for each factor.
static Shape fine_shape(const Splitting *s, int tensor) {
  const Shape *coarse = shape_in(s->node, tensor);
  Shape fine = {0};
  for (int d = 0; d < coarse->rank; d++)
    for (int k = 0; k < count_at(s, tensor, d); k++)
      fine.dims[fine.rank++] =
          factors_at(s, tensor, d) && coarse->dims[d].size > 1 ? factors_at(s, tensor, d)->dims[k] : coarse->dims[d];
  return fine;
}

static Bits labels_of_product(const Node *node) {
  Bits labels = 0;
  for (int tensor = LEFT; tensor <= RESULT; tensor++)
    for (int d = 0; d < product_shape(node, tensor)->rank; d++)
      labels |= bit(node->as.product.labels[tensor][d]);
  return labels;
}

// False if nothing is split, or if there is no room for the factors.
static bool plan_splitting(Splitting *s, Class *classes) {
  const Node *node = s->node;
  bool splits = false;
  for (int tensor = OWN; tensor < node->operand_count; tensor++) {
    const Node *x = tensor == OWN ? node : node->operands[tensor];
    FOR_EACH_BIT (d, x->op == OP_CONSTANT ? 0 : wide_dims(&x->shape))
      if (label_of(node, tensor, d) != NONE && class_of(classes, x, d)->factors) {
        s->factors[label_of(node, tensor, d)] = class_of(classes, x, d)->factors;
        splits = true;
      }
  }
  int labels = node->op == OP_PRODUCT ? __builtin_popcount(labels_of_product(node)) : 0;
  for (int label = 0; labels && label < MAX_LABELS; label++)
    labels += s->factors[label] ? s->factors[label]->rank - 1 : 0;
  for (int tensor = OWN; splits && tensor < node->operand_count; tensor++)
    splits = place_of(s, tensor, shape_in(node, tensor)->rank) <= MAX_RANK;
  return splits && labels <= MAX_LABELS;
}

// For a map from the dimensions of one tensor to those of another.
static void split_dim_map(const Splitting *s, int from, int to, const int8_t *coarse, int8_t *fine) {
  for (int d = 0; d < shape_in(s->node, from)->rank; d++)
    for (int k = 0; k < count_at(s, from, d); k++)
      *fine++ = (int8_t)(coarse[d] == NONE ? NONE : place_of(s, to, coarse[d]) + k);
}

static void split_labels(const Splitting *s, Product *fine) {
  Bits used = labels_of_product(s->node);
  int8_t labels[MAX_LABELS][MAX_RANK] = {0};
  for (int label = 0; label < MAX_LABELS; label++) {
    labels[label][0] = (int8_t)label;
    for (int k = 1; s->factors[label] && k < s->factors[label]->rank; k++) {
      labels[label][k] = (int8_t)__builtin_ctz(~used);
      used |= bit(labels[label][k]);
    }
  }
  for (int side = LEFT; side <= RESULT; side++)
    for (int d = 0, tensor = side == RESULT ? OWN : side; d < product_shape(s->node, side)->rank; d++)
      memcpy(&fine->labels[side][place_of(s, tensor, d)], labels[s->node->as.product.labels[side][d]],
             (size_t)count_at(s, tensor, d));
}

static void split_attributes(const Splitting *s, Attributes *fine) {
  const Node *node = s->node;
  if (node->op == OP_ARRANGE) {
    split_dim_map(s, OWN, 0, node->as.source_dim, fine->source_dim);
  } else if (node->op == OP_GATHER || is_scatter(node->op)) {
    split_dim_map(s, table_of(node), SCATTER_INDEX, node->as.index_dim, fine->index_dim);
  } else if (node->op == OP_SLICE) {
    fine->slice.dim = place_of(s, OWN, node->as.slice.dim);
  } else if (node->op == OP_SORT) {
    fine->sort.dim = place_of(s, OWN, node->as.sort.dim);
  } else if (node->op == OP_CONCAT) {
    fine->concat_dim = place_of(s, OWN, node->as.concat_dim);
  } else if (node->op == OP_PRODUCT) {
    split_labels(s, &fine->product);
  } else if (op_kind(node->op) == KIND_REDUCTION) {
    fine->reduced = 0;
    FOR_EACH_BIT (d, node->as.reduced)
      fine->reduced |= bits_below(count_at(s, 0, d)) << place_of(s, 0, d);
  }
}

// The same numbers as in the coarse shape, so that random draws do not change.
static Node *split_position(Graph *graph, const Splitting *s, const Shape *fine) {
  int64_t strides[MAX_RANK];
  row_major_strides(&s->node->shape, strides);
  Node *position = build_number(graph, TYPE_I32, fine, 0);
  for (int d = 0; d < s->node->shape.rank; d++) {
    Node *index = build_index_within(graph, fine, bits_below(count_at(s, OWN, d)) << place_of(s, OWN, d));
    index = build_binary(graph, OP_MUL, index, build_number_like(graph, index, (double)strides[d]));
    position = build_binary(graph, OP_ADD, position, index);
  }
  return position;
}

static Node *restate(Graph *graph, const Splitting *s, Node **operands) {
  const Node *node = s->node;
  for (int i = 0; i < node->operand_count; i++) {
    Shape fine = fine_shape(s, i);
    operands[i] = build_reshape(graph, operands[i], &fine);
  }
  Shape fine = fine_shape(s, OWN);
  Node *restated = node->op == OP_POSITION ? split_position(graph, s, &fine) : graph_add_like(graph, node, operands);
  restated->shape = fine;
  split_attributes(s, &restated->as);
  return build_reshape(graph, restated, &node->shape);
}

Graph *unmerge_dims(Graph *graph) {
  if (!graph->sizes->formulas.count)
    return graph;
  Arena *arena = arena_create();
  Class *classes = NEW_ARRAY(arena, Class, (int64_t)graph->nodes.count * MAX_RANK);
  bool has_merged = false;
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_RESHAPE && !node->as.keeps_gaps)
      has_merged |= note_reshape(arena, classes, node);
  Graph *result = has_merged ? empty_graph_like(graph) : graph;
  if (has_merged) {
    FOR_EACH (node, graph->nodes)
      unite_labels(classes, node);
    Node **rebuilt = NEW_ARRAY(arena, Node *, graph->nodes.count);
    FOR_EACH (node, graph->nodes) {
      result->source = node->source;
      Node **operands = rebuilt_operands(node, rebuilt, arena);
      Splitting s = {.node = node};
      rebuilt[node->id] =
          plan_splitting(&s, classes) ? restate(result, &s, operands) : graph_add_like(result, node, operands);
    }
  }
  arena_destroy(arena);
  return result;
}
