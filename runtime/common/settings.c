#include "settings.h"

#include <float.h>
#include <string.h>

const SettingRange finite_range = {-FLT_MAX, FLT_MAX, "finite"};
const SettingRange not_negative_range = {0, FLT_MAX, "finite and not negative"};
const SettingRange below_one_range = {0, 1 - 0x1p-24, "at least 0 and below 1"};
const SettingRange probability_range = {0, 1, "from 0 to 1"};

// A schedule's rounding may take a learning rate just below 0.
static const struct {
  const char *name;
  const SettingRange *range;
} members[] = {{"lr", &finite_range},       {"weight_decay", &not_negative_range}, {"momentum", &not_negative_range},
               {"beta1", &below_one_range}, {"beta2", &below_one_range},           {"alpha", &below_one_range}};

// Further values of one setting are numbered, as in opt.beta1_2.
static bool is_empty_or_number(const char *suffix) {
  return !*suffix || (suffix[0] == '_' && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")]);
}

const SettingRange *range_of_setting(const char *name) {
  if (strncmp(name, DROPOUT_PREFIX, strlen(DROPOUT_PREFIX)) == 0)
    return &probability_range;
  const char *dot = strncmp(name, "nncc.", strlen("nncc.")) == 0 ? NULL : strrchr(name, '.');
  for (size_t m = 0; dot && m < sizeof members / sizeof *members; m++) {
    size_t length = strlen(members[m].name);
    if (strncmp(dot + 1, members[m].name, length) == 0 && is_empty_or_number(dot + 1 + length))
      return members[m].range;
  }
  return NULL;
}
