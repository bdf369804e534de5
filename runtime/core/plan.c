// Finds how each argument follows the rows, and which index rules cover a whole input.
#include "plan.h"

#include "core/sizes.h"
#include "tensor.h"

static Argument plan_argument(const nncc_tensor_info *tensor, const nncc_abi_tensor *abi, int64_t max_rows) {
  Argument argument = {.tensor = tensor, .abi = abi, .bytes = tensor->bytes, .is_boolean = tensor->type == NNCC_BOOL};
  for (int d = 0; d < tensor->rank; d++)
    if (tensor->per_row[d]) {
      argument.batch_dims++;
      argument.row_dim = d;
      argument.slabs = element_count(d, tensor->shape);
    } else if (has_formula(abi, d) && formula_follows_rows(abi->formulas[d])) {
      argument.batch_dims += 2;
    }
  if (argument.batch_dims == 1 && argument.bytes > 0)
    argument.row_bytes = argument.bytes / (argument.slabs * max_rows);
  return argument;
}

static IndexRule plan_rule(const nncc_abi_index_rule *abi, const Argument *input) {
  IndexRule rule = {.abi = abi, .input = input, .is_whole = true};
  for (int d = 0; d < input->tensor->rank; d++)
    rule.is_whole &= input->tensor->per_row[d] || abi->count[d] == input->tensor->shape[d];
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
    plan->arguments[i] = plan_argument(info->inputs[i], function->arguments[i], info->max_rows);
  for (int o = 0; o < plan->argument_count - info->input_count; o++)
    plan->arguments[info->input_count + o] =
        plan_argument(info->outputs[o], function->arguments[info->input_count + o], info->max_rows);
  for (int r = 0; r < function->rule_count; r++)
    plan->rules[r] = plan_rule(function->rules[r], &plan->arguments[function->rules[r]->input]);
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
