// Parameter groups: which settings each of an optimizer's parameters is trained with.
#ifndef NNCC_DSL_TRAINING_GROUPS_H
#define NNCC_DSL_TRAINING_GROUPS_H

#include "dsl/settings.h"

// The options that may differ between groups. An algorithm gives all that it has, and leaves the others absent.
typedef nn_group_options_ GroupOptions;

// An nn_param_group. It lasts for the whole program, as its optimizer does.
struct DeclaredGroup {
  const char *optimizer, *name, *glob;
  GroupOptions options;
  Source source;
  int64_t function; // the serial of the last that declared it
  bool is_chosen;   // the .params of some call of the optimizer take in one of its parameters
};

typedef struct {
  Slot *parameter;
  Node *gradient;
  Node *decay; // NULL if it has none
} Update;

typedef LIST(Update) UpdateList;

// One group's part in one step.
typedef struct {
  DeclaredGroup *declared; // NULL for the parameters that are in none
  Node *rate;              // with its scales
  Setting weight_decay, momentum, beta1, beta2, alpha;
  double eps, dampening;
  bool nesterov, amsgrad, centered, maximize;
  UpdateList updates;
} Group;

typedef LIST(Group *) GroupList;

// The optimizer's own settings, and then those of each of its groups. They have no updates yet.
GroupList read_groups(const char *optimizer, const GroupOptions *options, double default_rate, const char *params);

Group *group_of(const GroupList *groups, const Variable *parameter);

// Rejects a program in which a group has no effect, or two groups share a parameter.
void check_groups(void);

#endif
