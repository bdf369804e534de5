#include "autodiff/slices.h"

#include "graph/build.h"

#include <stdlib.h>

static int64_t end_of(const Node *slice) { return slice->as.slice.start + slice->shape.dims[slice->as.slice.dim].size; }

static int compare_ranges(const Node *a, const Node *b) {
  if (a->as.slice.dim != b->as.slice.dim)
    return a->as.slice.dim - b->as.slice.dim;
  if (a->as.slice.start != b->as.slice.start)
    return a->as.slice.start < b->as.slice.start ? -1 : 1;
  return (end_of(a) > end_of(b)) - (end_of(a) < end_of(b));
}

static int compare_parts(const void *left, const void *right) {
  const Node *a = ((const SliceGradient *)left)->slice, *b = ((const SliceGradient *)right)->slice;
  return compare_ranges(a, b) ? compare_ranges(a, b) : b->id - a->id;
}

static void add_equal_ranges(Graph *graph, SliceGradients *sorted) {
  int kept = 0;
  FOR_EACH (part, *sorted) {
    SliceGradient *last = kept ? &sorted->items[kept - 1] : NULL;
    graph->source = part.slice->source;
    if (last && compare_ranges(last->slice, part.slice) == 0)
      last->gradient = build_binary(graph, OP_ADD, last->gradient, part.gradient);
    else
      sorted->items[kept++] = part;
  }
  sorted->count = kept;
}

// The pieces of a concatenation, and how far they reach.
typedef struct {
  Graph *graph;
  Arena *arena;
  Shape whole;
  int dim;
  NodeList pieces;
  int64_t end;
} Row;

static void append_piece(Row *row, Node *piece) {
  PUSH(row->arena, row->pieces, piece);
  row->end += piece->shape.dims[row->dim].size;
}

static void pad_to(Row *row, int64_t place) {
  Shape gap = row->whole;
  gap.dims[row->dim] = fixed_dim(place - row->end);
  if (place > row->end)
    append_piece(row, build_number(row->graph, TYPE_F32, &gap, 0));
}

// Takes the first of the sorted parts out of the list, with each later one that fits beside those taken.
static Node *join_disjoint(Graph *graph, Arena *arena, SliceGradients *parts) {
  const Node *first = parts->items[0].slice;
  Row row = {.graph = graph, .arena = arena, .whole = first->operands[0]->shape, .dim = first->as.slice.dim};
  graph->source = first->source;
  int left_over = 0;
  FOR_EACH (part, *parts) {
    if (part.slice->as.slice.dim != row.dim || part.slice->as.slice.start < row.end) {
      parts->items[left_over++] = part;
      continue;
    }
    pad_to(&row, part.slice->as.slice.start);
    append_piece(&row, part.gradient);
  }
  parts->count = left_over;
  pad_to(&row, row.whole.dims[row.dim].size);
  return build_concat(graph, row.dim, row.pieces.count, row.pieces.items);
}

static bool is_fixed(const Node *slice) {
  int dim = slice->as.slice.dim;
  return !is_dynamic(slice->shape.dims[dim]) && !is_dynamic(slice->operands[0]->shape.dims[dim]);
}

// Pieces cannot be joined along a dynamic dimension, so each element of the whole looks for its own.
static Node *pad_with_zeros(Graph *graph, SliceGradient part) {
  const Shape *whole = &part.slice->operands[0]->shape;
  int dim = part.slice->as.slice.dim;
  graph->source = part.slice->source;
  Node *place = build_index_along(graph, whole, dim), *zero = build_number_like(graph, place, 0);
  place = build_binary(graph, OP_SUB, place, build_number_like(graph, place, (double)part.slice->as.slice.start));
  Node *size = build_broadcast(graph, build_size(graph, part.slice->shape.dims[dim]), whole);
  Node *has_begun = build_binary(graph, OP_LE, zero, place);
  Node *is_inside = build_binary(graph, OP_MIN, has_begun, build_binary(graph, OP_LT, place, size));
  int8_t index_dim[MAX_RANK] = {0};
  for (int d = 0; d < whole->rank; d++)
    index_dim[d] = (int8_t)(d == dim ? NONE : d);
  Node *own = part.slice->shape.dims[dim].size == 1 ? build_broadcast(graph, part.gradient, whole)
                                                    : build_gather(graph, part.gradient, place, index_dim);
  return build_ternary(graph, OP_SELECT, is_inside, own, build_number_like(graph, own, 0));
}

static Node *add_to(Graph *graph, Node *sum, Node *term) { return sum ? build_binary(graph, OP_ADD, sum, term) : term; }

Node *join_slice_gradients(Graph *graph, Arena *arena, SliceGradients *parts) {
  Node *sum = NULL;
  int fixed = 0;
  FOR_EACH (part, *parts)
    if (is_fixed(part.slice))
      parts->items[fixed++] = part;
    else
      sum = add_to(graph, sum, pad_with_zeros(graph, part));
  parts->count = fixed;
  qsort(parts->items, (size_t)parts->count, sizeof(SliceGradient), compare_parts);
  add_equal_ranges(graph, parts);
  while (parts->count > 0)
    sum = add_to(graph, sum, join_disjoint(graph, arena, parts));
  return sum;
}
