// One step of an optimizer, up to its rule. It is ordinary nodes, and whatever is the same for every element is
// computed once, as a scalar.
#ifndef NNCC_DSL_TRAINING_OPTIMIZERS_H
#define NNCC_DSL_TRAINING_OPTIMIZERS_H

#include "dsl/training/groups.h"

typedef enum { MOMENTUM_BUFFER, EXP_AVG, EXP_AVG_SQ, MAX_EXP_AVG_SQ, SQUARE_AVG, GRAD_AVG, MEAN_GRAD } Moment;

// The options that hold for all of an optimizer's groups at once.
typedef struct {
  const char *params, *no_decay;
  double clip_norm;
  int64_t accumulate;
} StepOptions;

#define STEP_OPTIONS_OF(o) ((StepOptions){o.params, o.no_decay, o.clip_norm, o.accumulate})

// Those that every algorithm has, and no others yet.
#define GROUP_OPTIONS_OF(o) common_options(o.lr, o.lr_scale, o.weight_decay, o.maximize)
GroupOptions common_options(nn_tensor lr, nn_tensor lr_scale, nn_tensor weight_decay, bool maximize);

// One step of an optimizer, ready for its rule.
typedef struct {
  const char *name;
  Node *count;   // of the steps so far, including this one, as f32
  Node *is_good; // there is no update if this is false
  GroupList groups;
} Step;

static inline void commit(const Step *step, Slot *slot, Node *value) { update_if(step->is_good, slot, value); }

Step begin_step(nn_site_ site, const char *name, nn_tensor loss, StepOptions options, const GroupOptions *own,
                double default_rate);

Slot *moment_of(const Step *step, const Update *update, Moment moment);

// True if an optimizer could come to own a variable of this name; it would then have this type and shape.
bool is_optimizers_name(const char *name, Type *type, Shape *shape);

#endif
