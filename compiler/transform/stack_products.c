// Where a weight is used several times, its gradient is a sum of products that each read and write all of it, and the
// products that use it each read all of it. Products that share a large tensor, as their sum or as an operand, become
// one, whose other two tensors are stacks of theirs.
#include "graph/build.h"
#include "support/map.h"
#include "support/precedence.h"
#include "transform/transform.h"

#include <string.h>

// A product with more rows than these is bound by its arithmetic, and a smaller shared tensor is near at hand.
enum {
  MIN_SUM = 1 << 15, // elements
  MAX_ROWS_OF_SUM = 8,
  UNCACHED_SUM = 1 << 19, // which is worth saving with twice the rows
  MIN_OPERAND = 1 << 18,
  MAX_ROWS_OF_OPERAND = 2,
  MIN_RATIO = 8, // of the shared tensor to the two others, which are copied
};

// What products must agree in. Labels are numbered as they first appear, and unused bytes are zero.
typedef struct {
  const Node *shared; // the RIGHT operand, or the last addition of the sum that the RESULT is a term of
  int shared_tensor;
  Type types[3];
  Shape shapes[3];
  Product product;
} Signature;

typedef struct {
  Signature signature;
  NodeList products;
  Vertex *vertex; // of them all, if they share an operand
  int arrived;    // in the new graph
} Stack;

typedef struct {
  Node *node;
  Vertex vertex;
  int uses;
  const Node *sum; // the last of the additions that lead on from here and have no other use; or NULL
  bool is_swapped; // the signature has the operands the other way round
  Stack *stack;
} Note;

typedef struct {
  Graph *graph;
  bool at_any_size;
  Note *notes; // by the node's id
  Precedence precedence;
  Map signatures;
  LIST(Stack *) open_stacks; // by the signature's number
} Stacking;

static void take_notes(Stacking *s) {
  const NodeList *nodes = &s->graph->nodes;
  FOR_EACH (node, *nodes) {
    s->notes[node->id] = (Note){.node = node, .vertex.place = node->id};
    for (int i = 0; i < node->operand_count; i++) {
      Note *operand = &s->notes[node->operands[i]->id];
      operand->uses++;
      add_precedence(&s->precedence, &operand->vertex, &s->notes[node->id].vertex);
    }
  }
  for (int id = nodes->count - 1; id >= 0; id--) {
    const Node *node = nodes->items[id];
    for (int i = 0; node->op == OP_ADD && i < node->operand_count; i++)
      if (s->notes[node->operands[i]->id].uses == 1)
        s->notes[node->operands[i]->id].sum = s->notes[id].sum ? s->notes[id].sum : node;
  }
}

// Choosing

static int64_t size_of(const Node *product, int tensor) { return element_count(product_shape(product, tensor)); }

static int dim_labelled(const Product *product, int tensor, const Shape *shape, int label) {
  const int8_t *found = memchr(product->labels[tensor], label, (size_t)shape->rank);
  return found ? (int)(found - product->labels[tensor]) : NONE;
}

// The terms of a sum have on the left the operand that goes with their first dimension.
static bool needs_swap(const Node *node, int shared_tensor) {
  const Product *product = &node->as.product;
  if (shared_tensor != RESULT || !node->shape.rank)
    return shared_tensor == LEFT;
  return dim_labelled(product, LEFT, product_shape(node, LEFT), product->labels[RESULT][0]) == NONE;
}

static int own_tensor(const Note *note, int tensor) {
  return note->is_swapped && tensor != RESULT ? 1 - tensor : tensor;
}

static void sign(Signature *signature, const Note *note, int shared_tensor) {
  const Node *node = note->node;
  memset(signature, 0, sizeof(Signature));
  signature->shared = shared_tensor == RESULT ? note->sum : node->operands[shared_tensor];
  signature->shared_tensor = shared_tensor == RESULT ? RESULT : RIGHT;
  int8_t numbers[MAX_LABELS] = {0}, count = 0; // from 1, which leaves 0 for the stack's own dimension
  for (int tensor = LEFT; tensor <= RESULT; tensor++) {
    int own = own_tensor(note, tensor);
    const Shape *shape = product_shape(node, own);
    signature->types[tensor] = own == RESULT ? node->type : node->operands[own]->type;
    signature->shapes[tensor].rank = shape->rank;
    for (int d = 0; d < shape->rank; d++) {
      int8_t *number = &numbers[node->as.product.labels[own][d]];
      if (!*number)
        *number = ++count;
      signature->shapes[tensor].dims[d] = shape->dims[d];
      signature->product.labels[tensor][d] = *number;
    }
  }
}

static bool can_be_stacked(const Node *node) {
  if (node->op != OP_PRODUCT || node->as.product.window_count)
    return false;
  return max_of(node->shape.rank, max_of(product_shape(node, LEFT)->rank, product_shape(node, RIGHT)->rank)) < MAX_RANK;
}

// The largest tensor that may be shared; tests also try a sum that is small.
static int tensor_to_share(const Stacking *s, const Note *note) {
  const Node *node = note->node;
  int operand = size_of(node, LEFT) > size_of(node, RIGHT) ? LEFT : RIGHT;
  bool is_lone = s->notes[node->operands[operand]->id].uses == 1;
  return note->sum && (size_of(node, RESULT) > size_of(node, operand) || (s->at_any_size && is_lone)) ? RESULT
                                                                                                      : operand;
}

static bool is_bound_by_memory(const Node *node, int shared_tensor) {
  int64_t shared = size_of(node, shared_tensor), rows = count_product_terms(node) / shared;
  if (shared_tensor != RESULT)
    return shared >= MIN_OPERAND && rows <= MAX_ROWS_OF_OPERAND;
  return shared >= MIN_SUM && rows <= (shared >= UNCACHED_SUM ? 2 * MAX_ROWS_OF_SUM : MAX_ROWS_OF_SUM);
}

// Stacks live longer than their pieces would, so together they may be no larger than the shared tensor.
static int64_t most_to_stack(const Stacking *s, const Node *node, int shared_tensor) {
  int64_t shared = size_of(node, shared_tensor);
  int64_t own = size_of(node, LEFT) + size_of(node, RIGHT) + size_of(node, RESULT) - shared;
  if (s->at_any_size)
    return MAX_ELEMENTS / own;
  return is_bound_by_memory(node, shared_tensor) && shared >= MIN_RATIO * own ? shared / own : 0;
}

// Products that share an operand must be able to run at one time.
static bool join_in_time(Stacking *s, Stack *stack, Note *note) {
  for (int i = 0; i < note->node->operand_count; i++)
    if (s->notes[note->node->operands[i]->id].stack == stack)
      return false;
  bool is_later = stack->vertex->place < note->vertex.place;
  Vertex *first = is_later ? stack->vertex : &note->vertex, *second = is_later ? &note->vertex : stack->vertex;
  if (!merge_vertices(&s->precedence, first, second))
    return false;
  stack->vertex = second;
  return true;
}

// True if the product has joined another.
static bool find_stack(Stacking *s, Note *note) {
  Arena *arena = s->precedence.arena;
  Node *node = note->node;
  int shared_tensor = tensor_to_share(s, note);
  int64_t most = most_to_stack(s, node, shared_tensor);
  if (most < 2)
    return false;
  Signature signature;
  note->is_swapped = needs_swap(node, shared_tensor);
  sign(&signature, note, shared_tensor);
  int number = map_number(arena, &s->signatures, &signature, sizeof(signature));
  if (number == s->open_stacks.count)
    PUSH(arena, s->open_stacks, NULL);
  Stack *stack = s->open_stacks.items[number];
  bool joins = stack && stack->products.count < most && (shared_tensor == RESULT || join_in_time(s, stack, note));
  if (!joins) {
    stack = s->open_stacks.items[number] = NEW(arena, Stack);
    *stack = (Stack){.signature = signature, .vertex = &note->vertex};
  }
  note->stack = stack;
  PUSH(arena, stack->products, node);
  return joins;
}

// Rebuilding

// The stack's dimension follows the last that the shared tensor lacks. Then the two can run as one loop, even if that
// is a batch.
static int stacked_dim(const Signature *signature, int tensor) {
  const Product *product = &signature->product;
  int shared = signature->shared_tensor, dim = signature->shapes[tensor].rank;
  while (dim > 0 && dim_labelled(product, shared, &signature->shapes[shared], product->labels[tensor][dim - 1]) != NONE)
    dim--;
  return dim;
}

static void insert_dim(Shape *shape, int8_t *labels, int dim, int64_t size) {
  for (int d = shape->rank++; d > dim; d--) {
    shape->dims[d] = shape->dims[d - 1];
    labels[d] = labels[d - 1];
  }
  shape->dims[dim] = fixed_dim(size);
  labels[dim] = 0;
}

static Node *operand_of(const Stacking *s, const Node *product, int tensor, Node *const *rebuilt) {
  return rebuilt[product->operands[own_tensor(&s->notes[product->id], tensor)]->id];
}

static Node *stack_operands(const Stacking *s, Graph *graph, const Stack *stack, int tensor, Product *product,
                            Node *const *rebuilt) {
  if (tensor == stack->signature.shared_tensor)
    return operand_of(s, stack->products.items[0], tensor, rebuilt);
  int dim = stacked_dim(&stack->signature, tensor);
  Shape piece = stack->signature.shapes[tensor];
  insert_dim(&piece, product->labels[tensor], dim, 1);
  NodeList pieces = {0};
  FOR_EACH (node, stack->products)
    PUSH(s->precedence.arena, pieces, build_spread(graph, operand_of(s, node, tensor, rebuilt), &piece, bit(dim)));
  return build_concat(graph, dim, pieces.count, pieces.items);
}

// Each term of a sum is zero, but for the last to arrive, which is them all.
static void rebuild_stacked(const Stacking *s, Graph *graph, const Note *note, Node **rebuilt) {
  Stack *stack = note->stack;
  bool is_sum = stack->signature.shared_tensor == RESULT;
  if (is_sum && ++stack->arrived < stack->products.count) {
    rebuilt[note->node->id] = build_number_like(graph, note->node, -0.0);
    return;
  }
  Product product = stack->signature.product;
  Node *left = stack_operands(s, graph, stack, LEFT, &product, rebuilt);
  Node *right = stack_operands(s, graph, stack, RIGHT, &product, rebuilt);
  Shape shape = note->node->shape;
  if (is_sum) {
    rebuilt[note->node->id] = build_product(graph, left, right, &shape, &product);
    return;
  }
  int dim = stacked_dim(&stack->signature, RESULT), place = 0;
  insert_dim(&shape, product.labels[RESULT], dim, stack->products.count);
  Node *results = build_product(graph, left, right, &shape, &product);
  FOR_EACH (node, stack->products)
    rebuilt[node->id] = build_reshape(graph, build_slice(graph, results, dim, place++, 1), &node->shape);
}

static Graph *rebuild(const Stacking *s) {
  Arena *arena = s->precedence.arena;
  int count = s->graph->nodes.count;
  const Note **placed = NEW_ARRAY(arena, const Note *, count);
  for (int id = 0; id < count; id++)
    if (!s->notes[id].vertex.merged_into)
      placed[s->notes[id].vertex.place] = &s->notes[id];
  Graph *graph = empty_graph_like(s->graph);
  Node **rebuilt = NEW_ARRAY(arena, Node *, count);
  for (int place = 0; place < count; place++) {
    const Note *note = placed[place];
    if (!note)
      continue;
    graph->source = note->node->source;
    if (note->stack && note->stack->products.count > 1)
      rebuild_stacked(s, graph, note, rebuilt);
    else
      rebuilt[note->node->id] = graph_add_like(graph, note->node, rebuilt_operands(note->node, rebuilt, arena));
  }
  return simplify_graph(graph);
}

Graph *stack_products(Graph *graph, bool at_any_size) {
  Arena *arena = arena_create();
  Stacking s = {.graph = graph,
                .at_any_size = at_any_size,
                .notes = NEW_ARRAY(arena, Note, graph->nodes.count),
                .precedence = {.arena = arena}};
  take_notes(&s);
  bool changes = false;
  FOR_EACH (node, graph->nodes)
    changes |= can_be_stacked(node) && find_stack(&s, &s.notes[node->id]);
  Graph *stacked = changes ? rebuild(&s) : graph;
  arena_destroy(arena);
  return stacked;
}
