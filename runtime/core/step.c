// The ways into a step: by name, from a generated function, and for many instances. Here are the checks that every back
// end needs.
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

// Makes it 0 if the function takes no row count.
static inline nncc_status check_row_count(const nncc_abi_function *function, int64_t *rows) {
  if (function->max_rows == 0)
    *rows = 0;
  else if (*rows < 1 || *rows > function->max_rows)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: rows is %" PRId64 ", and must be from 1 to %" PRId64, function->name, *rows,
                function->max_rows);
  return NNCC_OK;
}

static inline nncc_status prepare_step(nncc_model *model, const Plan *plan, const void *const *inputs) {
  TRY(check_present(plan, inputs));
  return ensure_fresh_copies(model);
}

static nncc_status step(nncc_model *model, const Plan *plan, int64_t rows, const void *const *inputs,
                        void *const *outputs) {
  TRY(check_row_count(plan->function, &rows));
  TRY(prepare_step(model, plan, inputs));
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

nncc_status nncc_call_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                           const void *const *inputs, int input_count, void *const *outputs, int output_count,
                           nncc_status *statuses) {
  Group group;
  nncc_status status =
      open_group(&group, __func__, models, count, function, (GroupBuffers){inputs, input_count, outputs, output_count});
  if (status == NNCC_OK)
    status = check_row_count(models[0]->plans[group.function].function, &rows);
  if (status != NNCC_OK)
    return refuse_group(status, count, statuses);
  for (int place = 0; place < count; place++) {
    nncc_model *model = models[place];
    settle(&group, place, prepare_step(model, &model->plans[group.function], model->member.inputs));
  }
  models[0]->backend->step_many(&group, group.function, rows);
  return close_group(&group, statuses);
}
