// Puts a function's groups in order. They keep the program's order, except that one which needs little scratch
// runs as soon as it can: a weight's update then follows its gradient while that is in cache, and frees it.
#include "schedule/groups.h"
#include "schedule/views.h"

enum { NEGLIGIBLE_BYTES = 64 };

static int64_t bytes_of(const Node *node) { return element_count(&node->shape) * type_bytes(node->type); }

// A weight's gradient that must wait for clipping is still smaller than the activations that it would keep alive.
static int64_t allowance(const Grouping *grouping, const Group *group) {
  int64_t bytes = NEGLIGIBLE_BYTES;
  for (int side = LEFT; group->anchor && group->anchor->op == OP_PRODUCT && side <= RIGHT; side++) {
    const Node *operand = view_base(group->anchor->operands[side]);
    if (!group_of(grouping, operand))
      return NEGLIGIBLE_BYTES;
    bytes = max_of(bytes, bytes_of(operand) / 2);
  }
  return bytes;
}

static bool is_frugal(const Grouping *grouping, const Group *group) {
  FOR_EACH (node, group->members) {
    bool is_assigned = false;
    FOR_EACH (use, member_of(grouping, node)->uses)
      is_assigned |= use.user->op == OP_ASSIGN && group_of(grouping, use.user) == group;
    if (escapes(grouping, node) && !is_assigned && bytes_of(node) > allowance(grouping, group))
      return false;
  }
  return true;
}

GroupList order_groups(Grouping *grouping) {
  Arena *arena = grouping->graph->arena;
  int place_count = 2 * grouping->graph->nodes.count;
  Group **placed = NEW_ARRAY(arena, Group *, place_count); // those yet to run
  int *waits = NEW_ARRAY(arena, int, place_count);
  FOR_EACH (node, grouping->graph->nodes) {
    Group *group = group_of(grouping, node);
    if (!group || placed[group->vertex.place])
      continue;
    tidy_edges(&grouping->precedence, &group->vertex);
    placed[group->vertex.place] = group;
    waits[group->vertex.place] = group->vertex.before.count;
  }

  GroupList order = {0};
  for (int place = 0; place < place_count; place++) // these wait for nothing, and others may wait for them
    if (placed[place] && !waits[place] && is_frugal(grouping, placed[place])) {
      PUSH(arena, order, placed[place]);
      placed[place] = NULL;
    }
  for (int place = 0, done = 0; place < place_count || done < order.count;) {
    if (done == order.count) {
      if (placed[place])
        PUSH(arena, order, placed[place]);
      placed[place++] = NULL;
      continue;
    }
    const Group *finished = order.items[done++];
    FOR_EACH (next, finished->vertex.after)
      if (--waits[next->place] == 0 && is_frugal(grouping, (Group *)next)) {
        PUSH(arena, order, (Group *)next);
        placed[next->place] = NULL;
      }
  }
  return order;
}
