// A setting, such as a weight decay or dropout's rate. Given as a number, it becomes a variable that starts at that
// number. Given as a tensor, it is checked in every step.
#ifndef NNCC_DSL_SETTINGS_H
#define NNCC_DSL_SETTINGS_H

#include "common/settings.h"
#include "dsl/variables.h"

typedef struct {
  Node *value;  // an f32 scalar; NULL if there is no such setting
  double start; // the number that was given, or NaN for a tensor
} Setting;

// An option of the type nn_tensor holds a tensor, a number or nothing.
static inline bool is_given(nn_tensor option) { return option.nn_number_ != (double)NN_ABSENT_; }
static inline bool is_number(nn_tensor option) { return is_given(option) && option.nn_number_ != NN_TENSOR_MARK_; }
nn_tensor option_of(nn_operand_ x, const char *what);

void check_number(double value, const SettingRange *range, const char *what);

// The variable of this name, if it is new or starts at this number. Otherwise NULL.
Slot *try_setting(const char *name, Role role, double start);

// Calls may disagree on a setting. So each number gets a variable of its own: NAME, NAME_2, NAME_3 and so on.
Slot *declare_setting(const char *name, Role role, double start);

static inline Setting read_setting(Slot *slot) { return (Setting){read_slot(slot), slot->start}; }

// The step fails if the scalar is out of range and, unless that is NULL, `matters` holds.
void require_in_range(Node *value, const SettingRange *range, Node *matters, const char *what);
Setting setting_of_tensor(nn_tensor x, const SettingRange *range, Node *matters, const char *what);

// A function of a setting: `at_start` while the variable has its first value, and otherwise `computed`. An f32 loses
// digits of 1 - 0.999 that the model's number has.
Node *exact_at_start(Setting setting, double at_start, Node *computed);

// 1 - setting
Node *complement_of(Setting setting);

#endif
