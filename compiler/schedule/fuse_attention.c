#include "schedule/fuse_attention.h"

#include "schedule/views.h"

enum {
  MAX_SCORE_COST = 160, // of an expression that attention computes for each score, along its dearest path
  SCORE_NODE_COST = 10, // added for each of its levels, as lowering walks shared operands again
};

void inline_score_operands(Grouping *grouping, const bool *in_memory) {
  const Graph *graph = grouping->graph;
  int *cost = NEW_ARRAY(graph->arena, int, graph->nodes.count); // of the dearest way from a score to the node
  bool *has_other_use = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  for (int id = graph->nodes.count - 1; id >= 0; id--) {
    Node *node = graph->nodes.items[id];
    bool is_view = op_kind(node->op) == KIND_VIEW;
    bool is_square = __builtin_popcount(wide_dims(&node->shape)) >= 2; // others are cheaper to store
    bool is_inlined = op_kind(node->op) == KIND_ELEMENTWISE && node->op != OP_COPY && is_square && cost[id] > 0 &&
                      cost[id] + op_cost(node->op) <= MAX_SCORE_COST && !has_other_use[id] && !in_memory[id];
    member_of(grouping, node)->inlined |= is_inlined;
    for (int i = 0; !is_view && i < node->operand_count; i++) {
      int base = view_base(node->operands[i])->id;
      if (is_inlined || is_for_each_score((Use){node, i}))
        cost[base] = (int)max_of(cost[base], cost[id] + op_cost(node->op) + SCORE_NODE_COST);
      else
        has_other_use[base] = true;
    }
  }
}

bool join_other_parts(Grouping *grouping, Node *node) {
  FOR_EACH (use, member_of(grouping, view_base(node->operands[QUERY]))->uses) {
    Group *group = group_of(grouping, use.user);
    bool is_missing = true;
    FOR_EACH (part, group->members)
      is_missing &= are_parts_of_one(part, node);
    if (is_missing) {
      member_of(grouping, node)->group = group;
      PUSH(grouping->graph->arena, group->members, node);
      return true;
    }
  }
  return false;
}

bool merge_into_attention(Grouping *grouping, Node *copy) {
  Group *own = group_of(grouping, copy);
  if ((copy->op != OP_COPY && copy->op != OP_CAST) || !own || own->members.count > 1 || !is_pointwise((Use){copy, 0}))
    return false;
  const Node *source = view_base(copy->operands[0]);
  Group *attention = group_of(grouping, source);
  if (!attention || !attention->anchor || !is_attention(attention->anchor->op) || is_statistic(source) ||
      element_count(&source->shape) != element_count(&copy->shape) ||
      !merge_vertices(&grouping->precedence, &attention->vertex, &own->vertex))
    return false;
  own->anchor = attention->anchor; // the consumer's vertex is the one that stays
  own->members.count = 0;
  FOR_EACH (member, attention->members) {
    member_of(grouping, member)->group = own;
    PUSH(grouping->graph->arena, own->members, member);
  }
  PUSH(grouping->graph->arena, own->members, copy);
  return true;
}
