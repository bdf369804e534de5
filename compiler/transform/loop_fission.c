// Loop fission: work that is no part of a recurrence leaves the loop, and is done once for the whole sequence.
//
//   before:  for t:  p = x[t] @ w;   ...;   dw += x[t]' @ g;   dx[t] = g @ w'
//   after:   ps = x @ w;   for t:  p = ps[t];   ...;   gs[t] = g;      dw = x' @ gs;   dx = gs @ w'
//
// A product with few rows passes over a large weight, or its gradient, in every iteration. One with many rows is
// limited by arithmetic, and stays: its operands are in cache, as a whole sequence of them would not be.
#include "graph/build.h"
#include "graph/loops.h"
#include "graph/scatter.h"
#include "graph/views.h"
#include "support/map.h"
#include "transform/transform.h"

#include <string.h>

enum { MIN_SIZE_RATIO = 4 }; // of the weight to what fission stores for each iteration

// The arrays go by the old graph's ids.
typedef struct {
  Arena *arena;
  Graph *graph; // the new one
  bool at_any_size;
  Nesting nest;
  int *uses;
  bool *is_stacked;
  Node **rebuilt;
  Map sums; // places in `totals`, by initial value and term
  NodeList totals;
} Fission;

// Sequences

static bool only_relabels(const Node *x) { return x->op == OP_ARRANGE || x->op == OP_CAST; }

static bool is_read_from_sequence(const Node *x, const Node *loop) {
  return only_relabels(x) ? is_read_from_sequence(x->operands[0], loop) : x->op == OP_ELEMENT && loop_of(x) == loop;
}

static const Node *what_is_stored_for(const Node *x) { return x->op == OP_ARRANGE ? x->operands[0] : x; }

// What it would add to each iteration's stores to have all of x's values after the loop.
static int64_t elements_to_store(const Fission *f, const Node *x, const Node *loop) {
  x = what_is_stored_for(x);
  return is_read_from_sequence(x, loop) || f->is_stacked[x->id] ? 0 : element_count(&x->shape);
}

static bool fits_a_stack(const Node *x, const Node *loop) {
  return x->shape.rank < MAX_RANK && element_count(&x->shape) * loop->as.loop.count.size <= MAX_ELEMENTS &&
         (!only_relabels(x) || fits_a_stack(x->operands[0], loop));
}

// All the values of x, in the new graph.
static Node *sequence_of(const Fission *f, const Node *x, const Node *loop) {
  Shape shape = stacked_shape(loop, &x->shape);
  if (f->nest.loop[x->id] != loop)
    return build_spread(f->graph, f->rebuilt[x->id], &shape, bit(0));
  if (x->op == OP_ELEMENT)
    return f->rebuilt[x->operands[0]->id];
  if (x->op == OP_CAST && is_read_from_sequence(x, loop))
    return build_cast(f->graph, sequence_of(f, x->operands[0], loop), x->type);
  if (x->op != OP_ARRANGE)
    return build_stack(f->graph, f->rebuilt[x->id], f->rebuilt[f->nest.partner[loop->id]->id]);
  int8_t source_dim[MAX_RANK] = {0};
  for (int d = 0; d < x->shape.rank; d++)
    source_dim[d + 1] = (int8_t)(x->as.source_dim[d] == NONE ? NONE : x->as.source_dim[d] + 1);
  return build_arrange(f->graph, sequence_of(f, x->operands[0], loop), &shape, source_dim);
}

// Products

static int unused_label(const Node *product) {
  Bits used = 0;
  for (int tensor = LEFT; tensor <= RESULT; tensor++)
    for (int d = 0; d < product_shape(product, tensor)->rank; d++)
      used |= bit(product->as.product.labels[tensor][d]);
  return __builtin_ctz(~used);
}

static const Node *tensor_of(const Node *product, int tensor) {
  return tensor == RESULT ? product : product->operands[tensor];
}

// `weight` is the tensor that is the same for the whole sequence.
static bool pays_to_batch(const Fission *f, const Node *product, int weight, const Node *loop) {
  int64_t stored = 0;
  for (int tensor = LEFT; tensor <= RESULT; tensor++) {
    const Node *x = tensor_of(product, tensor);
    if (tensor != weight && (f->nest.loop[x->id] != loop || !fits_a_stack(x, loop)))
      return false;
    stored += tensor == weight ? 0 : elements_to_store(f, x, loop);
  }
  return unused_label(product) < MAX_LABELS &&
         (f->at_any_size || element_count(product_shape(product, weight)) >= MIN_SIZE_RATIO * stored);
}

static Node *batch_product(const Fission *f, const Node *node, int weight, const Node *loop) {
  Product product = node->as.product;
  Node *factors[2];
  for (int tensor = LEFT; tensor <= RESULT; tensor++) {
    if (tensor != weight) {
      memcpy(product.labels[tensor] + 1, node->as.product.labels[tensor], MAX_RANK - 1);
      product.labels[tensor][0] = (int8_t)unused_label(node);
    }
    if (tensor != RESULT)
      factors[tensor] =
          tensor == weight ? f->rebuilt[node->operands[tensor]->id] : sequence_of(f, node->operands[tensor], loop);
  }
  Shape shape = weight == RESULT ? node->shape : stacked_shape(loop, &node->shape);
  return build_product(f->graph, factors[LEFT], factors[RIGHT], &shape, &product);
}

// The operand of a product in a loop that is invariant, if it pays to batch the product; or NONE.
static int weight_to_batch(const Fission *f, const Node *node, const Node *loop) {
  for (int side = LEFT; node->op == OP_PRODUCT && loop && side <= RIGHT; side++)
    if (f->nest.loop[node->operands[side]->id] != loop && pays_to_batch(f, node, side, loop))
      return side;
  return NONE;
}

// Running sums

// What each iteration adds to the carried value, if only the loop's result reads that; or NULL.
static const Node *term_of(const Fission *f, const Node *final) {
  enum { CARRY_USES = 3 }; // the addition, the next and the result
  const Node *carry = final->operands[0], *sum = f->nest.partner[carry->id]->operands[0];
  if (sum->op != OP_ADD || !is_float(sum->type) || f->uses[sum->id] != 1 || f->uses[carry->id] != CARRY_USES)
    return NULL;
  return sum->operands[0] == carry ? sum->operands[1] : sum->operands[1] == carry ? sum->operands[0] : NULL;
}

static bool sums_products(const Fission *f, const Node *term, const Node *loop) {
  return term->op == OP_PRODUCT && f->uses[term->id] == 1 && pays_to_batch(f, term, RESULT, loop);
}

// A product of one row has been simplified to a multiplication of two broadcasts.
static bool sums_outer_products(const Fission *f, const Node *term, const Node *loop) {
  if (term->op != OP_MUL || f->uses[term->id] != 1)
    return false;
  int64_t stored = 0;
  for (int side = LEFT; side <= RIGHT; side++) {
    const Node *x = term->operands[side];
    if (x->op != OP_ARRANGE || f->nest.loop[x->id] != loop || x->shape.rank == MAX_RANK ||
        !fits_a_stack(x->operands[0], loop))
      return false;
    stored += elements_to_store(f, x, loop);
  }
  return (varying_dims(term->operands[LEFT]) | varying_dims(term->operands[RIGHT])) == wide_dims(&term->shape) &&
         (f->at_any_size || element_count(&term->shape) >= MIN_SIZE_RATIO * stored);
}

// Dimension d has the label d + 1, and the iterations have 0.
static Node *batch_outer_product(const Fission *f, const Node *term, const Node *loop) {
  Product product = {0};
  Node *factors[2];
  for (int side = LEFT; side <= RIGHT; side++) {
    const Node *x = term->operands[side];
    Shape shape = {.rank = 1, .dims = {loop->as.loop.count}};
    int8_t source_dim[MAX_RANK] = {0};
    FOR_EACH_BIT (d, varying_dims(x)) {
      source_dim[shape.rank] = (int8_t)(x->as.source_dim[d] + 1);
      product.labels[side][shape.rank] = (int8_t)(d + 1);
      shape.dims[shape.rank++] = x->shape.dims[d];
    }
    factors[side] = build_arrange(f->graph, sequence_of(f, x->operands[0], loop), &shape, source_dim);
  }
  int rank = 0;
  FOR_EACH_BIT (d, wide_dims(&term->shape))
    product.labels[RESULT][rank++] = (int8_t)(d + 1);
  Bits narrow = bits_below(term->shape.rank) & ~wide_dims(&term->shape);
  Shape shape = shape_without(&term->shape, narrow);
  return build_spread(f->graph, build_product(f->graph, factors[LEFT], factors[RIGHT], &shape, &product), &term->shape,
                      narrow);
}

// The gradient of a table would otherwise be written whole in every iteration.
static bool sums_scatters(const Node *term, const Node *loop) {
  return only_sums_values(term) && fits_a_stack(term->operands[SCATTER_VALUES], loop) &&
         fits_a_stack(term->operands[SCATTER_INDEX], loop);
}

static Node *batch_scatter(const Fission *f, const Node *term, const Node *loop) {
  Node **operands = rebuilt_operands(term, f->rebuilt, f->arena);
  operands[SCATTER_VALUES] = sequence_of(f, term->operands[SCATTER_VALUES], loop);
  operands[SCATTER_INDEX] = sequence_of(f, term->operands[SCATTER_INDEX], loop);
  Node *scatter = graph_add_like(f->graph, term, operands);
  for (int d = 0; d < term->shape.rank; d++)
    scatter->as.index_dim[d] = (int8_t)(term->as.index_dim[d] == NONE ? NONE : term->as.index_dim[d] + 1);
  return scatter;
}

// The sum of the term over the iterations, or NULL if it is best added up in the loop.
static Node *sum_after_loop(const Fission *f, const Node *term, const Node *loop) {
  f->graph->source = term->source;
  if (sums_products(f, term, loop))
    return batch_product(f, term, RESULT, loop);
  if (sums_outer_products(f, term, loop))
    return batch_outer_product(f, term, loop);
  if (sums_scatters(term, loop))
    return batch_scatter(f, term, loop);
  return f->is_stacked[term->id] ? build_reduce(f->graph, OP_REDUCE_SUM, sequence_of(f, term, loop), bit(0)) : NULL;
}

// Equal sums, as of two biases that are added to one value, are computed once.
static Node *rebuild_sum(Fission *f, const Node *final, const Node *term) {
  const Node *initial = final->operands[0]->operands[0], *key[] = {loop_of(final), initial, term};
  int place = map_number(f->arena, &f->sums, (const void *)key, sizeof(key));
  if (place < f->totals.count)
    return f->totals.items[place];
  Node *sum = sum_after_loop(f, term, loop_of(final));
  if (!sum)
    sum = graph_add_like(f->graph, final, rebuilt_operands(final, f->rebuilt, f->arena));
  else if (initial->op != OP_CONSTANT || initial->as.constant.real != 0)
    sum = build_binary(f->graph, OP_ADD, f->rebuilt[initial->id], sum);
  PUSH(f->arena, f->totals, sum);
  return sum;
}

// The pass

static Node *rebuild(Fission *f, const Node *node) {
  const Node *term = node->op == OP_FINAL ? term_of(f, node) : NULL, *loop = f->nest.loop[node->id];
  if (term)
    return rebuild_sum(f, node, term);
  int weight = weight_to_batch(f, node, loop);
  if (weight != NONE && is_read_from_sequence(node->operands[1 - weight], loop))
    return build_element(f->graph, batch_product(f, node, weight, loop), f->rebuilt[loop->id]);
  const Node *stacked = node->op == OP_STACK && f->uses[node->operands[0]->id] == 1 ? node->operands[0] : NULL;
  weight = stacked ? weight_to_batch(f, stacked, loop_of(node)) : NONE;
  if (weight != NONE)
    return batch_product(f, stacked, weight, loop_of(node));
  return graph_add_like(f->graph, node, rebuilt_operands(node, f->rebuilt, f->arena));
}

// One stack may serve several products, so all of those that pay by themselves are found first.
static void find_stacks(const Fission *f, const Graph *graph) {
  FOR_EACH (node, graph->nodes) {
    for (int i = 0; i < node->operand_count; i++)
      f->uses[node->operands[i]->id]++;
    if (node->op == OP_STACK)
      f->is_stacked[node->operands[0]->id] = true;
  }
  FOR_EACH (node, graph->nodes) {
    const Node *term = node->op == OP_FINAL ? term_of(f, node) : NULL;
    if (term && (sums_products(f, term, loop_of(node)) || sums_outer_products(f, term, loop_of(node))))
      for (int side = LEFT; side <= RIGHT; side++)
        f->is_stacked[what_is_stored_for(term->operands[side])->id] = true;
  }
}

static Graph *split_loops_of(Graph *graph, Chooser *chooser) {
  bool has_loop = false;
  FOR_EACH (node, graph->nodes)
    has_loop |= node->op == OP_LOOP;
  if (!has_loop)
    return graph;
  Arena *arena = arena_create();
  Fission f = {.arena = arena,
               .graph = empty_graph_like(graph),
               .at_any_size = choose_whether(chooser, UNTUNED, false),
               .nest = find_loops(arena, graph),
               .uses = NEW_ARRAY(arena, int, graph->nodes.count),
               .is_stacked = NEW_ARRAY(arena, bool, graph->nodes.count),
               .rebuilt = NEW_ARRAY(arena, Node *, graph->nodes.count)};
  find_stacks(&f, graph);
  FOR_EACH (node, graph->nodes) {
    f.graph->source = node->source;
    f.rebuilt[node->id] = rebuild(&f, node);
  }
  arena_destroy(arena);
  return simplify_graph(f.graph);
}

void split_loops(Program *program, Chooser *chooser) {
  for (int i = 0; i < program->functions.count; i++)
    program->functions.items[i] = split_loops_of(program->functions.items[i], chooser);
}
