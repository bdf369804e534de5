// One step of an optimizer, up to its rule. It is ordinary nodes, and whatever is the same for every element is
// computed once, as a scalar.
#ifndef NNCC_DSL_TRAINING_OPTIMIZERS_H
#define NNCC_DSL_TRAINING_OPTIMIZERS_H

#include "dsl/training/scaler.h"

typedef enum { MOMENTUM_BUFFER, EXP_AVG, EXP_AVG_SQ, MAX_EXP_AVG_SQ, SQUARE_AVG, GRAD_AVG, MEAN_GRAD } Moment;

// The options that every optimizer has.
typedef struct {
  double lr, weight_decay, clip_norm;
  bool maximize;
  const char *params, *no_decay;
  nn_tensor lr_scale;
  int64_t accumulate;
} Settings;

#define SETTINGS_OF(o)                                                                                                 \
  ((Settings){o.lr, o.weight_decay, o.clip_norm, o.maximize, o.params, o.no_decay, o.lr_scale, o.accumulate})

typedef struct {
  Slot *parameter;
  Node *gradient;
  double decay;
} Update;

typedef LIST(Update) UpdateList;

// One step of an optimizer, ready for its rule.
typedef struct {
  const char *name;
  Node *rate;    // with its scale
  Node *count;   // of the steps so far, including this one, as f32
  Node *is_good; // there is no update if this is false
  UpdateList updates;
} Step;

static inline void commit(const Step *step, Slot *slot, Node *value) { update_if(step->is_good, slot, value); }

Step begin_step(nn_site_ site, const char *name, nn_tensor loss, Settings settings, double default_rate);

Slot *moment_of(const Step *step, const Update *update, Moment moment);

// True if an optimizer could come to own a variable of this name; it would then have this type and shape.
bool is_optimizers_name(const char *name, Type *type, Shape *shape);

#endif
