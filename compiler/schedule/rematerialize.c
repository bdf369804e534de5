// Rematerialization: a large value that is a cheap function of stored ones is computed again by the kernels that need
// it, which takes less time than storing and loading it.
//
//   before:  forward stores x and t = x * x;   backward loads x and t
//   after:   forward stores x;                 backward loads x and computes x * x
//
// An activation composed of several operations then keeps only its input for the gradient. The same operations give the
// same bits, so results do not change.
#include "schedule/groups.h"
#include "schedule/views.h"

// Costs are those of graph/ops.def, in simple vector instructions for one vector of the value.
enum {
  MIN_BYTES = 128 * 1024, // a smaller value stays in cache, and is cheap to load
  SMALL_FACTOR = 4,       // an operand this many times smaller than the value may be stored in its place
  COST_PER_BYTE = 4,      // of a load, for each byte of an element
  LOADS_PER_STORE = 2,    // a store first reads its cache line
  OPERATION_OVERHEAD = 1, // added to each operation's own cost
  MAX_COST = 64,          // of recomputing a value
  MAX_SOURCES = 8,        // stored values that it is recomputed from
};

// What it takes to compute a value again.
typedef struct {
  const Grouping *grouping;
  const bool *is_stored;
  int64_t elements;
  int cost, source_count;
  const Node *sources[MAX_SOURCES];
} Recipe;

static bool add_source(Recipe *recipe, const Node *node) {
  for (int i = 0; i < recipe->source_count; i++)
    if (recipe->sources[i] == node)
      return true;
  if (recipe->source_count == MAX_SOURCES)
    return false;
  recipe->sources[recipe->source_count++] = node;
  return true;
}

static bool is_small(const Recipe *recipe, const Node *node) {
  return element_count(&node->shape) * SMALL_FACTOR <= recipe->elements;
}

// No variable, carry or scatter's table can be a source, as it may have been changed by then.
static bool follow_operands(Recipe *recipe, const Node *node) {
  recipe->cost += OPERATION_OVERHEAD + op_cost(node->op);
  if (op_kind(node->op) != KIND_ELEMENTWISE || node->op == OP_COPY || recipe->cost > MAX_COST)
    return false;
  for (int i = 0; i < node->operand_count; i++) {
    const Node *base = view_base(node->operands[i]);
    const Member *member = member_of(recipe->grouping, base);
    if (member->inlined)
      continue;
    bool is_source = !member->recomputed && (recipe->is_stored[base->id] || is_small(recipe, base));
    if (base->op == OP_VARIABLE || base->op == OP_CARRY || member->is_overwritten ||
        !(is_source ? add_source(recipe, base) : follow_operands(recipe, base)))
      return false;
  }
  return true;
}

static bool is_read_by(const Grouping *grouping, const Node *node, const Group *group) {
  FOR_EACH (member, group->members)
    for (int i = 0; i < member->operand_count; i++)
      if (view_base(member->operands[i]) == node && !member_of(grouping, node)->recomputed)
        return true;
  return false;
}

static int load_cost(const Recipe *recipe, const Node *node) {
  return (int)(element_count(&node->shape) * type_bytes(node->type) * COST_PER_BYTE / recipe->elements);
}

// What a reader gains by following the recipe in place of loading the node.
static int gain_of_reader(const Recipe *recipe, const Node *node, const Group *reader) {
  int gain = load_cost(recipe, node) - recipe->cost;
  for (int i = 0; i < recipe->source_count; i++)
    if (!is_read_by(recipe->grouping, recipe->sources[i], reader))
      gain -= load_cost(recipe, recipe->sources[i]);
  return gain;
}

static bool pays(const Recipe *recipe, const Node *node) {
  const Grouping *grouping = recipe->grouping;
  int gain = LOADS_PER_STORE * load_cost(recipe, node);
  for (int i = 0; i < recipe->source_count; i++)
    gain -= recipe->is_stored[recipe->sources[i]->id] ? 0 : LOADS_PER_STORE * load_cost(recipe, recipe->sources[i]);
  const Group *latest = NULL;
  FOR_EACH (use, member_of(grouping, node)->uses) {
    const Group *reader = group_of(grouping, use.user);
    if (reader == group_of(grouping, node))
      continue;
    if (!is_pointwise(use) || overwrites(use.user) || reader->loop != group_of(grouping, node)->loop ||
        gain < -MAX_COST)
      return false;
    if (reader != latest)
      gain += gain_of_reader(recipe, node, latest = reader);
  }
  return choose_whether(grouping->chooser, UNTUNED, gain > 0);
}

static void mark_recomputed(const Recipe *recipe, const Node *node) {
  Member *member = member_of(recipe->grouping, node);
  for (int i = 0; i < recipe->source_count; i++)
    if (recipe->sources[i] == node) {
      member->is_kept = true;
      return;
    }
  if (member->inlined || member->recomputed)
    return;
  member->recomputed = true;
  for (int i = 0; i < node->operand_count; i++)
    mark_recomputed(recipe, view_base(node->operands[i]));
}

bool escapes(const Grouping *grouping, const Node *node) {
  const Member *member = member_of(grouping, node);
  bool is_read_elsewhere = member->is_kept;
  FOR_EACH (use, member->uses)
    is_read_elsewhere |= group_of(grouping, use.user) != member->group;
  return is_read_elsewhere && !member->recomputed;
}

void rematerialize(Grouping *grouping) {
  const Graph *graph = grouping->graph;
  bool *is_stored = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  int64_t least = choose_whether(grouping->chooser, UNTUNED, true) ? MIN_BYTES : 0;
  FOR_EACH (node, graph->nodes) {
    is_stored[node->id] = escapes(grouping, node);
    Recipe recipe = {.grouping = grouping, .is_stored = is_stored, .elements = element_count(&node->shape)};
    if (is_stored[node->id] && group_of(grouping, node) && recipe.elements * type_bytes(node->type) >= least &&
        follow_operands(&recipe, node) && pays(&recipe, node))
      mark_recomputed(&recipe, node);
  }
}
