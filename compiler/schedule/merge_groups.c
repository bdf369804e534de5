// Fusion legality: which groups may merge. A value can pass in registers only if it is produced and used at the same
// point of the merged loops.
//
//   merges:   for i, j: t[i, j] = exp(x[i, j])   and   for i: s[i] = sum over j of t[i, j]
//   refused:  for i, j: t[i, j] = exp(x[i, j])   and   y = t @ w, which reads each t[i, j] many times
#include "schedule/groups.h"
#include "schedule/views.h"

#include <string.h>

enum {
  MAX_GROUP_MEMBERS = 160, // LLVM's time grows faster than a kernel's size
  MAX_GROUP_COST = 1000,   // for the same reason, in the units of graph/ops.def
};

// For a pointwise use, the user's axis for each dimension of the base.
static void read_axes(const Grouping *grouping, Use use, int8_t axis[MAX_RANK]) {
  const Node *operand = use.user->operands[use.operand];
  memset(axis, NONE, MAX_RANK);
  for (int d = 0; d < operand->shape.rank; d++) {
    int base_dim = operand->op == OP_ARRANGE ? operand->as.source_dim[d] : d;
    if (base_dim != NONE)
      axis[base_dim] = member_of(grouping, use.user)->axis[d];
  }
}

// A proposed merge. The producer's axes are renumbered to match the consumer's.
typedef struct {
  Grouping *grouping;
  Group *producer, *consumer;
  int8_t renamed[MAX_RANK];
  Bits taken;
  int axis_count;
  Dim axes[MAX_RANK];
  Bits row_axes;
} Merge;

static bool rename_axis(Merge *merge, int from, int to) {
  if (merge->renamed[from] == NONE && !has_bit(merge->taken, to)) {
    merge->renamed[from] = (int8_t)to;
    merge->taken |= bit(to);
  }
  return merge->renamed[from] == to;
}

// A value passes in registers only if it is made and used at the same point of the loops.
static bool align_use(Merge *merge, const Node *base, Use use) {
  if (!is_pointwise(use) || feeds_a_loop(base, use))
    return false;
  int8_t made[MAX_RANK], used[MAX_RANK];
  result_axes(merge->grouping, base, made);
  read_axes(merge->grouping, use, used);
  FOR_EACH_BIT (d, wide_dims(&base->shape))
    if (!rename_axis(merge, made[d], used[d]))
      return false;
  return true;
}

static bool align_uses(Merge *merge) {
  FOR_EACH (user, merge->consumer->members)
    for (int i = 0; i < user->operand_count; i++) {
      const Node *base = view_base(user->operands[i]);
      if (group_of(merge->grouping, base) == merge->producer && !align_use(merge, base, (Use){user, i}))
        return false;
    }
  return true;
}

// The producer's other axes pair up with the consumer's by size, or else run inside all of them.
static bool align_other_axes(Merge *merge) {
  bool goes_inside = merge->taken == bits_below(merge->consumer->axis_count);
  for (int from = 0; from < merge->producer->axis_count; from++) {
    Dim size = merge->producer->axes[from];
    if (goes_inside && merge->renamed[from] == NONE)
      merge->axes[merge->axis_count++] = size;
    for (int to = 0; to < merge->axis_count && merge->renamed[from] == NONE; to++)
      if (same_dim(size, merge->axes[to]))
        rename_axis(merge, from, to);
    if (merge->renamed[from] == NONE)
      return false;
  }
  return true;
}

// Each member must run over all axes, over none, or over one common subset: the rows. Rows force their axes to be the
// outer loops, so they are allowed only where a reduction needs that anyway.
static bool find_rows(Merge *merge) {
  Bits all = bits_below(merge->axis_count), producer_rows = 0;
  FOR_EACH_BIT (axis, merge->producer->row_axes)
    producer_rows |= bit(merge->renamed[axis]);
  merge->row_axes = producer_rows ? producer_rows : merge->consumer->row_axes;
  if (merge->row_axes && (merge->producer->anchor || merge->consumer->anchor))
    return false;
  Bits used[] = {merge->taken, bits_below(merge->consumer->axis_count), merge->consumer->row_axes};
  for (int i = 0; i < COUNT_OF(used); i++)
    if (used[i] && used[i] != all && used[i] != merge->row_axes)
      return false;
  const Node *anchor = merge->producer->anchor ? merge->producer->anchor : merge->consumer->anchor;
  return !anchor || __builtin_popcount(wide_dims(&anchor->shape)) == merge->axis_count;
}

static int merged_axis(const Merge *merge, const Node *member, int axis) {
  return axis != NONE && group_of(merge->grouping, member) == merge->producer ? merge->renamed[axis] : axis;
}

// A kernel may overwrite a variable only if each point reads no other element of it than the one that it writes.
static bool can_update_in_place(const Merge *merge, const Node *assignment) {
  const Grouping *grouping = merge->grouping;
  const Node *old = overwritten_by(grouping, assignment);
  if (!old)
    return true;
  FOR_EACH (use, member_of(grouping, old)->uses) {
    const Group *reader = group_of(grouping, use.user);
    if (reader != merge->producer && reader != merge->consumer)
      continue;
    if (!is_pointwise(use))
      return false;
    int8_t read[MAX_RANK];
    read_axes(grouping, use, read);
    for (int d = 0; d < old->shape.rank; d++)
      if (merged_axis(merge, use.user, read[d]) !=
          merged_axis(merge, assignment, member_of(grouping, assignment)->axis[d]))
        return false;
  }
  return true;
}

static bool updates_are_safe(const Merge *merge, const Group *group) {
  FOR_EACH (node, group->members)
    if (overwrites(node) && !can_update_in_place(merge, node))
      return false;
  return true;
}

static bool stays_alone(const Group *group) { return group->anchor && group->anchor->op != OP_PRODUCT; }

static bool might_merge(const Group *a, const Group *b) {
  return a != b && a->loop == b->loop && !stays_alone(a) && !stays_alone(b) && !(a->anchor && b->anchor) &&
         a->members.count + b->members.count <= MAX_GROUP_MEMBERS && a->cost + b->cost <= MAX_GROUP_COST;
}

static void commit_merge(const Merge *merge) {
  Group *from = merge->producer, *into = merge->consumer;
  FOR_EACH (node, from->members) {
    Member *member = member_of(merge->grouping, node);
    for (int d = 0; d < MAX_RANK; d++)
      member->axis[d] = (int8_t)merged_axis(merge, node, member->axis[d]);
    member->group = into;
    PUSH(merge->grouping->graph->arena, into->members, node);
  }
  into->axis_count = merge->axis_count;
  memcpy(into->axes, merge->axes, sizeof(into->axes));
  into->row_axes = merge->row_axes;
  into->anchor = into->anchor ? into->anchor : from->anchor;
  into->cost += from->cost;
}

bool merge_groups(Grouping *grouping, Group *a, Group *b) {
  if (!might_merge(a, b))
    return false;
  bool in_order = a->vertex.place < b->vertex.place;
  Merge merge = {.grouping = grouping, .producer = in_order ? a : b, .consumer = in_order ? b : a};
  memset(merge.renamed, NONE, sizeof(merge.renamed));
  merge.axis_count = merge.consumer->axis_count;
  memcpy(merge.axes, merge.consumer->axes, sizeof(merge.axes));
  if (!align_uses(&merge) || !align_other_axes(&merge) || !find_rows(&merge) || !updates_are_safe(&merge, a) ||
      !updates_are_safe(&merge, b) ||
      !merge_vertices(&grouping->precedence, &merge.producer->vertex, &merge.consumer->vertex))
    return false;
  commit_merge(&merge);
  return true;
}
