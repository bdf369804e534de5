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

// What the caller says of a call's sizes.
typedef struct {
  int64_t rows;
  const int64_t *dynamic;
  int count;
} GivenSizes;

static inline nncc_status read_sizes(const nncc_abi_function *function, GivenSizes given, int least_rows,
                                     CallSizes *sizes) {
  if (function->max_rows && (given.rows < least_rows || given.rows > function->max_rows))
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: rows is %" PRId64 ", and must be from %d to %" PRId64, function->name,
                given.rows, least_rows, function->max_rows);
  *sizes = (CallSizes){.rows = function->max_rows ? given.rows : 0};
  return function->dynamic_count || given.count ? read_dynamic_sizes(function, given.dynamic, given.count, sizes)
                                                : NNCC_OK;
}

static inline nncc_status prepare_step(nncc_model *model, const Plan *plan, const void *const *inputs) {
  TRY(check_present(plan, inputs));
  return ensure_fresh_copies(model);
}

__attribute__((noinline)) static nncc_status step_as_rank(nncc_model *model, const Plan *plan, GivenSizes given,
                                                          const void *const *inputs, void *const *outputs) {
  if (model->ranks->is_spoilt)
    return FAIL(NNCC_ERROR_RANKS, "%s: a rank was lost in the middle of an earlier step", plan->function->name);
  CallSizes sizes = {0};
  nncc_status status = read_sizes(plan->function, given, 0, &sizes);
  return ranks_part.step(model, plan, &sizes, inputs, outputs, status);
}

static nncc_status step(nncc_model *model, const Plan *plan, GivenSizes given, const void *const *inputs,
                        void *const *outputs) {
  if (model->ranks && (plan->function->is_collective || model->ranks->is_spoilt))
    return step_as_rank(model, plan, given, inputs, outputs);
  CallSizes sizes;
  TRY(read_sizes(plan->function, given, 1, &sizes));
  TRY(prepare_step(model, plan, inputs));
  return model->backend->step(model, plan, &sizes, inputs, outputs);
}

int32_t call_from_artifact(nncc_model *model, const nncc_program *program, int32_t function, int64_t rows,
                           void *const *arguments, const int64_t *dynamic) {
  // Not the programs' addresses: an executable that links a shared artifact holds a copy of that one struct.
  if (program->variants != model->program->variants)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s_%s: the model is an instance of another program, %s%s", program->name,
                program->functions[function]->name, model->info.name,
                strcmp(program->name, model->info.name) == 0 ? " from another file" : "");
  const Plan *plan = &model->plans[function];
  void *const *outputs = arguments ? arguments + plan->function->input_count : NULL;
  return step(model, plan, (GivenSizes){rows, dynamic, plan->function->dynamic_count}, (const void *const *)arguments,
              outputs);
}

nncc_status nncc_call_with_sizes(nncc_model *model, const char *function, int64_t rows, const int64_t *sizes,
                                 int size_count, const void *const *inputs, int input_count, void *const *outputs,
                                 int output_count) {
  REQUIRE(model);
  REQUIRE(function);
  int index = 0;
  TRY(find_function(&model->info, function, &index));
  const Plan *plan = &model->plans[index];
  TRY(check_count(plan, "input", inputs, input_count, plan->function->input_count));
  TRY(check_count(plan, "output", outputs, output_count, plan->function->output_count));
  return step(model, plan, (GivenSizes){rows, sizes, size_count}, inputs, outputs);
}

nncc_status nncc_call(nncc_model *model, const char *function, int64_t rows, const void *const *inputs, int input_count,
                      void *const *outputs, int output_count) {
  REQUIRE(model);
  REQUIRE(function);
  return nncc_call_with_sizes(model, function, rows, NULL, 0, inputs, input_count, outputs, output_count);
}

static nncc_status step_many(const char *caller, nncc_model *const *models, int count, const char *function,
                             GivenSizes given, GroupBuffers buffers, nncc_status *statuses) {
  Group group;
  CallSizes sizes;
  nncc_status status = open_group(&group, caller, models, count, function, buffers);
  if (status == NNCC_OK)
    status = read_sizes(models[0]->plans[group.function].function, given, 1, &sizes);
  if (status != NNCC_OK)
    return refuse_group(status, count, statuses);
  for (int place = 0; place < count; place++) {
    nncc_model *model = models[place];
    settle(&group, place, prepare_step(model, &model->plans[group.function], model->member.inputs));
  }
  models[0]->backend->step_many(&group, group.function, &sizes);
  return close_group(&group, statuses);
}

nncc_status nncc_call_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                           const void *const *inputs, int input_count, void *const *outputs, int output_count,
                           nncc_status *statuses) {
  return step_many(__func__, models, count, function, (GivenSizes){.rows = rows},
                   (GroupBuffers){inputs, input_count, outputs, output_count}, statuses);
}

nncc_status nncc_call_many_with_sizes(nncc_model *const *models, int count, const char *function, int64_t rows,
                                      const int64_t *sizes, int size_count, const void *const *inputs, int input_count,
                                      void *const *outputs, int output_count, nncc_status *statuses) {
  return step_many(__func__, models, count, function, (GivenSizes){rows, sizes, size_count},
                   (GroupBuffers){inputs, input_count, outputs, output_count}, statuses);
}

nncc_status nncc_decline(nncc_model *model, const char *reason) {
  REQUIRE(model);
  REQUIRE(reason);
  nncc_status status = FAIL(NNCC_ERROR_ARGUMENT, "%s", reason);
  return model->ranks ? ranks_part.decline(model->ranks, status) : status;
}
