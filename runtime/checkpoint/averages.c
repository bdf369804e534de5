#include "averages.h"

#include "common/globs.h"
#include "core/instance.h"
#include "core/variables.h"

int original_of(const nncc_model *model, int variable) {
  while (model->info.variables[variable]->follows)
    variable = ema_source_of(model, variable);
  return variable;
}

json_t *describe_averages(const nncc_model *model, const char *glob) {
  const nncc_tensor_info *const *variables = model->info.variables;
  json_t *table = json_object();
  for (int v = 0; v < model->info.variable_count; v++)
    FOR_EACH_NAME (name, variables[v])
      if (variables[v]->follows && glob_matches(glob, name))
        table = with_member(table, name, json_string(variables[original_of(model, v)]->name));
  return table;
}
