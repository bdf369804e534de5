// In-place analysis, or copy insertion: a scatter changes its table where that lies. So every other reader of the table
// moves before the scatter, and where that cannot be, the scatter gets a copy.
//
//   before:  u = scatter(v, ...);   s = sum(v);   v := u;      t = scatter(x, ...);         y = t - x
//   after:   s = sum(v);   u = scatter(v, ...);   v := u;      t = scatter(copy(x), ...);   y = t - x
//
// A variable, or a value that a loop carries, is changed in place only by the chain of scatters that is assigned to it.
// Any other first table is copied, which costs nothing if it is computed, as the copy fuses with that.
#include "graph/build.h"
#include "graph/loops.h"
#include "graph/scatter.h"
#include "graph/views.h"
#include "transform/transform.h"

// The arrays go by node id.
typedef struct {
  Arena *arena;
  Nesting nest;
  NodeList order;
  int *places;       // in that order
  NodeList *readers; // through any views; a loop's end stands for its body
  NodeList *reads;   // the converse
  bool *overwrites;  // the node is a scatter that needs no copy
  int search;
  int *waits, *is_read_late; // the last search in which it had to follow the scatter; or one of its readers had to
} Planner;

// A scatter reads its operands while it writes, so none may lie in its own table.
static Graph *copy_aliased_operands(const Graph *graph) {
  Graph *result = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  const Node **starts = NEW_ARRAY(graph->arena, const Node *, graph->nodes.count); // of the chains
  FOR_EACH (node, graph->nodes) {
    result->source = node->source;
    starts[node->id] = is_scatter(node->op) ? starts[node->operands[SCATTER_TABLE]->id] : node;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    for (int i = 0; is_scatter(node->op) && i < node->operand_count; i++) {
      const Node *base = view_base(node->operands[i]);
      if (i != SCATTER_TABLE && base->op != OP_CONSTANT && starts[base->id] == starts[node->id])
        operands[i] = build_unary(result, OP_COPY, operands[i]);
    }
    rebuilt[node->id] = graph_add_like(result, node, operands);
  }
  return result;
}

// The operands whose memory the node reads come first.
static int count_reads(const Node *node) {
  if (op_kind(node->op) == KIND_VIEW || node->op == OP_FINAL)
    return 0;
  return node->op == OP_NEXT ? 1 : node->operand_count;
}

static void add_read(Planner *p, Node *reader, Node *base) {
  const Node *home = p->nest.loop[base->id];
  while (p->nest.loop[reader->id] != home && encloses(home, p->nest.loop[reader->id]))
    reader = p->nest.partner[p->nest.loop[reader->id]->id];
  PUSH(p->arena, p->readers[base->id], reader);
  PUSH(p->arena, p->reads[reader->id], base);
}

static Planner create_planner(const Graph *graph) {
  Arena *arena = arena_create();
  int count = graph->nodes.count;
  Planner p = {.arena = arena,
               .nest = find_loops(arena, graph),
               .places = NEW_ARRAY(arena, int, count),
               .readers = NEW_ARRAY(arena, NodeList, count),
               .reads = NEW_ARRAY(arena, NodeList, count),
               .overwrites = NEW_ARRAY(arena, bool, count),
               .waits = NEW_ARRAY(arena, int, count),
               .is_read_late = NEW_ARRAY(arena, int, count)};
  FOR_EACH (node, graph->nodes) {
    PUSH(arena, p.order, node);
    p.places[node->id] = node->id;
    for (int i = 0; i < count_reads(node); i++)
      add_read(&p, node, view_base(node->operands[i]));
  }
  return p;
}

// Marks the scatter and the nodes before `end` that must follow it: for its value, or because they overwrite what such
// a node reads.
static void mark_followers(Planner *p, const Node *scatter, int end) {
  p->search++;
  for (int place = p->places[scatter->id]; place < end; place++) {
    const Node *node = p->order.items[place];
    bool waits =
        node == scatter || (p->overwrites[node->id] && p->is_read_late[node->operands[SCATTER_TABLE]->id] == p->search);
    for (int i = 0; i < node->operand_count; i++)
      waits |= p->waits[node->operands[i]->id] == p->search;
    const Node *loop = p->nest.loop[node->id], *last = loop ? p->nest.partner[loop->id] : NULL;
    const Node *closing = last && node->op == OP_NEXT ? last : node; // the nexts and the end stay last in a body
    if (!waits && p->waits[closing->id] != p->search)
      continue;
    if (last)
      p->waits[last->id] = p->search;
    p->waits[node->id] = p->search;
    FOR_EACH (base, p->reads[node->id])
      p->is_read_late[base->id] = p->search;
  }
}

static void move_followers_back(Planner *p, int place, int end) {
  NodeList followers = {0};
  int next = place;
  for (int i = place; i < end; i++)
    if (p->waits[p->order.items[i]->id] == p->search)
      PUSH(p->arena, followers, p->order.items[i]);
    else
      p->order.items[next++] = p->order.items[i];
  FOR_EACH (node, followers)
    p->order.items[next++] = node;
  for (int i = place; i < end; i++)
    p->places[p->order.items[i]->id] = i;
}

// Assignments run last, so none can read a table before it is overwritten.
static bool try_in_place(Planner *p, const Node *scatter) {
  const Node *table = scatter->operands[SCATTER_TABLE];
  const Node *loop = p->nest.loop[scatter->id];
  if (table->type != scatter->type || p->nest.loop[table->id] != loop)
    return false;
  int end = 0;
  FOR_EACH (reader, p->readers[table->id]) {
    if (reader->op == OP_ASSIGN || reader->op == OP_NEXT || p->nest.loop[reader->id] != loop)
      return false;
    end = (int)max_of(end, p->places[reader->id] + 1);
  }
  mark_followers(p, scatter, end);
  FOR_EACH (reader, p->readers[table->id])
    if (reader != scatter && p->waits[reader->id] == p->search)
      return false;
  move_followers_back(p, p->places[scatter->id], end);
  return p->overwrites[scatter->id] = true;
}

// The variable comes last, as it may be overwritten only if the whole chain stays in it.
static void plan_assignment(Planner *p, const Node *assignment) {
  Node *scatter = assignment->operands[0];
  const Node *start = chain_start(scatter);
  if (!is_old_value(start, assignment))
    return;
  while (scatter != start && try_in_place(p, scatter))
    scatter = scatter->operands[SCATTER_TABLE];
}

Graph *write_in_place(const Graph *original) {
  const Graph *graph = copy_aliased_operands(original);
  Planner p = create_planner(graph);
  FOR_EACH (node, graph->nodes)
    if (overwrites(node))
      plan_assignment(&p, node);
  FOR_EACH (node, graph->nodes)
    if (is_scatter(node->op) && is_scatter(node->operands[SCATTER_TABLE]->op) && !p.overwrites[node->id])
      try_in_place(&p, node);

  Graph *result = empty_graph_like(graph);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
  FOR_EACH (node, p.order) {
    result->source = node->source;
    Node **operands = rebuilt_operands(node, rebuilt, graph->arena);
    if (is_scatter(node->op) && !p.overwrites[node->id])
      operands[SCATTER_TABLE] = graph_add(result, OP_COPY, node->type, &node->shape, 1, &operands[SCATTER_TABLE]);
    rebuilt[node->id] = graph_add_like(result, node, operands);
  }
  arena_destroy(p.arena);
  return result;
}
