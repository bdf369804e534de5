// The table of variables: their values as a function goes along, and which of them are trained.
#ifndef NNCC_DSL_VARIABLES_H
#define NNCC_DSL_VARIABLES_H

#include "dsl/call.h"

// What the recorder knows of a variable.
struct Slot {
  Variable *variable;
  bool presumed;               // read ahead of the optimizer that is to own it
  bool trained;                // by some optimizer
  bool is_listed_as_trainable; // by nn_named_parameters
  bool drawn_from;             // of a stream's counter or dropout rate: by some function
  double start;                // of a setting: the number that the model gave
  Optimizer *optimizer;        // of a count of steps
  uint64_t accumulation;       // and a hash of what its calls accumulate, or 0
  Source idle_gradient;        // an nn_set_grad that no optimizer followed, if it has a file
  Scaler *scaler;              // of an optimizer's loss scale

  Graph *initial; // its last node is the first value, and its reads mean first values; NULL for zeros
  Slot *copy_of;  // overrides `initial`

  // In the current function
  Node *assigned; // NULL if it has not been
  Node *current;  // the read since the last assignment, or NULL
  NodeList reads;
  Node *settled;        // the last value that update_if gave, unless another assignment came before it
  Node *updated_if;     // an optimizer has trained it, or what it follows
  bool is_tracked;      // a running statistic or an average
  int64_t round;        // of an optimizer's count: its step so far; of a parameter: the step that last trained it
  Node *given_gradient; // by nn_set_grad, for the next optimizer; or NULL
  Source given_at;
  Node *count; // of an optimizer's count: its value after that step
};

#define RESERVED_PREFIX "nncc."

Slot *find_slot(const char *name);
Slot *add_slot(const char *name, Type type, const Shape *shape, Role role);

void check_variable_name(const char *name);
void check_agrees(const Variable *variable, Type type, const Shape *shape);

// Adds a variable that starts as zeros and sets *is_new, or checks that the existing one agrees.
Slot *declare_variable(const char *name, Type type, const Shape *shape, Role role, bool *is_new);

// "scope.member"
const char *member_name(const char *scope, const char *member);

Node *read_slot(Slot *slot);

// Takes effect unless the step fails.
void assign_slot(Slot *slot, Node *value);

// Takes effect if the condition holds, whatever fails later, so the old value need not be kept until the end.
void update_if(Node *condition, Slot *slot, Node *value);

// A gradient could end at the node, or go on from its result to this operand.
bool may_learn(const Node *node);
bool may_pass_gradient(const Node *node, int operand);

// The model's own variables, unlike those of optimizers and streams.
static inline bool is_models_own(const Variable *v) { return v->role == ROLE_PARAMETER || v->role == ROLE_STATE; }

// Keeps a glob for the check that each of its terms matches something.
void note_glob(const char *glob, bool freezes);

// Makes the current function's last assignments its effects.
void finish_assignments(void);

#endif
