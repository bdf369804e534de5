// Finds how each argument follows the rows, and which index rules cover a whole input.
#include "plan.h"

#include "tensor.h"

static Argument plan_argument(const nncc_tensor_info *tensor, int64_t max_rows) {
  Argument argument = {.tensor = tensor, .bytes = tensor->bytes, .is_boolean = tensor->type == NNCC_BOOL};
  for (int d = 0; d < tensor->rank; d++)
    if (tensor->per_row[d]) {
      argument.batch_dims++;
      argument.slabs = element_count(d, tensor->shape);
    }
  if (argument.batch_dims == 1 && argument.bytes > 0)
    argument.row_bytes = argument.bytes / (argument.slabs * max_rows);
  return argument;
}

static IndexRule plan_rule(const nncc_abi_index_rule *abi, const Argument *input, int64_t max_rows) {
  IndexRule rule = {.abi = abi, .input = input};
  const nncc_tensor_info *tensor = input->tensor;
  for (int d = 0; d < tensor->rank; d++)
    if (!tensor->per_row[d] && abi->count[d] != tensor->shape[d])
      return rule;
  int64_t count = element_count(tensor->rank, tensor->shape);
  if (input->batch_dims == 0)
    rule.fixed_count = count;
  else if (input->batch_dims == 1)
    rule.count_per_row = count / max_rows;
  return rule;
}

static void mark_scored(Plan *plan) {
  Argument *outputs = plan->arguments + plan->function->input_count;
  for (int s = 0; s < plan->function->score_count; s++) {
    const nncc_abi_score *score = plan->function->scores[s];
    outputs[score->output].is_scored = true;
    for (int t = 0; t < score->tally_count; t++)
      outputs[score->tallies[t]->output].is_scored = true;
  }
}

static bool plan_function(Plan *plan, Heap *heap, const nncc_abi_function *function, const nncc_function_info *info) {
  plan->function = function;
  plan->argument_count = info->input_count + info->output_count + function->internal_output_count;
  plan->arguments = NEW_ARRAY(heap, Argument, plan->argument_count);
  plan->rules = NEW_ARRAY(heap, IndexRule, function->rule_count);
  if (!plan->arguments || !plan->rules)
    return false;
  for (int i = 0; i < info->input_count; i++)
    plan->arguments[i] = plan_argument(info->inputs[i], info->max_rows);
  for (int o = 0; o < plan->argument_count - info->input_count; o++)
    plan->arguments[info->input_count + o] = plan_argument(info->outputs[o], info->max_rows);
  for (int r = 0; r < function->rule_count; r++)
    plan->rules[r] = plan_rule(function->rules[r], &plan->arguments[function->rules[r]->input], info->max_rows);
  mark_scored(plan);
  return true;
}

Plan *plan_functions(Heap *heap, const nncc_program *program, const nncc_model_info *info) {
  Plan *plans = NEW_ARRAY(heap, Plan, program->function_count);
  for (int f = 0; plans && f < program->function_count; f++) {
    plans[f].is_internal = f >= info->function_count;
    if (!plan_function(&plans[f], heap, program->functions[f], info->functions[f]))
      return NULL;
  }
  return plans;
}

size_t bytes_with_rows(const Argument *argument, int64_t rows) {
  if (argument->batch_dims <= 1)
    return argument->batch_dims ? argument->slabs * argument->row_bytes * rows : argument->bytes;
  const nncc_tensor_info *tensor = argument->tensor;
  return element_count(tensor->rank, shape_with_rows(tensor, rows).dims) * type_bytes(tensor->type);
}
