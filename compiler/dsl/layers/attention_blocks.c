// Attention over long sequences, for a block of queries at a time. Nothing is kept for the gradient, which computes
// each block's softmax again, whole: a kept maximum or sum would be rounded otherwise than the new scores, and the
// softmax magnifies the difference. Under a causal mask a block has only the keys that it can see.
#include "autodiff/autodiff.h"
#include "autodiff/custom.h"
#include "dsl/layers/attention.h"
#include "dsl/ops/products.h"
#include "dsl/ops/random.h"
#include "dsl/precision.h"

#include <assert.h>
#include <math.h>

enum {
  MIN_LENGTH = 256, // of the queries and of the keys; below it, computing twice costs what the blocks save
  BLOCK_UNIT = 64,  // a block has a multiple of so many queries
  MAX_BLOCKS = 8,   // under a causal mask each has kernels of its own, which take time to compile
};

enum { QUERY, KEY, VALUE, MASK, INPUT_COUNT };
enum { COLUMNS = 1, ROWS }; // a matrix's dimensions, counted from the end

typedef struct {
  int64_t first, queries, keys;
} Block;

typedef struct {
  Attention whole;
  Node *uniform; // dropout's draw for all the scores, or NULL; only its parts are ever computed
  int count;
  Block blocks[MAX_BLOCKS];
} Blocks;

static bool has_fixed_matrices(const Node *x) { return !is_batch(length_of(x)) && !is_batch(last_dim(x)); }

bool suits_blocks(const Attention *attention) {
  if (length_of(attention->query).size < MIN_LENGTH || length_of(attention->key).size < MIN_LENGTH ||
      !has_fixed_matrices(attention->query) || !has_fixed_matrices(attention->value))
    return false;
  Shape stack = common_stack(attention->query, attention->key), of_values = attention->value->shape;
  of_values.rank -= 2;
  return broadcasts_to(&of_values, &stack);
}

static void divide_queries(Blocks *b) {
  int64_t queries = length_of(b->whole.query).size, keys = length_of(b->whole.key).size;
  int64_t size = round_up(queries, (int64_t)MAX_BLOCKS * BLOCK_UNIT) / MAX_BLOCKS;
  for (int64_t first = 0; first < queries; first += size) {
    int64_t end = min_of(first + size, queries);
    b->blocks[b->count++] =
        (Block){.first = first, .queries = end - first, .keys = b->whole.is_causal ? min_of(end, keys) : keys};
  }
}

// Parts

// A dimension that is missing or 1 is broadcast, and stays as it is.
static Node *cut(Node *x, int place, int64_t start, int64_t size) {
  int dim = x->shape.rank - place;
  return dim < 0 || x->shape.dims[dim].size == 1 ? x : build_slice(current_graph(), x, dim, start, size);
}

static Node *rows_for(const Block *block, Node *x) { return cut(x, ROWS, block->first, block->queries); }
static Node *scores_for(const Block *block, Node *x) { return cut(rows_for(block, x), COLUMNS, 0, block->keys); }

static Node *stack_rows(int count, Node *const *pieces) {
  assert(count > 0);
  return build_concat(current_graph(), pieces[0]->shape.rank - ROWS, count, pieces);
}

// x, once the matrices of `event` are there. So blocks take turns at the same memory, and the gradient's scores are
// not taken for those that were computed before.
static Node *after(Node *x, Node *event) { return combine(OP_AFTER, x, cut(cut(event, ROWS, 0, 1), COLUMNS, 0, 1)); }

// Each part is a new node, so that it has a gradient of its own even if two inputs are one tensor.
static Attention part_for(const Block *block, Attention part) {
  part.first_query = block->first;
  part.query = apply(OP_COPY, rows_for(block, part.query));
  part.key = apply(OP_COPY, cut(part.key, ROWS, 0, block->keys));
  part.value = apply(OP_COPY, cut(part.value, ROWS, 0, block->keys));
  part.mask = part.mask ? apply(OP_COPY, scores_for(block, part.mask)) : NULL;
  return part;
}

static Node *attend_after(const Blocks *b, const Block *block, Attention part, Node *event) {
  part.query = after(part.query, event);
  Node *weights = attention_weights(&part);
  if (b->uniform)
    weights = multiply(weights, dropout_factors(after(scores_for(block, b->uniform), event), part.dropout_p));
  return matrix_product(weights, part.value);
}

static Node *attend(const Blocks *b) {
  Node *results[MAX_BLOCKS] = {0}, *event = b->whole.query;
  for (int i = 0; i < b->count; i++)
    event = results[i] = attend_after(b, &b->blocks[i], part_for(&b->blocks[i], b->whole), event);
  return stack_rows(b->count, results);
}

// The gradients

static void reverse_block(const Blocks *b, const Block *block, Node *upstream, Node *event,
                          Node *gradients[INPUT_COUNT]) {
  Attention part = part_for(block, b->whole);
  Node *inputs[] = {[QUERY] = part.query, [KEY] = part.key, [VALUE] = part.value, [MASK] = part.mask};
  upstream = as_activation(after(rows_for(block, upstream), event));
  Node *result = attend_after(b, block, part, upstream);
  pull_back(current_graph(), result, upstream, part.mask ? INPUT_COUNT : MASK, inputs, gradients);
}

// The keys that no query has seen so far have no gradient.
static Node *padded(Node *gradient, int64_t keys) {
  Shape gap = gradient->shape;
  gap.dims[gap.rank - ROWS].size = keys - length_of(gradient).size;
  if (keys == length_of(gradient).size)
    return gradient;
  return stack_rows(2, (Node *[]){gradient, after(build_number(current_graph(), TYPE_F32, &gap, 0), gradient)});
}

static Node *sum_of_parts(Node *earlier, Node *part) {
  return earlier ? add(padded(earlier, length_of(part).size), part) : part;
}

static void reverse(const Blocks *b, Node *result, Node *upstream, Node *gradients[INPUT_COUNT]) {
  const Node *mask = b->whole.mask;
  bool mask_has_rows = mask && mask->shape.rank >= ROWS && length_of(mask).size > 1;
  Node *of_queries[MAX_BLOCKS] = {0}, *of_masks[MAX_BLOCKS] = {0}, *event = result;
  for (int i = 0; i < b->count; i++) {
    Node *parts[INPUT_COUNT] = {0};
    reverse_block(b, &b->blocks[i], upstream, event, parts);
    event = of_queries[i] = parts[QUERY];
    gradients[KEY] = sum_of_parts(gradients[KEY], parts[KEY]);
    gradients[VALUE] = sum_of_parts(gradients[VALUE], parts[VALUE]);
    of_masks[i] = parts[MASK];
    if (parts[MASK] && !mask_has_rows)
      gradients[MASK] = i ? add(gradients[MASK], parts[MASK]) : parts[MASK];
  }
  gradients[QUERY] = stack_rows(b->count, of_queries);
  gradients[KEY] = padded(gradients[KEY], length_of(b->whole.key).size);
  gradients[VALUE] = padded(gradients[VALUE], length_of(b->whole.key).size);
  if (of_masks[0] && mask_has_rows)
    gradients[MASK] = stack_rows(b->count, of_masks);
}

static Node *with_gradients(const Blocks *b, Node *value) {
  const Attention *whole = &b->whole;
  Node *inputs[] = {[QUERY] = whole->query, [KEY] = whole->key, [VALUE] = whole->value, [MASK] = whole->mask};
  Node *result = detach(value);
  CustomGradient *custom = NEW(recorder.arena, CustomGradient);
  *custom = (CustomGradient){.count = whole->mask ? INPUT_COUNT : MASK,
                             .inputs = (Node **)arena_copy(recorder.arena, (void *)inputs, sizeof(inputs)),
                             .gradients = NEW_ARRAY(recorder.arena, Node *, INPUT_COUNT),
                             .placeholder = build_number_like(current_graph(), result, NAN),
                             .is_linear = true};
  reverse(b, result, custom->placeholder, custom->gradients);
  custom->end = current_graph()->nodes.count;
  result->as.custom = custom;
  return result;
}

Node *attend_in_blocks(Attention whole) {
  whole.query = as_factor(whole.query);
  whole.key = as_factor(whole.key);
  whole.value = as_factor(whole.value);
  Blocks b = {.whole = whole};
  if (whole.dropout_p > 0) {
    Shape scores = shape_of_scores(&whole);
    check_element_count(&scores);
    b.uniform = draw_for_dropout(whole.stream, &scores, whole.dropout_p);
  }
  divide_queries(&b);
  return with_gradients(&b, attend(&b));
}
