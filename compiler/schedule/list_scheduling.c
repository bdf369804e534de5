// List scheduling: puts a function's groups in order. They keep the program's order, except that a group which needs
// little scratch runs as soon as it is ready.
//
//   before:  gradient of w2;   gradient of w1;   update w2;   update w1
//   after:   gradient of w2;   update w2;   gradient of w1;   update w1
//
// Each update then finds its gradient in cache, and frees that memory early.
#include "schedule/groups.h"
#include "schedule/views.h"

enum {
  NEGLIGIBLE_BYTES = 64, // any group may run early if each value that it stores is no larger
  MIN_SHRINK_FACTOR = 2, // and a product may, if its result is this many times smaller than an operand in scratch
};

static int64_t bytes_of(const Node *node) { return element_count(&node->shape) * type_bytes(node->type); }

// The largest value that a group may store and still run early. A weight's gradient may have to be stored until
// clipping, but computing it early frees activations that are larger.
static int64_t max_early_bytes(const Grouping *grouping, const Group *group) {
  int64_t bytes = NEGLIGIBLE_BYTES;
  for (int side = LEFT; group->anchor && group->anchor->op == OP_PRODUCT && side <= RIGHT; side++) {
    const Node *operand = view_base(group->anchor->operands[side]);
    if (!group_of(grouping, operand))
      return NEGLIGIBLE_BYTES;
    bytes = max_of(bytes, bytes_of(operand) / MIN_SHRINK_FACTOR);
  }
  return bytes;
}

static bool runs_early(const Grouping *grouping, const Group *group) {
  FOR_EACH (node, group->members) {
    bool is_assigned = false;
    FOR_EACH (use, member_of(grouping, node)->uses)
      is_assigned |= overwrites(use.user) && group_of(grouping, use.user) == group;
    if (escapes(grouping, node) && !is_assigned && bytes_of(node) > max_early_bytes(grouping, group))
      return false;
  }
  return true;
}

// Each loop's groups move down to its end, so that they are consecutive. Only the loop's results depend on them.
static GroupList gather_loops(const Grouping *grouping, const GroupList *order) {
  Arena *arena = grouping->graph->arena;
  GroupList outside = {0}, *bodies = NEW_ARRAY(arena, GroupList, grouping->graph->nodes.count); // by the loop's id
  FOR_EACH (group, *order) {
    const Node *loop = group->loop;
    PUSH(arena, *(loop ? &bodies[loop->id] : &outside), group);
    if (!loop || !group->anchor || group->anchor->op != OP_END_LOOP)
      continue;
    FOR_EACH (member, bodies[loop->id])
      PUSH(arena, *(outer_loop(loop) ? &bodies[outer_loop(loop)->id] : &outside), member);
  }
  return outside;
}

GroupList order_groups(Grouping *grouping) {
  Arena *arena = grouping->graph->arena;
  int place_count = 2 * grouping->graph->nodes.count;      // assignments are placed after all other nodes
  Group **placed = NEW_ARRAY(arena, Group *, place_count); // those yet to run
  int *waits = NEW_ARRAY(arena, int, place_count);         // the predecessors that are yet to run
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
    if (placed[place] && !waits[place] && runs_early(grouping, placed[place])) {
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
      if (--waits[next->place] == 0 && runs_early(grouping, (Group *)next)) {
        PUSH(arena, order, (Group *)next);
        placed[next->place] = NULL;
      }
  }
  return gather_loops(grouping, &order);
}
