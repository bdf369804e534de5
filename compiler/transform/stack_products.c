// Product stacking, also known as combining parallel matmuls: products that share a large tensor become one product,
// which passes over that tensor once. They may share an operand, or be the terms of one sum, as in the gradient of a
// weight that is used several times.
//
//   before:  y1 = x1 @ w;   y2 = x2 @ w          dw = x1' @ g1 + x2' @ g2
//   after:   [y1; y2] = [x1; x2] @ w             dw = [x1; x2]' @ [g1; g2]
#include "graph/build.h"
#include "graph/loops.h"
#include "support/map.h"
#include "support/precedence.h"
#include "transform/transform.h"

#include <string.h>

// Stacking pays only where memory traffic for the shared tensor limits the speed. A smaller tensor stays in cache, and
// a product with more rows (multiply-adds for each shared element) is limited by arithmetic.
enum {
  MIN_SUM_ELEMENTS = 1 << 15,
  MAX_ROWS_OF_SUM = 8,
  UNCACHED_SUM_ELEMENTS = 1 << 19,
  MAX_ROWS_OF_UNCACHED_SUM = 2 * MAX_ROWS_OF_SUM,
  MIN_OPERAND_ELEMENTS = 1 << 18,
  MAX_ROWS_OF_OPERAND = 2,
  MIN_SIZE_RATIO = 8, // of the shared tensor to the two others, which stacking copies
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
  Vertex *vertex; // their merged vertex, if they share an operand
  int visited;    // of the products, while the graph is rebuilt
} Stack;

typedef struct {
  Node *node;
  Vertex vertex;
  int uses;
  const Node *sum; // the root of the tree of single-use additions that this is a term of, or NULL
  bool is_swapped; // the signature has the operands the other way round
  Stack *stack;
} NodeInfo;

typedef struct {
  Graph *graph;
  bool at_any_size;
  NodeInfo *infos; // by the node's id
  Nesting nest;
  Precedence precedence;
  Map signatures;
  LIST(Stack *) open_stacks; // by the signature's number
} Stacking;

static void analyze_uses(Stacking *s) {
  const NodeList *nodes = &s->graph->nodes;
  FOR_EACH (node, *nodes) {
    s->infos[node->id] = (NodeInfo){.node = node, .vertex.place = node->id};
    for (int i = 0; i < node->operand_count; i++) {
      NodeInfo *operand = &s->infos[node->operands[i]->id];
      operand->uses++;
      add_precedence(&s->precedence, &operand->vertex, &s->infos[node->id].vertex);
    }
  }
  for (int id = nodes->count - 1; id >= 0; id--) {
    const Node *node = nodes->items[id], *loop = s->nest.loop[id];
    if (loop)
      add_precedence(&s->precedence, &s->infos[id].vertex, &s->infos[s->nest.partner[loop->id]->id].vertex);
    for (int i = 0; node->op == OP_ADD && i < node->operand_count; i++)
      if (s->infos[node->operands[i]->id].uses == 1)
        s->infos[node->operands[i]->id].sum = s->infos[id].sum ? s->infos[id].sum : node;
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

static int own_tensor(const NodeInfo *info, int tensor) {
  return info->is_swapped && tensor != RESULT ? 1 - tensor : tensor;
}

static void compute_signature(Signature *signature, const NodeInfo *info, int shared_tensor) {
  const Node *node = info->node;
  memset(signature, 0, sizeof(Signature));
  signature->shared = shared_tensor == RESULT ? info->sum : node->operands[shared_tensor];
  signature->shared_tensor = shared_tensor == RESULT ? RESULT : RIGHT;
  signature->product.allows_tf32 = node->as.product.allows_tf32;
  int8_t numbers[MAX_LABELS] = {0}, count = 0; // from 1, which leaves 0 for the stack's own dimension
  for (int tensor = LEFT; tensor <= RESULT; tensor++) {
    int own = own_tensor(info, tensor);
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
static int tensor_to_share(const Stacking *s, const NodeInfo *info) {
  const Node *node = info->node;
  int operand = size_of(node, LEFT) > size_of(node, RIGHT) ? LEFT : RIGHT;
  bool has_one_use = s->infos[node->operands[operand]->id].uses == 1;
  return info->sum && (size_of(node, RESULT) > size_of(node, operand) || (s->at_any_size && has_one_use)) ? RESULT
                                                                                                          : operand;
}

static bool is_bound_by_memory(const Node *node, int shared_tensor) {
  int64_t shared = size_of(node, shared_tensor), rows = count_product_terms(node) / shared;
  if (shared_tensor != RESULT)
    return shared >= MIN_OPERAND_ELEMENTS && rows <= MAX_ROWS_OF_OPERAND;
  return shared >= MIN_SUM_ELEMENTS &&
         rows <= (shared >= UNCACHED_SUM_ELEMENTS ? MAX_ROWS_OF_UNCACHED_SUM : MAX_ROWS_OF_SUM);
}

// The most products in one stack. Stacked tensors live longer than their pieces would, so together they may be no
// larger than the shared tensor.
static int64_t most_to_stack(const Stacking *s, const Node *node, int shared_tensor) {
  int64_t shared = size_of(node, shared_tensor);
  int64_t own = size_of(node, LEFT) + size_of(node, RIGHT) + size_of(node, RESULT) - shared;
  if (s->at_any_size)
    return MAX_ELEMENTS / own;
  return is_bound_by_memory(node, shared_tensor) && shared >= MIN_SIZE_RATIO * own ? shared / own : 0;
}

// Products that share an operand can be stacked only if neither depends on the other.
static bool merge_if_independent(Stacking *s, Stack *stack, NodeInfo *info) {
  for (int i = 0; i < info->node->operand_count; i++)
    if (s->infos[info->node->operands[i]->id].stack == stack)
      return false;
  bool is_later = stack->vertex->place < info->vertex.place;
  Vertex *first = is_later ? stack->vertex : &info->vertex, *second = is_later ? &info->vertex : stack->vertex;
  if (!merge_vertices(&s->precedence, first, second))
    return false;
  stack->vertex = second;
  return true;
}

// True if the product has joined another.
static bool find_stack(Stacking *s, NodeInfo *info) {
  Arena *arena = s->precedence.arena;
  Node *node = info->node;
  int shared_tensor = tensor_to_share(s, info);
  int64_t most = most_to_stack(s, node, shared_tensor);
  if (most < 2)
    return false;
  Signature signature;
  info->is_swapped = needs_swap(node, shared_tensor);
  compute_signature(&signature, info, shared_tensor);
  int number = map_number(arena, &s->signatures, &signature, sizeof(signature));
  if (number == s->open_stacks.count)
    PUSH(arena, s->open_stacks, NULL);
  Stack *stack = s->open_stacks.items[number];
  bool joins =
      stack && stack->products.count < most && (shared_tensor == RESULT || merge_if_independent(s, stack, info));
  if (!joins) {
    stack = s->open_stacks.items[number] = NEW(arena, Stack);
    *stack = (Stack){.signature = signature, .vertex = &info->vertex};
  }
  info->stack = stack;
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
  return rebuilt[product->operands[own_tensor(&s->infos[product->id], tensor)]->id];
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

// The last term of a sum becomes the stacked product. The others become -0, which simplification removes.
static void rebuild_stacked(const Stacking *s, Graph *graph, const NodeInfo *info, Node **rebuilt) {
  Stack *stack = info->stack;
  bool is_sum = stack->signature.shared_tensor == RESULT;
  if (is_sum && ++stack->visited < stack->products.count) {
    rebuilt[info->node->id] = build_number_like(graph, info->node, -0.0);
    return;
  }
  Product product = stack->signature.product;
  Node *left = stack_operands(s, graph, stack, LEFT, &product, rebuilt);
  Node *right = stack_operands(s, graph, stack, RIGHT, &product, rebuilt);
  Shape shape = info->node->shape;
  if (is_sum) {
    rebuilt[info->node->id] = build_product(graph, left, right, &shape, &product);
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
  const NodeInfo **placed = NEW_ARRAY(arena, const NodeInfo *, count);
  for (int id = 0; id < count; id++)
    if (!s->infos[id].vertex.merged_into)
      placed[s->infos[id].vertex.place] = &s->infos[id];
  Graph *graph = empty_graph_like(s->graph);
  Node **rebuilt = NEW_ARRAY(arena, Node *, count);
  for (int place = 0; place < count; place++) {
    const NodeInfo *info = placed[place];
    if (!info)
      continue;
    graph->source = info->node->source;
    if (info->stack && info->stack->products.count > 1)
      rebuild_stacked(s, graph, info, rebuilt);
    else
      rebuilt[info->node->id] = graph_add_like(graph, info->node, rebuilt_operands(info->node, rebuilt, arena));
  }
  return simplify_graph(graph);
}

Graph *stack_products(Graph *graph, bool at_any_size) {
  Arena *arena = arena_create();
  Stacking s = {.graph = graph,
                .at_any_size = at_any_size,
                .infos = NEW_ARRAY(arena, NodeInfo, graph->nodes.count),
                .nest = find_loops(arena, graph),
                .precedence = {.arena = arena}};
  analyze_uses(&s);
  bool changes = false;
  FOR_EACH (node, graph->nodes)
    changes |= !s.nest.loop[node->id] && can_be_stacked(node) && find_stack(&s, &s.infos[node->id]);
  Graph *stacked = changes ? rebuild(&s) : graph;
  arena_destroy(arena);
  return stacked;
}
