// The two ways into a step, by name and from a generated function, and the checks that every back end needs.
#include "step.h"

#include "inputs.h"
#include "instance.h"
#include "listing.h"
#include "platform/error.h"

#include <inttypes.h>
#include <string.h>

nncc_status report_fault(const Plan *plan, int32_t fault) {
  return FAIL(NNCC_ERROR_FAULT, "%s: %s", plan->function->name, plan->function->faults[fault - 1]);
}

static nncc_status step(nncc_model *model, const Plan *plan, int64_t rows, const void *const *inputs,
                        void *const *outputs) {
  const nncc_abi_function *function = plan->function;
  if (function->max_rows == 0)
    rows = 0;
  else if (rows < 1 || rows > function->max_rows)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: rows is %" PRId64 ", and must be from 1 to %" PRId64, function->name, rows,
                function->max_rows);
  TRY(check_present(plan, inputs));
  TRY(ensure_fresh_copies(model));
  return model->backend->step(model, plan, rows, inputs, outputs);
}

int32_t call_from_artifact(nncc_model *model, const nncc_program *program, int32_t function, int64_t rows,
                           void *const *arguments) {
  // Not the programs' addresses: an executable that links a shared artifact holds a copy of that one struct.
  if (program->variants != model->program->variants)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s_%s: the model is an instance of another program, %s%s", program->name,
                program->functions[function]->name, model->info.name,
                strcmp(program->name, model->info.name) == 0 ? " from another file" : "");
  const Plan *plan = &model->plans[function];
  void *const *outputs = arguments ? arguments + plan->function->input_count : NULL;
  return step(model, plan, rows, (const void *const *)arguments, outputs);
}

nncc_status nncc_call(nncc_model *model, const char *function, int64_t rows, const void *const *inputs, int input_count,
                      void *const *outputs, int output_count) {
  REQUIRE(model);
  REQUIRE(function);
  int index = 0;
  TRY(find_function(&model->info, function, &index));
  const Plan *plan = &model->plans[index];
  TRY(check_count(plan, "input", inputs, input_count, plan->function->input_count));
  TRY(check_count(plan, "output", outputs, output_count, plan->function->output_count));
  return step(model, plan, rows, inputs, outputs);
}
