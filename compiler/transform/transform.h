// Passes from graph to graph. Each has its own file, which opens with an example.
#ifndef NNCC_TRANSFORM_TRANSFORM_H
#define NNCC_TRANSFORM_TRANSFORM_H

#include "graph/graph.h"
#include "support/choice.h"

// Returns a program with the same variables and results, in which constants are folded, no node is repeated or dead,
// and arithmetic on broadcast values is done before the broadcast. No sigmoid, detach or with_slope is left,
// no cast from 16 bits to f32, and no reshape that moves elements.
Program *simplify(const Program *program);

Graph *simplify_graph(const Graph *graph);

// Moves work out of a simplified program's loops, where that saves passes over a weight.
void split_loops(Program *program, Chooser *chooser);

// Its passes for the reshapes that move elements. Each gives the graph itself if it has nothing to do.
Graph *unmerge_dims(Graph *graph);
Graph *move_reshapes(Graph *graph);

// Changes a simplified program's functions so that they fuse better, and divide better among threads. `lanes` are
// those of a CPU's vector, or 1 for a GPU.
void restructure(Program *program, int lanes, Chooser *chooser);

// Its parts. `at_any_size` ignores the cost model.
Graph *pad_windows(Graph *graph, int lanes, bool at_any_size);
Graph *stack_products(Graph *graph, bool at_any_size);
Graph *hoist_gathers(Graph *graph, bool at_any_size);
Graph *propagate_reshapes(Graph *graph);
Graph *merge_reductions(Graph *graph, bool at_any_size);
Graph *split_reductions(const Graph *graph, bool at_any_size);

// Makes what changes only a part of a variable, in a simplified program, a chain of scatters on that variable.
Program *shrink_writes(Program *program, Chooser *chooser);

// A part of it. `at_any_size` ignores the cost model.
Graph *sparsify_updates(const Graph *graph, bool at_any_size);

// The 16-bit rounding of a chain of scatters from `first` to `last`, as a chain on that of `first`.
Node *round_writes(Graph *graph, Node *last, const Node *first, Node *rounded);

// Makes a simplified program read its 16-bit roundings of variables from copies in the state, and keep those fresh.
Program *keep_rounded_copies(Program *program);

// Readies a simplified program for fusion. Forms fused multiply-adds, and inserts copies so that:
// - a reshape that merges dimensions has no view as its operand;
// - each piece of a concatenation is a copy with no other use;
// - no assignment reads a variable itself;
// - a scatter is the last node to read its table, which is a copy, a scatter, or a variable that its chain is assigned
// to;
// - loops obey the rules in legalize_loops.c.
void legalize(Program *program);
Graph *legalize_loops(const Graph *graph);

Graph *write_in_place(const Graph *original); // its part for scatters

// The value of an elementwise node on constants, as the generated code would compute it.
Scalar fold_constants(const Node *node);

// A graph with the signature of `graph`, and no nodes.
static inline Graph *empty_graph_like(const Graph *graph) {
  Graph *empty = arena_copy(graph->arena, graph, sizeof(Graph));
  empty->nodes = (NodeList){0};
  return empty;
}

// By node id.
static inline int *count_uses(const Graph *graph) {
  int *uses = NEW_ARRAY(graph->arena, int, graph->nodes.count);
  FOR_EACH (node, graph->nodes)
    for (int i = 0; i < node->operand_count; i++)
      uses[node->operands[i]->id]++;
  return uses;
}

// The node's operands in the new graph. `rebuilt` has the new node for each old node's id.
static inline Node **rebuilt_operands(const Node *node, Node *const *rebuilt, Arena *arena) {
  Node **operands = NEW_ARRAY(arena, Node *, node->operand_count);
  for (int i = 0; i < node->operand_count; i++)
    operands[i] = rebuilt[node->operands[i]->id];
  return operands;
}

#endif
