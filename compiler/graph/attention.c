#include "graph/attention.h"

Shape shape_of_scores(const Node *query, const Node *key) {
  Shape shape = query->shape;
  shape.dims[shape.rank - 1] = length_of(key);
  return shape;
}

Shape shape_of_part(Op op, Node *const *operands, int part) {
  if (op == OP_ATTENTION_GRADIENT)
    return operands[part]->shape;
  Shape shape = operands[QUERY]->shape;
  if (part != PART_OUTPUT)
    return shape_without(&shape, bit(shape.rank - 1));
  shape.dims[shape.rank - 1] = width_of(operands[VALUE]);
  return shape;
}

bool has_effect(const Node *attention, int operand) {
  const Node *x = attention->operands[operand];
  if (x->op != OP_CONSTANT)
    return true;
  return x->type == TYPE_BOOL ? !x->as.constant.integer : x->as.constant.real != (operand == FACTORS);
}

bool are_parts_of_one(const Node *a, const Node *b) {
  const Attention *of_a = &a->as.attention, *of_b = &b->as.attention;
  bool same = a->op == b->op && is_attention(a->op) && of_a->part != of_b->part && of_a->scale == of_b->scale &&
              of_a->precision == of_b->precision && of_a->is_causal == of_b->is_causal;
  for (int i = 0; same && i < a->operand_count; i++)
    same = a->operands[i] == b->operands[i];
  return same;
}

static int64_t count_scores(const Node *node) {
  const Node *query = node->operands[QUERY];
  int64_t queries = length_of(query).size, keys = length_of(node->operands[KEY]).size;
  int64_t square = node->as.attention.is_causal ? min_of(queries, keys) : 0;
  int64_t matrices = element_count(&query->shape) / queries / width_of(query).size;
  return matrices * (square * (square + 1) / 2 + (queries - square) * keys);
}

int64_t count_attention_flops(const Node *node) {
  int64_t width = width_of(node->operands[QUERY]).size, value_width = width_of(node->operands[VALUE]).size;
  int64_t forward[] = {[PART_OUTPUT] = width + value_width, [PART_PEAK] = 0, [PART_INVERSE_SUM] = 0};
  int64_t backward[] = {[QUERY] = width + value_width, [KEY] = width, [VALUE] = value_width};
  return 2 * count_scores(node) * (node->op == OP_ATTENTION ? forward : backward)[node->as.attention.part];
}
