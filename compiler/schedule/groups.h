// Fusion's view of one function: its nodes in groups, each of which becomes a kernel.
#ifndef NNCC_SCHEDULE_GROUPS_H
#define NNCC_SCHEDULE_GROUPS_H

#include "graph/loops.h"
#include "schedule/schedule.h"
#include "support/precedence.h"

// Each member runs over all of the group's axes, over none, or over the one subset that is its rows.
typedef struct {
  Vertex vertex; // first, so that a vertex is its group
  NodeList members;
  int axis_count;
  Dim axes[MAX_RANK];
  Bits row_axes;    // 0 if there are no rows
  Node *anchor;     // its product, or its one scan, scatter, sort or concatenation
  int cost;         // of its members, for one vector
  bool is_sealed;   // it takes no more members
  const Node *loop; // that its kernel runs in, or NULL
} Group;

typedef struct {
  Node *user;
  int operand;
} Use;

typedef struct {
  Group *group;          // NULL for a view, a leaf in memory, and an inlined node
  bool inlined;          // reads no memory and is cheap, so is computed anew wherever it is used
  bool recomputed;       // rematerialized by each other group that uses it
  bool is_kept;          // in memory, for others to be recomputed from
  bool is_overwritten;   // by a scatter or an exchange, which its other readers must precede
  int8_t axis[MAX_RANK]; // the group's axis for each dimension of the node's domain, or NONE
  LIST(Use) uses;        // through any views
} Member;

typedef LIST(Group *) GroupList;

typedef struct {
  const Graph *graph;
  Chooser *chooser;
  bool saves_memory; // as the schedule does
  Member *members;   // by the node's id
  Precedence precedence;
  Node **variable_nodes; // by the variable's index
  Nesting nest;
} Grouping;

static inline Member *member_of(const Grouping *grouping, const Node *node) { return &grouping->members[node->id]; }
static inline Group *group_of(const Grouping *grouping, const Node *node) { return member_of(grouping, node)->group; }

// The shape that a node loops over: its operand's for a reduction, scatter or sort, otherwise its own.
const Shape *domain_of(const Node *node);

// The group's axis for each dimension of a member's result.
void result_axes(const Grouping *grouping, const Node *node, int8_t axis[MAX_RANK]);
Bits axis_set(const int8_t axis[MAX_RANK]);

// Whether the user wants its operand in memory: a product's, a table, a concatenation's pieces.
bool reads_memory(Use use);

// Whether each element of the user needs one element of the operand's base, found by renaming dimensions.
bool is_pointwise(Use use);

// Whether a single value is used in a loop. A kernel computes its single values after its loops.
bool feeds_a_loop(const Node *base, Use use);

// The value whose memory the node overwrites, if the function reads it; or NULL.
const Node *overwritten_by(const Grouping *grouping, const Node *node);

// Makes a group of each node that needs computing.
Grouping *create_groups(const Program *program, const Graph *graph, Chooser *chooser);

// Merges two groups if one kernel can do the work of both.
bool merge_groups(Grouping *grouping, Group *a, Group *b);

// By node id: whether the forward pass should compute it for the backward pass.
bool *find_saved_slopes(const Grouping *grouping);

// Marks the values that cost less to compute again than to store.
void rematerialize(Grouping *grouping);

// Whether another group reads the node from memory.
bool escapes(const Grouping *grouping, const Node *node);

// Puts the groups in order, and then turns them into the routine's kernels.
GroupList order_groups(Grouping *grouping);
Routine *lower_groups(Schedule *schedule, const Grouping *grouping, const GroupList *order);

#endif
