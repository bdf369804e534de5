#include "dsl/ops/indices.h"

#include "dsl/compose.h"
#include "dsl/faults.h"

typedef struct {
  int64_t low, high; // both included
} Range;

enum { PROOF_DEPTH = 12 }; // paths through a graph multiply

static Range range_of_type(Type type) {
  switch (type) {
  case TYPE_BOOL: return (Range){0, 1};
  case TYPE_U8: return (Range){0, UINT8_MAX};
  case TYPE_I32: return (Range){INT32_MIN, INT32_MAX};
  case TYPE_I64:
  case TYPE_F32:
  case TYPE_F16:
  case TYPE_I8:
  case TYPE_BF16: return (Range){INT64_MIN, INT64_MAX};
  }
  __builtin_unreachable();
}

static Range hull(Range a, Range b) { return (Range){min_of(a.low, b.low), max_of(a.high, b.high)}; }
static bool lies_within(Range inner, Range outer) { return inner.low >= outer.low && inner.high <= outer.high; }

static Range range_of_table(const Node *table) {
  Range range = {INT64_MAX, INT64_MIN};
  for (int64_t i = 0; i < element_count(&table->shape); i++) {
    int64_t value = load_scalar(table->type, table->as.table, i).integer;
    range = hull(range, (Range){value, value});
  }
  return range;
}

// Its elements are among those of its first operand.
static bool only_chooses(Op op) {
  return op_kind(op) == KIND_VIEW || op == OP_DETACH || op == OP_GATHER || op == OP_ELEMENT || op == OP_REDUCE_MIN ||
         op == OP_REDUCE_MAX;
}

static Range range_of(const Node *x, int depth) {
  Range any = range_of_type(x->type);
  if (depth == 0 || is_float(x->type))
    return any;
  if (x->op == OP_CONSTANT)
    return (Range){x->as.constant.integer, x->as.constant.integer};
  if (x->op == OP_POSITION)
    return (Range){0, greatest_size(count_in_dims(&x->shape, all_dims(x))) - 1};
  if (x->op == OP_SORT)
    return (Range){0, greatest_size(x->operands[0]->shape.dims[x->as.sort.dim]) - 1};
  if (x->op == OP_LOOP)
    return (Range){0, greatest_size(x->as.loop.count) - 1};
  if (x->op == OP_TABLE)
    return range_of_table(x);
  if (x->op == OP_CAST || only_chooses(x->op)) {
    Range range = range_of(x->operands[0], depth - 1);
    return lies_within(range, any) ? range : any;
  }
  if (x->op == OP_SELECT)
    return hull(range_of(x->operands[1], depth - 1), range_of(x->operands[2], depth - 1));
  if (x->op == OP_MIN || x->op == OP_MAX) {
    Range a = range_of(x->operands[0], depth - 1), b = range_of(x->operands[1], depth - 1);
    int64_t (*extreme)(int64_t, int64_t) = x->op == OP_MIN ? min_of : max_of;
    return (Range){extreme(a.low, b.low), extreme(a.high, b.high)};
  }
  return any;
}

bool may_contain(const Node *x, int64_t value) { return lies_within((Range){value, value}, range_of(x, PROOF_DEPTH)); }

// A valid index is the same before and after it, in the same place.
static bool keeps_indices(const Node *x) {
  return x->op == OP_DETACH || (x->op == OP_CAST && !is_float(x->type) && type_bytes(x->type) >= 4);
}

// The node of which `index` has every element, and no others.
static const Node *before_rearranging(const Node *index) {
  while (index->op == OP_ARRANGE || index->op == OP_RESHAPE || index->op == OP_ELEMENT || keeps_indices(index))
    index = index->operands[0];
  return index;
}

static bool is_proven(const Node *index, Dim limit) {
  const Node *origin = before_rearranging(index);
  if (origin->op == OP_POSITION && origin->shape.rank == 1 && same_dim(origin->shape.dims[0], limit))
    return true;
  if (origin->op == OP_SORT && same_dim(origin->operands[0]->shape.dims[origin->as.sort.dim], limit))
    return true;
  if (origin->op == OP_LOOP && never_exceeds(origin->as.loop.count, limit))
    return true;
  return lies_within(range_of(index, PROOF_DEPTH), (Range){0, least_size(limit) - 1});
}

// False unless the index is a box of an integer input.
static bool add_input_rule(const Node *index, Dim limit, const int64_t *ignored) {
  const Node *x = before_rearranging(index);
  IndexRule rule = {.limit = limit.size,
                    .limit_formula = follows_rows(limit) ? NULL : limit.formula,
                    .has_ignored = ignored != NULL,
                    .ignored = ignored ? *ignored : 0};
  for (int d = 0; d < x->shape.rank; d++)
    rule.count[d] = x->shape.dims[d].size;
  for (; x->op == OP_SLICE || keeps_indices(x); x = x->operands[0]) {
    if (x->op != OP_SLICE)
      continue;
    int dim = x->as.slice.dim;
    if (is_dynamic(x->shape.dims[dim]) || is_dynamic(x->operands[0]->shape.dims[dim]))
      return false;
    rule.start[dim] += x->as.slice.start;
  }
  if (x->op != OP_INPUT || is_float(x->type) || x->type == TYPE_BOOL)
    return false;
  PUSH(recorder.arena, x->as.argument->index_rules, rule);
  return true;
}

static Node *check_in_graph(Node *index, Dim limit, const int64_t *ignored) {
  if (index->type != TYPE_I64)
    index = cast(index, TYPE_I32);
  Node *last = cast(subtract(build_size(current_graph(), limit), number(TYPE_I32, 1)), index->type);
  Node *valid = combine(OP_MIN, apply(OP_RELU, index), last);
  if (ignored)
    valid = choose(combine(OP_EQ, index, number(index->type, (double)*ignored)), index, valid);
  report_fault(combine(OP_NE, valid, index),
               arena_format(recorder.arena, "an index is out of range for a dimension of size %s", text_of_dim(limit)));
  return valid;
}

static void check_integers(const Node *index) {
  if (is_float(index->type) || index->type == TYPE_BOOL)
    REJECT("indices must be integers, but are %s %s; use nn_cast", type_name(index->type), text_of(index));
}

Node *guard_index(Node *index, Dim limit, const int64_t *ignored) {
  check_integers(index);
  // A rule cannot follow the row count, so it is not enough for a batch dimension.
  bool safe = is_proven(index, limit) || (add_input_rule(index, limit, ignored) && !follows_rows(limit));
  return cast(safe ? index : check_in_graph(index, limit, ignored), TYPE_I32);
}

Node *narrow(Node *x, int dim, Dim start, Dim length) {
  Graph *graph = current_graph();
  Dim whole = x->shape.dims[dim];
  if (same_dim(length, whole) && !is_dynamic(start))
    return x;
  bool fits = least_size(start) >= 0 && never_exceeds(add_dims(start, length), whole);
  if (fits && !is_dynamic(start) && !follows_rows(whole) && !follows_rows(length))
    return build_narrow(graph, x, dim, start.size, length);
  Node *first = build_size(graph, start), *index = add(places_along(length), first);
  return take(x, dim, fits ? index : guard_index(index, whole, NULL));
}

Node *narrow_from(Node *x, int dim, Node *start, Dim length) {
  Dim whole = x->shape.dims[dim];
  check_integers(start);
  if (element_count(&start->shape) != 1 || has_dynamic_dim(&start->shape))
    REJECT("the start must be a single number, but has the shape %s", text_of(start));
  if (length.size > whole.size)
    REJECT("cannot take %s elements in dimension %d of %s", text_of_dim(length), dim, text_of(x));
  Type type = start->type == TYPE_I64 ? TYPE_I64 : TYPE_I32;
  start = cast(reshape(start, &(Shape){0}), type);
  Node *from_end = add(start, cast(build_size(current_graph(), whole), type));
  start = choose(combine(OP_LT, start, number(type, 0)), from_end, start);
  Node *index = add(cast(places_along(length), type), start);
  return take(x, dim, guard_index(index, whole, NULL));
}
