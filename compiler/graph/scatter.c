#include "graph/scatter.h"

#include "graph/build.h"
#include "graph/views.h"

bool has_scatter(const Graph *graph) {
  FOR_EACH (node, graph->nodes)
    if (is_scatter(node->op))
      return true;
  return false;
}

Bits colliding_dims(const Node *scatter) {
  Bits dims = wide_dims(&scatter->operands[SCATTER_VALUES]->shape);
  for (int d = 0; d < scatter->shape.rank; d++)
    dims &= ~bit(scatter->as.index_dim[d]);
  return dims;
}

bool only_sums_values(const Node *scatter) {
  if (scatter->op != OP_SCATTER_ADD)
    return false;
  const Shape *values = &scatter->operands[SCATTER_VALUES]->shape;
  FOR_EACH_BIT (d, bits_below(scatter->shape.rank) & ~bit(picked_dim(scatter)))
    if (!same_dim(scatter->shape.dims[d], values->dims[scatter->as.index_dim[d]]))
      return false;
  const Node *table = view_base(scatter->operands[SCATTER_TABLE]), *condition = scatter->operands[SCATTER_CONDITION];
  return table->op == OP_CONSTANT && table->as.constant.integer == 0 && condition->op == OP_CONSTANT &&
         condition->as.constant.integer;
}

Node *chain_start(Node *node) {
  while (is_scatter(node->op))
    node = node->operands[SCATTER_TABLE];
  return node;
}

Node *build_unrepeated_index(Graph *graph, const Node *scatter) {
  Node *index = scatter->operands[SCATTER_INDEX];
  Bits repeated = wide_dims(&index->shape) & ~varying_dims(index) & ~colliding_dims(scatter);
  if (!repeated)
    return index;
  Shape shape = index->shape;
  FOR_EACH_BIT (d, repeated)
    shape.dims[d] = fixed_dim(1);
  return index->op == OP_CONSTANT ? build_constant(graph, TYPE_I32, &shape, index->as.constant)
                                  : build_arrange(graph, index->operands[0], &shape, index->as.source_dim);
}
