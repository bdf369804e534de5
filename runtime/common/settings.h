// Settings: the single f32 variables that steer training, such as opt.lr, opt.groups.head.beta1 and nncc.dropout.fc.
// The compiler, nncc_set and a load all hold them to the ranges here, so a step need not check them.
#ifndef NNCC_RUNTIME_COMMON_SETTINGS_H
#define NNCC_RUNTIME_COMMON_SETTINGS_H

#include <stdbool.h>

#define DROPOUT_PREFIX "nncc.dropout."
#define GROUPS_INFIX ".groups."

typedef struct {
  double least, most; // both are allowed, and are f32
  const char *text;   // completes "must be"
} SettingRange;

extern const SettingRange finite_range, not_negative_range, below_one_range, probability_range;

static inline bool lies_in(const SettingRange *range, double value) {
  return value >= range->least && value <= range->most;
}

// For a variable of an optimizer or of a random stream. NULL if it is no setting.
const SettingRange *range_of_setting(const char *name);

#endif
