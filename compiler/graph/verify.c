// The rules that every node and program obeys, before and after each pass.
#include "graph/attention.h"
#include "graph/loops.h"
#include "graph/scatter.h"
#include "graph/views.h"

static bool is_like(const Node *node, Type type, const Shape *shape) {
  return arithmetic_type(node->type) == arithmetic_type(type) && same_shape(&node->shape, shape);
}

static bool accepts_type(Op op, Type type) {
  if (is_comparison(op) || op == OP_MIN || op == OP_MAX || op == OP_SELECT || op == OP_COPY || op == OP_DETACH)
    return true;
  if (op == OP_NEG || op == OP_ABS || op == OP_RELU || op == OP_ADD || op == OP_SUB || op == OP_MUL)
    return type != TYPE_BOOL;
  if (op == OP_QUOTIENT)
    return type != TYPE_BOOL && !is_float(type);
  return is_float(type);
}

static const char *check_elementwise(const Node *node) {
  Node *const *in = node->operands;
  for (int i = 0; i < node->operand_count; i++)
    REQUIRE(same_shape(&in[i]->shape, &node->shape));
  if (node->op == OP_CAST)
    return NULL;
  if (is_random(node->op)) {
    REQUIRE(in[0]->type == TYPE_I64 && in[1]->type == TYPE_I64 && in[2]->type == TYPE_I32 && is_float(node->type));
    return NULL;
  }
  Type type = arithmetic_type(in[node->operand_count - 1]->type);
  REQUIRE(accepts_type(node->op, type));
  REQUIRE(arithmetic_type(node->type) == (is_comparison(node->op) ? TYPE_BOOL : type));
  for (int i = 0; i < node->operand_count; i++)
    REQUIRE(arithmetic_type(in[i]->type) == (node->op == OP_SELECT && i == 0 ? TYPE_BOOL : type));
  return NULL;
}

static const char *check_view(const Node *node) {
  const Shape *from = &node->operands[0]->shape, *to = &node->shape;
  REQUIRE(node->type == node->operands[0]->type);
  if (node->op == OP_RESHAPE) {
    REQUIRE(find_reshape_runs(node, &(Regrouping){0}));
  } else if (node->op == OP_SLICE) {
    int dim = node->as.slice.dim;
    Shape kept = shape_without(from, bit(dim)), got = shape_without(to, bit(dim));
    REQUIRE(same_shape(&kept, &got) && !follows_rows(from->dims[dim]) && !follows_rows(to->dims[dim]));
    REQUIRE(node->as.slice.start >= 0 && node->as.slice.start + to->dims[dim].size <= from->dims[dim].size);
  } else {
    Bits used = 0;
    for (int d = 0; d < to->rank; d++) {
      int source = node->as.source_dim[d];
      REQUIRE(source == NONE || (!has_bit(used, source) && same_dim(from->dims[source], to->dims[d])));
      used |= bit(source);
    }
    REQUIRE(used == wide_dims(from));
  }
  return NULL;
}

static const char *check_reduction(const Node *node) {
  const Node *x = node->operands[0];
  Shape rest = shape_without(&x->shape, node->as.reduced);
  REQUIRE(node->as.reduced != 0 && node->as.reduced <= bits_below(x->shape.rank));
  REQUIRE(is_like(node, x->type, &rest));
  REQUIRE(node->op != OP_REDUCE_SUM || type_bytes(x->type) > 1);
  return NULL;
}

static const char *check_product(const Node *node) {
  const Product *product = &node->as.product;
  Bits owners[MAX_LABELS] = {0};
  Dim sizes[MAX_LABELS] = {0};
  REQUIRE(is_float(node->type) && is_float(node->operands[LEFT]->type) && is_float(node->operands[RIGHT]->type));
  for (int tensor = LEFT; tensor <= RESULT; tensor++) {
    const Shape *shape = product_shape(node, tensor);
    for (int d = 0; d < shape->rank; d++) {
      int label = product->labels[tensor][d];
      REQUIRE(label >= 0 && label < MAX_LABELS && !has_bit(owners[label], tensor));
      REQUIRE(!owners[label] || same_dim(sizes[label], shape->dims[d]));
      owners[label] |= bit(tensor);
      sizes[label] = shape->dims[d];
    }
  }
  Bits windowed = 0;
  for (int w = 0; w < product->window_count; w++) {
    Window window = product->windows[w];
    REQUIRE((owners[window.input] | owners[window.output] | owners[window.tap]) == bits_below(3));
    REQUIRE(window.stride >= 1 && window.dilation >= 1);
    windowed |= bit(window.input) | bit(window.output) | bit(window.tap);
  }
  for (int label = 0; label < MAX_LABELS; label++) {
    REQUIRE(has_bit(windowed, label) == (__builtin_popcount(owners[label]) == 1));
    REQUIRE(!has_bit(windowed, label) || !follows_rows(sizes[label]));
  }
  return NULL;
}

static const char *check_concat(const Node *node) {
  int dim = node->as.concat_dim;
  Shape piece = node->shape;
  int64_t total = 0;
  for (int i = 0; i < node->operand_count; i++) {
    piece.dims[dim] = fixed_dim(node->operands[i]->shape.dims[dim].size);
    REQUIRE(is_like(node->operands[i], node->type, &piece));
    total += piece.dims[dim].size;
  }
  REQUIRE(same_dim(node->shape.dims[dim], fixed_dim(total)));
  return NULL;
}

static const char *check_indexed(const Node *node, const Node *table, const Node *values) {
  REQUIRE(is_like(node->operands[1], TYPE_I32, &values->shape) &&
          arithmetic_type(table->type) == arithmetic_type(values->type));
  Bits used = 0;
  for (int d = 0; d < table->shape.rank; d++) {
    int along = node->as.index_dim[d];
    REQUIRE(along == NONE ||
            (along < values->shape.rank && never_exceeds(values->shape.dims[along], table->shape.dims[d])));
    used |= bit(along);
  }
  REQUIRE(__builtin_popcount(used) == table->shape.rank - 1);
  return NULL;
}

static const char *check_scatter(const Node *node) {
  REQUIRE(is_like(node->operands[SCATTER_TABLE], node->type, &node->shape));
  REQUIRE(is_like(node->operands[SCATTER_CONDITION], TYPE_BOOL, &(Shape){0}));
  REQUIRE(node->op == OP_SCATTER_COPY || node->type != TYPE_BOOL);
  return check_indexed(node, node, node->operands[SCATTER_VALUES]);
}

static const char *check_sort(const Node *node) {
  int dim = node->as.sort.dim;
  Shape shape = node->operands[0]->shape;
  REQUIRE(dim >= 0 && dim < shape.rank);
  Dim count = node->shape.dims[dim];
  REQUIRE(same_dim(count, shape.dims[dim]) || (!is_dynamic(count) && count.size <= shape.dims[dim].size));
  shape.dims[dim] = count;
  REQUIRE(is_like(node, TYPE_I32, &shape));
  return NULL;
}

static bool covers_scores(const Node *x, const Shape *scores) {
  bool covers = x->shape.rank == scores->rank;
  for (int d = 0; covers && d < scores->rank; d++)
    covers = same_dim(x->shape.dims[d], scores->dims[d]) || same_dim(x->shape.dims[d], fixed_dim(1));
  return covers;
}

static const char *check_attention(const Node *node) {
  Node *const *in = node->operands;
  int rank = in[QUERY]->shape.rank, part = node->as.attention.part;
  REQUIRE(rank >= 2 && in[KEY]->shape.rank == rank && in[VALUE]->shape.rank == rank);
  REQUIRE(part >= 0 && part < ATTENTION_PARTS && is_float(node->as.attention.precision));
  REQUIRE(!is_dynamic(width_of(in[QUERY])) && !is_dynamic(width_of(in[VALUE])));
  Shape own = shape_of_part(node->op, in, part), scores = shape_of_scores(in[QUERY], in[KEY]), keys = in[QUERY]->shape;
  keys.dims[rank - 2] = length_of(in[KEY]);
  REQUIRE(is_like(node, TYPE_F32, &own) && is_float(in[QUERY]->type) && is_like(in[KEY], TYPE_F32, &keys));
  keys.dims[rank - 1] = width_of(in[VALUE]);
  REQUIRE(is_like(in[VALUE], TYPE_F32, &keys));
  REQUIRE(covers_scores(in[MASK], &scores) && (is_float(in[MASK]->type) || in[MASK]->type == TYPE_BOOL));
  REQUIRE(covers_scores(in[FACTORS], &scores) && is_float(in[FACTORS]->type));
  for (int i = UPSTREAM; i < node->operand_count; i++) {
    Shape shape = shape_of_part(OP_ATTENTION, in, i == UPSTREAM ? PART_OUTPUT : PART_PEAK);
    REQUIRE(is_like(in[i], TYPE_F32, &shape));
  }
  return NULL;
}

static const char *check_exchange(const Node *node) {
  REQUIRE(node->type == TYPE_F32 || node->type == TYPE_I32 || node->type == TYPE_I64);
  REQUIRE(op_kind(node->as.combiner) == KIND_REDUCTION && !has_rows(&node->shape));
  REQUIRE(is_like(node->operands[0], node->type, &node->shape));
  return NULL;
}

static const char *check_structured(const Node *node) {
  if (is_exchange(node->op))
    return check_exchange(node);
  if (is_attention(node->op))
    return check_attention(node);
  if (node->op == OP_PRODUCT)
    return check_product(node);
  if (node->op == OP_CONCAT)
    return check_concat(node);
  if (node->op == OP_GATHER)
    return check_indexed(node, node->operands[0], node);
  if (is_scatter(node->op))
    return check_scatter(node);
  if (node->op == OP_SORT)
    return check_sort(node);
  REQUIRE(is_float(node->type) && node->shape.rank >= 1);
  REQUIRE(is_like(node->operands[0], node->type, &node->shape) && is_like(node->operands[1], node->type, &node->shape));
  return NULL;
}

static const char *check_boundary(const Node *node) {
  if (node->op == OP_INPUT || node->op == OP_OUTPUT)
    REQUIRE(is_like(node, node->as.argument->type, &node->as.argument->shape));
  if (node->op == OP_VARIABLE || node->op == OP_ASSIGN)
    REQUIRE(is_like(node, node->as.variable->type, &node->as.variable->shape));
  if (node->op == OP_VARIABLE || node->op == OP_ASSIGN || node->op == OP_TABLE)
    REQUIRE(!has_dynamic_dim(&node->shape));
  REQUIRE(node->operand_count == 0 || is_like(node->operands[0], node->type, &node->shape));
  REQUIRE(node->operand_count == 0 || !is_narrow(node->type) || node->operands[0]->type == node->type);
  return NULL;
}

const char *check_node(const Node *node) {
  REQUIRE(op_operand_count(node->op) == NONE || node->operand_count == op_operand_count(node->op));
  REQUIRE(node->shape.rank >= 0 && node->shape.rank <= MAX_RANK);
  for (int d = 0; d < node->shape.rank; d++)
    REQUIRE(node->shape.dims[d].size >= 1);
  OpKind kind = op_kind(node->op);
  REQUIRE(!is_narrow(node->type) || never_rounds(node->op) || node->op == OP_CAST || kind == KIND_LEAF ||
          kind == KIND_LOOP || kind == KIND_EFFECT);
  switch (kind) {
  case KIND_LEAF:
  case KIND_EFFECT: return check_boundary(node);
  case KIND_ELEMENTWISE: return check_elementwise(node);
  case KIND_VIEW: return check_view(node);
  case KIND_REDUCTION: return check_reduction(node);
  case KIND_STRUCTURED: return check_structured(node);
  case KIND_LOOP: return check_loop_node(node);
  }
  __builtin_unreachable();
}

static const char *check_place(const Graph *graph, const Node *node, int id, bool *assigned) {
  REQUIRE(node->id == id);
  for (int i = 0; i < node->operand_count; i++) {
    const Node *operand = node->operands[i];
    REQUIRE(operand->id < id && graph->nodes.items[operand->id] == operand && op_kind(operand->op) != KIND_EFFECT);
  }
  for (int d = 0; d < node->shape.rank; d++)
    REQUIRE(size_at(node->shape.dims[d], largest_sizes(graph)) == node->shape.dims[d].size);
  if (node->op == OP_ASSIGN) {
    REQUIRE(!assigned[node->as.variable->index]);
    assigned[node->as.variable->index] = true;
  }
  return check_node(node);
}

static void verify_node(const Graph *graph, int id, const char *pass, const char *problem) {
  if (problem)
    internal_error("after %s: %s, %%%d = %s: %s", pass, graph->name, id, op_name(graph->nodes.items[id]->op), problem);
}

static void verify_graph(const Program *program, const Graph *graph, const char *pass) {
  Arena *arena = arena_create();
  bool *assigned = NEW_ARRAY(arena, bool, program->variables.count);
  for (int id = 0; id < graph->nodes.count; id++)
    verify_node(graph, id, pass, check_place(graph, graph->nodes.items[id], id, assigned));
  Nesting nest = find_loops(arena, graph);
  FOR_EACH (node, graph->nodes)
    verify_node(graph, node->id, pass, check_nesting(&nest, node));
  arena_destroy(arena);
}

void verify_program(const Program *program, const char *pass) {
  verify_graph(program, program->initializer, pass);
  if (program->refresher)
    verify_graph(program, program->refresher, pass);
  FOR_EACH (graph, program->functions)
    verify_graph(program, graph, pass);
}
