// Algebraic simplification, with constant folding, common subexpression elimination and dead code elimination.
//
//   before:  a = x * 1;   b = -(-a);   c = exp(broadcast(s));   y = b / 4 + c
//   after:   y = x * 0.25 + broadcast(exp(s))
//
// Each graph is rebuilt node by node. A new node's operands are already simple, so each rule looks only at those, and
// one pass is enough. A node that no rule changes goes to cse.c, which returns an earlier node if one is equal.
#include "transform/transform.h"

#include "graph/build.h"
#include "graph/views.h"
#include "transform/concats.h"
#include "transform/cse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_RULE_DEPTH = 64,           // bounds the recursion of rules that move a node up a chain, which may have any length
  MAX_RECIPROCAL_EXPONENT = 100, // a power of two within this and its reciprocal are both normal f32 numbers
};

typedef struct {
  Graph *graph;
  NodeTable nodes;
  PieceIndex pieces;
  int depth; // of the rules in progress
} Simplifier;

static Node *simplest(Simplifier *s, Node *node);

// Builders that simplify what they build

static Node *number(Simplifier *s, const Node *like, double value) {
  return simplest(s, build_number_like(s->graph, like, value));
}

static Node *constant(Simplifier *s, const Node *like, Scalar value) {
  return simplest(s, build_constant(s->graph, like->type, &like->shape, value));
}

static Node *unary(Simplifier *s, Op op, Node *x) { return simplest(s, build_unary(s->graph, op, x)); }
static Node *binary(Simplifier *s, Op op, Node *a, Node *b) { return simplest(s, build_binary(s->graph, op, a, b)); }

static Node *arrange(Simplifier *s, Node *x, const Shape *shape, const int8_t *source_dim) {
  return simplest(s, build_arrange(s->graph, x, shape, source_dim));
}

static Node *slice(Simplifier *s, Node *x, int dim, int64_t start, Dim size) {
  return simplest(s, build_narrow(s->graph, x, dim, start, size));
}

// The rules. Each gives a simple node, or NULL if it does not apply.

static Node *without_broadcast_dims(Simplifier *s, Node *node, Bits dropped) {
  Shape shape = shape_without(&node->shape, dropped);
  if (node->op == OP_CONSTANT)
    return simplest(s, build_constant(s->graph, node->type, &shape, node->as.constant));
  int8_t source_dim[MAX_RANK] = {0};
  int rank = 0;
  FOR_EACH_BIT (d, bits_below(node->shape.rank) & ~dropped)
    source_dim[rank++] = node->as.source_dim[d];
  return arrange(s, node->operands[0], &shape, source_dim);
}

// f(broadcast(x)) becomes broadcast(f(x)).
static Node *compute_before_broadcasting(Simplifier *s, const Node *node) {
  Bits dropped = wide_dims(&node->shape);
  for (int i = 0; i < node->operand_count; i++)
    dropped &= ~varying_dims(node->operands[i]);
  if (!dropped)
    return NULL;
  Node *operands[3] = {0};
  for (int i = 0; i < node->operand_count; i++)
    operands[i] = without_broadcast_dims(s, node->operands[i], dropped);
  Node *small = graph_add_like(s->graph, node, operands);
  small->shape = shape_without(&node->shape, dropped);
  return simplest(s, build_spread(s->graph, simplest(s, small), &node->shape, dropped));
}

// Through exp(-|x|), which cannot overflow, and which softplus computes as well.
static Node *expand_sigmoid(Simplifier *s, Node *x) {
  Node *one = number(s, x, 1), *small = unary(s, OP_EXP, unary(s, OP_NEG, unary(s, OP_ABS, x)));
  Node *is_positive = binary(s, OP_LE, number(s, x, 0), x);
  Node *numerator = simplest(s, build_ternary(s->graph, OP_SELECT, is_positive, one, small));
  return binary(s, OP_DIV, numerator, binary(s, OP_ADD, small, one));
}

static bool is_number(const Node *node, int value) {
  return node->op == OP_CONSTANT &&
         (is_float(node->type) ? node->as.constant.real == value : node->as.constant.integer == value);
}

static bool has_exact_reciprocal(const Node *node) {
  int exponent = 0;
  return node->op == OP_CONSTANT && fabs(frexp(node->as.constant.real, &exponent)) == 0.5 &&
         abs(exponent) < MAX_RECIPROCAL_EXPONENT;
}

static bool is_commutative(Op op) {
  return op == OP_ADD || op == OP_MUL || op == OP_EQ || op == OP_NE || op == OP_MIN || op == OP_MAX;
}

// Only identities that hold for every value, NaN and the zeros included.
static Node *simplify_binary(Simplifier *s, Op op, Node *a, Node *b) {
  if (is_commutative(op) && b->op != OP_CONSTANT && (a->op == OP_CONSTANT || b->id < a->id))
    return binary(s, op, b, a);
  if (op == OP_MUL && is_number(b, 1))
    return a;
  if (op == OP_MUL && is_number(b, -1))
    return unary(s, OP_NEG, a);
  if (op == OP_MUL && a->op == OP_NEG && b->op == OP_CONSTANT)
    return binary(s, OP_MUL, a->operands[0], unary(s, OP_NEG, b));
  if (op == OP_DIV && has_exact_reciprocal(b))
    return binary(s, OP_MUL, a, number(s, b, 1 / b->as.constant.real));
  if ((op == OP_ADD || op == OP_SUB) && is_number(b, 0) &&
      (!is_float(b->type) || (signbit(b->as.constant.real) != 0) == (op == OP_ADD)))
    return a;
  if ((op == OP_ADD || op == OP_SUB) && b->op == OP_NEG)
    return binary(s, op == OP_ADD ? OP_SUB : OP_ADD, a, b->operands[0]);
  if (op == OP_ADD && a->op == OP_NEG)
    return binary(s, OP_SUB, b, a->operands[0]);
  return (op == OP_MIN || op == OP_MAX) && a == b ? a : NULL;
}

// A slice counts if it is a large part of a computed value, as are the queries, keys and values of one projection.
static bool shows_much_of_operand(const Node *x) {
  enum { MAX_SLICES = 8 };
  if (x->op != OP_SLICE)
    return op_kind(x->op) == KIND_VIEW;
  const Node *whole = x->operands[0];
  return op_kind(whole->op) == KIND_ELEMENTWISE &&
         MAX_SLICES * element_count(&x->shape) >= element_count(&whole->shape);
}

// A cast to 16 bits moves before a view. There it can fuse with the kernel that makes the value, or be replaced by a
// variable's rounded copy.
static Node *simplify_cast(Simplifier *s, const Node *node, Node *x) {
  if (node->type == x->type || node->type == arithmetic_type(x->type))
    return x;
  if (!is_half(node->type) || !shows_much_of_operand(x) || s->depth > MAX_RULE_DEPTH)
    return NULL;
  Node *rounded = simplest(s, build_cast(s->graph, x->operands[0], node->type));
  return simplest(s, graph_add_like(s->graph, x, &rounded));
}

static Node *simplify_elementwise(Simplifier *s, Node *node) {
  Node **in = node->operands;
  if (node->op == OP_DETACH || node->op == OP_WITH_SLOPE || node->op == OP_COPY)
    return in[0];
  if (node->op == OP_SIGMOID)
    return expand_sigmoid(s, in[0]);
  if (node->op == OP_SELECT && (in[0]->op == OP_CONSTANT || in[1] == in[2]))
    return is_number(in[0], 0) ? in[2] : in[1];
  if (node->op == OP_NEG && in[0]->op == OP_NEG)
    return in[0]->operands[0];
  if (node->op == OP_ABS && in[0]->op == OP_NEG && is_float(node->type))
    return unary(s, OP_ABS, in[0]->operands[0]);
  bool foldable = !is_random(node->op);
  for (int i = 0; i < node->operand_count; i++)
    foldable &= in[i]->op == OP_CONSTANT;
  if (foldable)
    return constant(s, node, fold_constants(node));
  Node *simpler = node->op == OP_CAST ? simplify_cast(s, node, in[0]) : NULL;
  simpler = simpler ? simpler : compute_before_broadcasting(s, node);
  return simpler || node->operand_count != 2 ? simpler : simplify_binary(s, node->op, in[0], in[1]);
}

static Node *simplify_arrange(Simplifier *s, const Node *node, const Node *x) {
  if (x->op != OP_ARRANGE)
    return NULL;
  int8_t source_dim[MAX_RANK] = {0};
  for (int d = 0; d < node->shape.rank; d++)
    source_dim[d] = (int8_t)(node->as.source_dim[d] == NONE ? NONE : x->as.source_dim[node->as.source_dim[d]]);
  return arrange(s, x->operands[0], &node->shape, source_dim);
}

static Node *simplify_slice(Simplifier *s, const Node *node, Node *x) {
  int dim = node->as.slice.dim;
  int64_t start = node->as.slice.start;
  Dim size = node->shape.dims[dim];
  if (x->op == OP_SLICE && x->as.slice.dim == dim)
    return slice(s, x->operands[0], dim, x->as.slice.start + start, size);
  if (x->op == OP_SLICE && x->as.slice.dim > dim) // sort by dimension, so that slices of the same one merge
    return slice(s, slice(s, x->operands[0], dim, start, size), x->as.slice.dim, x->as.slice.start,
                 x->shape.dims[x->as.slice.dim]);
  if (x->op == OP_ARRANGE) { // move it after the slice, where other rules can see a broadcast
    int from = x->as.source_dim[dim];
    Node *source = from == NONE ? x->operands[0] : slice(s, x->operands[0], from, start, size);
    return arrange(s, source, &node->shape, x->as.source_dim);
  }
  if (x->op != OP_CONCAT || x->as.concat_dim != dim || s->depth > MAX_RULE_DEPTH)
    return NULL;
  Piece piece = piece_at(s->graph->arena, &s->pieces, x, start);
  start -= piece.start;
  return start + size.size <= piece.node->shape.dims[dim].size ? slice(s, piece.node, dim, start, size) : NULL;
}

// Before its dimensions merge, an arrangement is copied, and so are a concatenation's pieces. Arranged first, the
// pieces need only their own copies.
static Node *arrange_before_joining(Simplifier *s, const Node *node, const Node *view) {
  if (view->op != OP_ARRANGE || view->operands[0]->op != OP_CONCAT || varying_dims(view) != wide_dims(&view->shape) ||
      !merges_dims(node) || s->depth > MAX_RULE_DEPTH)
    return NULL;
  const Node *concat = view->operands[0];
  int dim = 0;
  while (view->as.source_dim[dim] != concat->as.concat_dim)
    dim++;
  Node **pieces = NEW_ARRAY(s->graph->arena, Node *, concat->operand_count);
  for (int i = 0; i < concat->operand_count; i++) {
    Shape shape = view->shape;
    shape.dims[dim] = concat->operands[i]->shape.dims[concat->as.concat_dim];
    pieces[i] = arrange(s, concat->operands[i], &shape, view->as.source_dim);
  }
  Node *joined = simplest(s, build_concat(s->graph, dim, concat->operand_count, pieces));
  return simplest(s, build_reshape(s->graph, joined, &node->shape));
}

// A reshape that leaves whole each dimension along which the elements vary is an arrangement.
static Node *simplify_reshape(Simplifier *s, const Node *node, Node *x) {
  if (node->as.keeps_gaps)
    return NULL;
  if (x->op == OP_RESHAPE)
    return simplest(s, build_reshape(s->graph, x->operands[0], &node->shape));
  Regrouping runs;
  find_runs(&x->shape, &node->shape, &runs);
  int8_t source_dim[MAX_RANK];
  memset(source_dim, NONE, sizeof(source_dim));
  for (int run = 0; run < runs.count; run++) {
    if (!(runs.from[run] & varying_dims(x)))
      continue;
    int from = __builtin_ctz(runs.from[run]), to = __builtin_ctz(runs.to[run]);
    if (runs.from[run] != bit(from) || !same_dim(x->shape.dims[from], node->shape.dims[to]))
      return arrange_before_joining(s, node, x);
    source_dim[to] = (int8_t)(x->op == OP_ARRANGE ? x->as.source_dim[from] : from);
  }
  return arrange(s, x->op == OP_ARRANGE ? x->operands[0] : x, &node->shape, source_dim);
}

static Node *simplify_view(Simplifier *s, const Node *node) {
  Node *x = node->operands[0];
  if (x->op == OP_CONSTANT)
    return constant(s, node, x->as.constant);
  if (node->op == OP_ARRANGE)
    return simplify_arrange(s, node, x);
  return node->op == OP_SLICE ? simplify_slice(s, node, x) : simplify_reshape(s, node, x);
}

// Along a broadcast of a fixed size, a sum is a multiplication, and a maximum is any of the elements.
static Node *reduce_before_broadcasting(Simplifier *s, const Node *node) {
  Node *x = node->operands[0];
  Bits dropped = 0, reduced = 0;
  int rank = 0;
  for (int d = 0; d < x->shape.rank; d++)
    if (has_bit(node->as.reduced & wide_dims(&x->shape) & ~varying_dims(x), d) && !is_dynamic(x->shape.dims[d]))
      dropped |= bit(d);
    else
      reduced |= has_bit(node->as.reduced, d) << rank++;
  if (!dropped)
    return NULL;
  Node *rest = simplest(s, build_reduce(s->graph, node->op, without_broadcast_dims(s, x, dropped), reduced));
  double count = (double)count_in_dims(&x->shape, dropped).size;
  return node->op == OP_REDUCE_SUM ? binary(s, OP_MUL, rest, number(s, node, count)) : rest;
}

static Node *simplify_reduction(Simplifier *s, const Node *node) {
  Node *x = node->operands[0];
  if (node->as.reduced & wide_dims(&x->shape))
    return reduce_before_broadcasting(s, node);
  return simplest(s, build_reshape(s->graph, x, &node->shape));
}

// A product that sums nothing is a multiplication, which fuses with more.
static Node *simplify_product(Simplifier *s, const Node *node) {
  const Product *product = &node->as.product;
  if (product->window_count)
    return NULL;
  int8_t source_dim[2][MAX_RANK];
  memset(source_dim, NONE, sizeof(source_dim));
  for (int side = LEFT; side <= RIGHT; side++)
    FOR_EACH_BIT (d, wide_dims(product_shape(node, side))) {
      const int8_t *kept = memchr(product->labels[RESULT], product->labels[side][d], (size_t)node->shape.rank);
      if (!kept)
        return NULL;
      source_dim[side][kept - product->labels[RESULT]] = (int8_t)d;
    }
  Node *left = arrange(s, node->operands[LEFT], &node->shape, source_dim[LEFT]);
  return binary(s, OP_MUL, left, arrange(s, node->operands[RIGHT], &node->shape, source_dim[RIGHT]));
}

// Pieces that each merge their heads need a copy for that, and another to be joined. Joined first, they need one.
static Node *simplify_concat(Simplifier *s, const Node *node) {
  const Node *first = node->operands[0];
  Node **fine = NEW_ARRAY(s->graph->arena, Node *, node->operand_count);
  for (int i = 0; i < node->operand_count; i++) {
    const Node *piece = node->operands[i];
    if (!merges_dims(piece) || piece->operands[0]->op != OP_ARRANGE || !same_shape(&piece->shape, &first->shape) ||
        !same_shape(&piece->operands[0]->shape, &first->operands[0]->shape))
      return NULL;
    fine[i] = piece->operands[0];
  }
  Regrouping runs;
  find_runs(&fine[0]->shape, &first->shape, &runs);
  for (int run = 0; run < runs.count; run++)
    if (runs.to[run] == bit(node->as.concat_dim)) {
      Node *joined = simplest(s, build_concat(s->graph, __builtin_ctz(runs.from[run]), node->operand_count, fine));
      return simplest(s, build_reshape(s->graph, joined, &node->shape));
    }
  return NULL;
}

static Node *simplify_loop_node(Simplifier *s, Node *node) {
  Node *x = node->operands[0];
  if (node->op == OP_LOOP) // two loops that look alike have different bodies
    return node;
  if ((node->op == OP_ELEMENT || node->op == OP_STACK) && x->op == OP_CONSTANT)
    return constant(s, node, x->as.constant);
  if (node->op == OP_ELEMENT && x->op == OP_ARRANGE && x->as.source_dim[0] == NONE)
    return without_broadcast_dims(s, x, bit(0));
  return NULL;
}

static Node *apply_rules(Simplifier *s, Node *node) {
  switch (op_kind(node->op)) {
  case KIND_LEAF:
  case KIND_EFFECT: return NULL;
  case KIND_ELEMENTWISE: return simplify_elementwise(s, node);
  case KIND_VIEW: return simplify_view(s, node);
  case KIND_REDUCTION: return simplify_reduction(s, node);
  case KIND_LOOP: return simplify_loop_node(s, node);
  case KIND_STRUCTURED:
    if (node->op == OP_SCAN && node->shape.dims[0].size == 1)
      return node->operands[1];
    if (node->op == OP_SORT && node->operands[0]->shape.dims[node->as.sort.dim].size == 1)
      return number(s, node, 0);
    if (node->op == OP_CONCAT)
      return simplify_concat(s, node);
    return node->op == OP_PRODUCT ? simplify_product(s, node) : NULL;
  }
  __builtin_unreachable();
}

static bool fits_type(const Node *x, Type type) {
  return x->type == type || (x->op == OP_CONSTANT && as_stored(type, x->as.constant).real == x->as.constant.real);
}

// An operation that only selects among 16-bit values, such as max, has a 16-bit result.
static Type narrowest_type(const Node *node) {
  Type type = TYPE_F32;
  for (int i = 0; i < node->operand_count; i++)
    type = is_narrow(node->operands[i]->type) ? node->operands[i]->type : type;
  for (int i = 0; is_narrow(type) && i < node->operand_count; i++)
    type = is_float(node->operands[i]->type) && !fits_type(node->operands[i], type) ? TYPE_F32 : type;
  return type;
}

static Node *simplest(Simplifier *s, Node *node) {
  if (is_float(node->type) && never_rounds(node->op))
    node->type = narrowest_type(node);
  s->depth++;
  Node *simpler = apply_rules(s, node);
  s->depth--;
  return simpler ? simpler : find_or_add_node(&s->nodes, node);
}

static bool changes_nothing(const Node *node) {
  const Node *value = node->op == OP_ASSIGN ? node->operands[0] : NULL;
  return value && value->op == OP_VARIABLE && value->as.variable == node->as.variable;
}

static Graph *apply_all_rules(const Graph *graph) {
  Simplifier s = {.graph = empty_graph_like(graph), .nodes.arena = arena_create()};
  Node **simple = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  const bool *is_inner = find_inner_concats(graph);
  FOR_EACH (node, graph->nodes) {
    if (is_inner[node->id])
      continue;
    Node flat = with_inner_pieces(graph->arena, node, is_inner);
    Node *copy = graph_add_like(s.graph, &flat, flat.operands);
    for (int i = 0; i < flat.operand_count; i++)
      copy->operands[i] = simple[flat.operands[i]->id];
    s.graph->source = node->source;
    if (changes_nothing(copy))
      s.graph->nodes.count--;
    else
      simple[node->id] = simplest(&s, copy);
  }
  arena_destroy(s.nodes.arena);
  remove_dead_nodes(s.graph);
  return s.graph;
}

Graph *simplify_graph(const Graph *graph) {
  Graph *simple = apply_all_rules(graph), *unmerged = unmerge_dims(simple);
  simple = unmerged == simple ? simple : apply_all_rules(unmerged);
  Graph *moved = move_reshapes(simple);
  return moved == simple ? simple : apply_all_rules(moved);
}

Program *simplify(const Program *program) {
  Program *simple = arena_copy(program->arena, program, sizeof(Program));
  simple->initializer = simplify_graph(program->initializer);
  memset(&simple->functions, 0, sizeof(simple->functions));
  FOR_EACH (graph, program->functions)
    PUSH(program->arena, simple->functions, simplify_graph(graph));
  return simple;
}
