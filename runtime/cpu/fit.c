// The steps of a run. The float mode is set once for them all, so that a step costs no more than finding its rows and
// adding up its outputs.
#include "fit/fit.h"
#include "core/inputs.h"
#include "core/step.h"
#include "core/tensor.h"
#include "cpu.h"
#include "fit/gather.h"
#include "platform/float_mode.h"

#include <string.h>

// Rows [first, first + count) of the epoch.
typedef struct {
  const uint32_t *order; // NULL if it is the arrays' own
  int64_t first, count;
} Batch;

static void stage_rows(const Job *job, const Argument *input, const char *array, const Batch *batch) {
  size_t row_bytes = input->row_bytes;
  char *to = input->staging;
  for (int64_t slab = 0; slab < input->slabs; slab++) {
    if (batch->order)
      gather_rows(to, array, row_bytes, batch->order + batch->first, batch->count);
    else
      memcpy(to, array + batch->first * row_bytes, batch->count * row_bytes);
    to += job->plan->function->max_rows * row_bytes;
    array += job->rows * row_bytes;
  }
}

// With dynamic sizes, a row is a box in both the caller's array and the staging buffer. So is all of an argument that
// has no rows.
typedef struct {
  Dims shape, array_strides, staged_strides;
  int64_t array_pitch, staged_pitch; // the bytes from one row to the next
} RowBox;

static RowBox row_box(const Job *job, const Argument *argument) {
  const nncc_tensor_info *tensor = argument->tensor;
  RowBox box = {.shape = shape_at(argument->abi, &job->sizes)};
  box.array_strides = dense_strides(tensor->rank, box.shape.dims);
  box.staged_strides = dense_strides(tensor->rank, tensor->shape);
  if (argument->batch_dims) {
    int64_t bytes = (box.shape.dims[argument->row_dim] /= job->rows) * (int64_t)type_bytes(tensor->type);
    box.array_pitch = bytes * box.array_strides.dims[argument->row_dim];
    box.staged_pitch = bytes * box.staged_strides.dims[argument->row_dim];
  }
  return box;
}

__attribute__((noinline)) static const void *stage_boxes(const Job *job, const Argument *input, const char *array,
                                                         const Batch *batch) {
  RowBox box = row_box(job, input);
  for (int64_t i = 0; i < (input->batch_dims ? batch->count : 1); i++) {
    int64_t row = batch->order ? batch->order[batch->first + i] : batch->first + i;
    copy_box(input->tensor, box.shape.dims, input->staging + i * box.staged_pitch, box.staged_strides.dims,
             array + row * box.array_pitch, box.array_strides.dims);
  }
  return input->staging;
}

__attribute__((noinline)) static void collect_boxes(const Job *job, const Argument *output, char *array,
                                                    const Batch *batch) {
  RowBox box = row_box(job, output);
  for (int64_t i = 0; i < batch->count; i++)
    copy_box(output->tensor, box.shape.dims, array + (batch->first + i) * box.array_pitch, box.array_strides.dims,
             output->staging + i * box.staged_pitch, box.staged_strides.dims);
}

static const void *input_buffer(const Job *job, const Argument *input, const char *array, const Batch *batch) {
  if (input->abi->formulas)
    return stage_boxes(job, input, array, batch);
  // Spare rows may hold anything, so even a short batch is read in place if the array goes on for long enough.
  bool in_place = !batch->order && batch->first + job->plan->function->max_rows <= job->rows;
  if (!input->is_boolean && (input->batch_dims == 0 || (in_place && input->slabs == 1)))
    return array + batch->first * input->row_bytes;
  if (input->batch_dims == 0)
    memcpy(input->staging, array, input->bytes);
  else
    stage_rows(job, input, array, batch);
  if (input->is_boolean)
    normalize_booleans(input->staging, input->bytes);
  return input->staging;
}

static void collect_outputs(const Job *job, const Batch *batch) {
  const nncc_abi_function *function = job->plan->function;
  for (int o = 0; o < function->output_count; o++) {
    const Argument *output = &job->plan->arguments[function->input_count + o];
    if (job->outputs[o] && output->abi->formulas) {
      collect_boxes(job, output, job->outputs[o], batch);
      continue;
    }
    for (int64_t slab = 0; job->outputs[o] && slab < output->slabs; slab++)
      memcpy((char *)job->outputs[o] + (slab * job->rows + batch->first) * output->row_bytes,
             output->staging + slab * function->max_rows * output->row_bytes, batch->count * output->row_bytes);
  }
}

static ScalerSnapshot read_scaler(const nncc_model *model, const nncc_abi_scaler *scaler) {
  return (ScalerSnapshot){*(const float *)variable_data(model, scaler->scale),
                          *(const int64_t *)variable_data(model, scaler->skipped_steps),
                          *(const int64_t *)variable_data(model, scaler->steps)};
}

// A snapshot costs next to nothing here, so one is taken after every step. Gives whether the run has stalled.
__attribute__((noinline)) static bool monitor_step(const nncc_model *model, Run *run) {
  for (int w = 0; w < run->monitor_count; w++) {
    ScalerSnapshot *before = &cpu_of(model)->snapshots[w], after = read_scaler(model, run->monitors[w].scaler);
    count_skips(run, w, before, &after, 1);
    *before = after;
  }
  return find_stall(run) != NULL;
}

// Gives the fault, or NNCC_ABI_REFUSED if a callback has put an index out of range.
static int32_t take_step(nncc_model *model, Run *run) {
  const Job *job = &run->job;
  const Plan *plan = job->plan;
  Batch batch = {job->options.shuffle ? model->fit->shuffler.order : NULL, next_row(run), next_batch_rows(run)};
  if (batch.order && batch.first == 0)
    shuffle_epochs(&model->fit->shuffler, model->seed, job->rows, 1);
  for (int i = 0; i < plan->function->input_count; i++)
    cpu_of(model)->buffers[i] = (void *)input_buffer(job, &plan->arguments[i], job->inputs[i], &batch);
  CallSizes sizes = job->sizes;
  sizes.rows = batch.count;
  if (job->options.callback && plan->function->rule_count > 0 &&
      check_batch(plan, cpu_of(model)->buffers, &sizes) != NNCC_OK) {
    model->fit->shuffler.epochs -= batch.order && batch.first == 0; // it was never begun
    return NNCC_ABI_REFUSED;
  }
  int32_t fault = execute(cpu_of(model), plan, &sizes);
  if (job->outputs)
    collect_outputs(job, &batch);
  count_step(run, fault != 0);
  return fault;
}

static void set_evaluating(const nncc_model *model, bool is_evaluating) {
  if (model->variant->evaluating)
    ((bool *)cpu_of(model)->threading.frame.state)[model->variant->evaluating->offset] = is_evaluating;
}

static nncc_status take_steps(nncc_model *model, Run *run, int64_t count) {
  const Plan *plan = run->job.plan;
  int first_output = plan->function->input_count;
  for (int a = first_output; a < plan->argument_count; a++)
    run->scores.values[a - first_output] = cpu_of(model)->buffers[a] = plan->arguments[a].staging;
  for (int w = 0; w < run->monitor_count; w++)
    cpu_of(model)->snapshots[w] = read_scaler(model, run->monitors[w].scaler);

  int32_t fault = 0;
  set_evaluating(model, !run->job.learns);
  FloatMode callers_mode = enter_step_mode();
  for (; count > 0 && !fault; count--) {
    fault = take_step(model, run);
    if (run->monitor_count > 0 && monitor_step(model, run))
      break;
  }
  set_float_mode(callers_mode);
  set_evaluating(model, false);
  if (fault == NNCC_ABI_REFUSED) {
    check_indices(plan, run->job.inputs, &run->job.sizes); // to name the element by its place in the caller's array
    return NNCC_ERROR_ARGUMENT;
  }
  return fault ? report_fault(plan, fault) : NNCC_OK;
}

static nncc_status begin_run(nncc_model *model, Run *run) {
  (void)model;
  return check_indices(run->job.plan, run->job.inputs, &run->job.sizes);
}

static void begin_runs(Group *group, RunKind kind) {
  FOR_EACH_ACTIVE (place, group)
    settle(group, place, begin_run(group->models[place], run_of(group, place, kind)));
}

static void take_members_steps(Group *group, int place, const void *context) {
  RunKind kind = *(const RunKind *)context;
  Run *run = run_of(group, place, kind);
  settle_run(group, place, kind, take_steps(group->models[place], run, steps_until_report(run)));
}

static void take_steps_many(Group *group, RunKind kind) { spread_members(group, take_members_steps, &kind); }

const Runner cpu_runner = {
    .begin_run = begin_run, .take_steps = take_steps, .begin_runs = begin_runs, .take_steps_many = take_steps_many};
