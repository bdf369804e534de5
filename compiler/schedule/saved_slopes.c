// The converse of rematerialization: an activation's slope is stored in place of its input, if it shares costly work
// with the activation and nothing else keeps that input.
//
//   before:  forward stores x and x * g(x);         backward loads x, and computes g(x) and the slope from it
//   after:   forward stores the slope and x * g(x);  backward loads the slope
#include "schedule/groups.h"
#include "schedule/views.h"

enum {
  MIN_ELEMENTS = 1 << 15, // of fewer, both x and g(x) are stored
  MIN_SHARED_COST = 16,   // in the units of graph/ops.def
  MAX_NODES = 64,         // between a product and a slope
};

typedef struct {
  const Grouping *grouping;
  const int *products_before; // by the node's id
  const Node *slope, *product;
  int count;
  const Node *nodes[MAX_NODES]; // the slope first
  bool is_known[MAX_NODES], is_shared[MAX_NODES];
  bool is_kept; // the backward pass reads one of them anyway
} Cone;

// Another product's results lie between the two, so the value waits in memory.
static bool is_far(const Cone *cone, const Node *node, Use use) {
  return cone->products_before[use.user->id] > cone->products_before[node->id] + 1;
}

static int place_in_cone(const Cone *cone, const Node *node) {
  for (int i = 0; i < cone->count; i++)
    if (cone->nodes[i] == node)
      return i;
  return NONE;
}

// Collects the large values that the node is computed from. They must all follow elementwise from one product.
static bool grow(Cone *cone, const Node *node) {
  if (place_in_cone(cone, node) != NONE || member_of(cone->grouping, node)->inlined ||
      element_count(&node->shape) < element_count(&cone->slope->shape))
    return true;
  if (cone->count == MAX_NODES || is_narrow(node->type))
    return false;
  cone->nodes[cone->count++] = node;
  if (node->op == OP_PRODUCT && !cone->product) {
    cone->product = node;
    return true;
  }
  bool is_elementwise = op_kind(node->op) == KIND_ELEMENTWISE;
  for (int i = 0; is_elementwise && i < node->operand_count; i++)
    is_elementwise = grow(cone, view_base(node->operands[i]));
  return is_elementwise;
}

// Whether the forward pass needs the node for something else than the slope.
static bool is_shared(Cone *cone, int place) {
  if (place == 0 || cone->is_known[place])
    return cone->is_shared[place];
  cone->is_known[place] = true;
  FOR_EACH (use, member_of(cone->grouping, cone->nodes[place])->uses) {
    int user = place_in_cone(cone, use.user);
    cone->is_kept |= user == NONE && is_far(cone, cone->nodes[place], use);
    cone->is_shared[place] |= user == NONE || is_shared(cone, user);
  }
  return cone->is_shared[place];
}

static bool is_worth_saving(Cone *cone) {
  if (!grow(cone, cone->slope) || !cone->product)
    return false;
  int shared_cost = 0;
  for (int place = 0; place < cone->count; place++)
    shared_cost += is_shared(cone, place) ? op_cost(cone->nodes[place]->op) : 0;
  return !cone->is_kept && shared_cost >= MIN_SHARED_COST;
}

bool *find_saved_slopes(const Grouping *grouping) {
  const Graph *graph = grouping->graph;
  int *products_before = NEW_ARRAY(graph->arena, int, graph->nodes.count + 1);
  FOR_EACH (node, graph->nodes)
    products_before[node->id + 1] = products_before[node->id] + (node->op == OP_PRODUCT);
  bool *is_saved = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
  int64_t least = choose_whether(grouping->chooser, UNTUNED, true) ? MIN_ELEMENTS : 2;
  FOR_EACH (node, graph->nodes) {
    const Member *member = member_of(grouping, node);
    Cone cone = {.grouping = grouping, .products_before = products_before, .slope = node};
    is_saved[node->id] = op_kind(node->op) == KIND_ELEMENTWISE && element_count(&node->shape) >= least &&
                         member->uses.count == 1 && is_far(&cone, node, member->uses.items[0]) &&
                         is_worth_saving(&cone);
  }
  return is_saved;
}
