#include "instance.h"

#include "common/roles.h"
#include "tensors.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

nncc_model *open_instance(const Options *options) {
  nncc_options instance = NNCC_OPTIONS_INIT;
  instance.seed = options->seed == NOT_GIVEN ? 0 : options->seed;
  instance.device = options->device == NOT_GIVEN ? 0 : options->device;
  instance.threads = options->threads;
  instance.communicator = options->is_rank ? NNCC_LAUNCHED : NULL;
  nncc_model *model = NULL;
  return succeeds(nncc_open(options->artifact, &instance, &model)) ? model : NULL;
}

// Instances of one loaded library share its name string, so the pointers differ only if the file has changed.
nncc_model *open_second_instance(const nncc_model *model, const Options *options) {
  nncc_model *second = open_instance(options);
  if (!second || nncc_info(second)->name == nncc_info(model)->name)
    return second;
  nncc_close(second);
  complain("cannot make a second instance: %s was replaced while nncc-run was starting", options->artifact);
  return NULL;
}

static bool parse_number(nncc_type type, const char *text, Number *number) {
  char *end = NULL;
  if (type == NNCC_F32) {
    number->real = strtof(text, &end);
    return !*end && isfinite(number->real);
  }
  errno = 0;
  int64_t value = strtoll(text, &end, 10);
  set_integer(type, number, 0, value);
  return !*end && !errno && integer_at(type, number, 0) == value;
}

static bool is_settable(const nncc_tensor_info *variable) {
  return is_single_number(variable) && (variable->type == NNCC_F32 || !is_float(variable->type));
}

static Words list_settable(const nncc_model_info *info) {
  Words list = {0};
  for (int v = 0; v < info->variable_count; v++)
    if (is_settable(info->variables[v]))
      append_item(&list, info->variables[v]->name);
  return list;
}

static bool read_setting(const nncc_model *model, const Binding *setting, Number *number) {
  const nncc_tensor_info *variable = nncc_find_variable(model, setting->name);
  if (!variable)
    return REFUSE("--set: there is no variable '%s'; these can be set: %s", setting->name,
                  list_settable(nncc_info(model)).text);
  if (!is_settable(variable))
    return REFUSE("--set takes a single f32 or integer, but %s is %s %s", variable->name,
                  data_type_name(variable->type), describe_shape(variable).text);
  if (!parse_number(variable->type, setting->value, number))
    return REFUSE("--set %s takes a %s number that fits %s, not '%s'", variable->name,
                  is_float(variable->type) ? "finite" : "whole", data_type_name(variable->type), setting->value);
  const SettingRange *range = range_of(variable);
  if (range && !lies_in(range, number->real))
    return REFUSE("--set %s must be %s, not %s", variable->name, range->text, setting->value);
  return true;
}

bool check_settings(const nncc_model *model, const Options *options) {
  for (int s = 0; s < options->settings.count; s++)
    if (!read_setting(model, &options->settings.items[s], &(Number){0}))
      return false;
  return true;
}

bool apply_settings(nncc_model *model, const Options *options) {
  for (int s = 0; s < options->settings.count; s++) {
    const Binding *setting = &options->settings.items[s];
    Number number;
    if (!read_setting(model, setting, &number) ||
        !succeeds(nncc_set(model, setting->name, &number, nncc_find_variable(model, setting->name)->bytes)))
      return false;
  }
  return true;
}

Words list_functions(const nncc_model *model) {
  const nncc_model_info *info = nncc_info(model);
  Words list = {0};
  for (int f = 0; f < info->function_count; f++)
    append_item(&list, info->functions[f]->name);
  return list;
}

const nncc_function_info *find_named_function(const nncc_model *model, const char *name) {
  const nncc_function_info *function = nncc_find_function(model, name);
  if (!function)
    complain_of_usage("%s has no function '%s'; its functions are: %s", nncc_info(model)->name, name,
                      list_functions(model).text);
  return function;
}

Words describe_machine(const nncc_model *model) {
  const nncc_model_info *info = nncc_info(model);
  Words words = {0};
  char name[256];
  if (info->device < 0)
    append(&words, "%s with %d thread%s", info->processor, info->threads, plural(info->threads));
  else if (nncc_device_name(info->device, name, sizeof name) == NNCC_OK)
    append(&words, "%s on GPU %d (%s)", info->processor, info->device, name);
  else
    append(&words, "%s on GPU %d", info->processor, info->device);
  if (info->ranks > 1)
    append(&words, ", the first of %d ranks", info->ranks);
  return words;
}
