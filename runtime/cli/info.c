// nncc-run info: tables of functions and of variables, and a checkpoint's classes.
#include "classes.h"
#include "commands.h"
#include "instance.h"
#include "start.h"
#include "tensors.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const role_headings[] = {
    [NNCC_ROLE_PARAMETER] = "parameters",      [NNCC_ROLE_FROZEN] = "frozen parameters", [NNCC_ROLE_STATE] = "state",
    [NNCC_ROLE_OPTIMIZER] = "optimizer state", [NNCC_ROLE_RANDOM] = "random streams",
};

typedef struct {
  int name, shape;
} Widths;

static void widen(Widths *widths, const nncc_tensor_info *const *tensors, int count) {
  for (int t = 0; t < count; t++) {
    int name = (int)strlen(tensors[t]->name), shape = (int)strlen(describe_shape(tensors[t]).text);
    widths->name = name > widths->name ? name : widths->name;
    widths->shape = shape > widths->shape ? shape : widths->shape;
  }
}

static void print_tensor(const char *label, const nncc_tensor_info *tensor, const Widths *widths, const char *remark) {
  printf("  %s%-*s  %-4s  %-*s%s%s\n", label, widths->name, tensor->name, data_type_name(tensor->type),
         *remark ? widths->shape : 0, describe_shape(tensor).text, *remark ? "  " : "", remark);
}

static void print_function(const nncc_function_info *function, const Widths *widths) {
  printf("\nfunction %s", function->name);
  if (function->max_rows)
    printf(": up to %" PRId64 " row%s", function->max_rows, plural(function->max_rows));
  for (int s = 0; s < function->size_count; s++)
    printf("%s %s from %" PRId64 " to %" PRId64, s || function->max_rows ? "," : ":", function->sizes[s]->name,
           function->sizes[s]->least, function->sizes[s]->most);
  putchar('\n');
  for (int i = 0; i < function->input_count; i++) {
    Words remark = {0};
    if (function->inputs[i]->index_limit)
      append(&remark, "from 0 to %" PRId64, function->inputs[i]->index_limit - 1);
    print_tensor("input   ", function->inputs[i], widths, remark.text);
  }
  for (int o = 0; o < function->output_count; o++)
    print_tensor("output  ", function->outputs[o], widths, "");
}

static bool is_first_of_its_name(const nncc_model_info *info, int function, const char *input) {
  for (int f = 0; f < function; f++)
    if (find_tensor(info->functions[f]->inputs, info->functions[f]->input_count, input) >= 0)
      return false;
  return true;
}

static bool print_classes_of(const nncc_model *model, int function) {
  const nncc_model_info *info = nncc_info(model);
  bool are_read = true;
  for (int i = 0; are_read && i < info->functions[function]->input_count; i++) {
    const char *input = info->functions[function]->inputs[i]->name;
    DataClasses classes;
    are_read = recall_classes(model, input, &classes);
    if (are_read && classes.count > 0 && is_first_of_its_name(info, function, input)) {
      putchar('\n');
      print_classes(input, &classes, SIZE_MAX);
    }
    free_classes(&classes);
  }
  return are_read;
}

static bool print_variable(nncc_model *model, const nncc_tensor_info *variable, const Widths *widths) {
  Words remark = {0};
  Number value;
  if (!is_single_number(variable))
    append(&remark, "%" PRId64, count_numbers(variable));
  else if (succeeds(nncc_get(model, variable->name, &value, variable->bytes)))
    append(&remark, "= %s", describe_element(variable->type, &value, 0).text);
  else
    return false;
  print_tensor("", variable, widths, remark.text);
  for (const char *const *key = variable->tied_keys; key && *key; key++)
    printf("    also %s\n", *key);
  return true;
}

static bool print_role(nncc_model *model, nncc_role role, const Widths *widths) {
  const nncc_model_info *info = nncc_info(model);
  int64_t variables = 0, numbers = 0;
  for (int v = 0; v < info->variable_count; v++)
    if (info->variables[v]->role == role)
      variables++, numbers += count_numbers(info->variables[v]);
  if (variables > 0)
    printf("\n%s: %" PRId64 " number%s in %" PRId64 " variable%s\n", role_headings[role], numbers, plural(numbers),
           variables, plural(variables));
  for (int v = 0; v < info->variable_count; v++)
    if (info->variables[v]->role == role && !print_variable(model, info->variables[v], widths))
      return false;
  return true;
}

bool run_info(nncc_model *model, const Options *options) {
  if (!load_start(model, options))
    return false;
  const nncc_model_info *info = nncc_info(model);
  printf("program %s, for %s\n", info->name, describe_machine(model).text);

  Widths arguments = {0}, variables = {0};
  for (int f = 0; f < info->function_count; f++) {
    widen(&arguments, info->functions[f]->inputs, info->functions[f]->input_count);
    widen(&arguments, info->functions[f]->outputs, info->functions[f]->output_count);
  }
  for (int f = 0; f < info->function_count; f++)
    print_function(info->functions[f], &arguments);

  for (int f = 0; f < info->function_count; f++)
    if (!print_classes_of(model, f))
      return false;

  widen(&variables, info->variables, info->variable_count);
  for (nncc_role role = NNCC_ROLE_PARAMETER; role <= NNCC_ROLE_RANDOM; role++)
    if (!print_role(model, role, &variables))
      return false;
  return true;
}
