// nncc_fit and nncc_evaluate. Everything is checked once for the whole run. The back end then gets all the steps up to
// the next report at once.
#include "run.h"

#include "common/arithmetic.h"
#include "core/inputs.h"
#include "core/listing.h"
#include "core/options.h"
#include "core/tensor.h"
#include "fit.h"
#include "platform/error.h"
#include "position.h"

#include <inttypes.h>

// A few bad updates in a row are no stall, however short an epoch is.
enum { LEAST_STALL_UPDATES = 16 };

Run *allocate_run(Heap *heap, const nncc_model *model) {
  Run *run = NEW_ARRAY(heap, Run, 1);
  if (!run)
    return NULL;
  run->monitors = NEW_ARRAY(heap, ScalerMonitor, model->most_scalers);
  return run->monitors && allocate_scores(&run->scores, heap, model) ? run : NULL;
}

const void *array_of(const Job *job, int argument) {
  int first_output = job->plan->function->input_count;
  return argument < first_output ? job->inputs[argument] : callers_output(job->plan, job->outputs, argument);
}

int64_t steps_from_row(const Job *job, int64_t row) { return (job->rows - row - 1) / job->options.batch_size + 1; }

// Checking

static size_t array_bytes(const Job *job, int argument) {
  return bytes_at(&job->plan->arguments[argument], &job->sizes);
}

static nncc_status check_array(const Job *job, int argument) {
  const Argument *planned = &job->plan->arguments[argument];
  const char *function = job->plan->function->name, *name = planned->tensor->name;
  bool is_output = planned->tensor->role == NNCC_ROLE_OUTPUT;
  if (planned->batch_dims > 1)
    return FAIL(NNCC_ERROR_ARGUMENT,
                "%s: %s cannot be cut into batches: just one of its dimensions must be a multiple of the rows, and no "
                "other follow them",
                function, name);
  if (planned->slabs * planned->row_bytes > (size_t)(PTRDIFF_MAX / job->rows))
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: %" PRId64 " rows of %s cannot fit in memory", function, job->rows, name);
  if (is_output && planned->batch_dims == 0)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: output %s has no rows to collect, so its pointer must be NULL", function,
                name);
  for (int other = 0; is_output && other < argument; other++)
    if (array_of(job, other) && ranges_overlap(array_of(job, argument), array_bytes(job, argument),
                                               array_of(job, other), array_bytes(job, other)))
      return FAIL(NNCC_ERROR_ARGUMENT, "%s: the array for output %s overlaps that for %s", function, name,
                  job->plan->arguments[other].tensor->name);
  return NNCC_OK;
}

static nncc_status check_range(const Job *job, const char *what, int64_t value, int64_t least) {
  if (value < least)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: %s is %" PRId64 ", and must be at least %" PRId64, job->plan->function->name,
                what, value, least);
  return NNCC_OK;
}

static nncc_status check_job(const Job *job) {
  const nncc_abi_function *function = job->plan->function;
  if (function->max_rows == 0)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s takes no row count, so it cannot run over batches; give it nn_batch",
                function->name);
  TRY(check_range(job, "rows", job->rows, 1));
  TRY(check_range(job, "epochs", job->options.epochs, 1));
  TRY(check_range(job, "callback_steps", job->options.callback_steps, 0));
  for (int a = 0; a < job->plan->argument_count; a++)
    if (array_of(job, a))
      TRY(check_array(job, a));
  return check_present(job->plan, job->inputs);
}

// Running

static const Runner *runner_for(const nncc_model *model, const Job *job) {
  return job->other_ranks ? model->ranks->runner : model->runner;
}

int64_t steps_until_report(const Run *run) {
  const Job *job = &run->job;
  if (!job->options.callback) { // only the result is reported
    int64_t all = 0;
    return __builtin_mul_overflow(job->options.epochs, steps_from_row(job, 0), &all) ? INT64_MAX
                                                                                     : all - run->progress.steps;
  }
  int64_t period = job->options.callback_steps, in_epoch = steps_from_row(job, next_row(run));
  int64_t in_period = period ? period - run->progress.steps % period : INT64_MAX;
  return in_period < in_epoch ? in_period : in_epoch;
}

// A run may be too short to reach its stall limit.
nncc_status check_whole_run(const Run *run) {
  for (const ScalerMonitor *monitor = run->monitors; monitor < run->monitors + run->monitor_count; monitor++)
    if (!run->progress.stopped && monitor->is_at_floor && monitor->has_never_updated && monitor->has_skipped)
      return report_stall(run->job.plan->function, monitor, run->progress.steps);
  return NNCC_OK;
}

nncc_status check_no_stall(const Run *run) {
  const ScalerMonitor *stall = find_stall(run);
  return stall ? report_stall(run->job.plan->function, stall, stall->stalled_steps) : NNCC_OK;
}

nncc_status name_step(const Run *run, nncc_status status) {
  if (status == NNCC_ERROR_FAULT)
    extend_error(", in step %" PRId64 " of the run", run->progress.steps);
  return status;
}

void keep_position(nncc_model *model, Run *run) {
  if (run->job.options.shuffle && run->progress.epoch != run->reported.epoch) // now, as a callback may change the seed
    run->order_key = latest_order_key(&model->fit->shuffler, model->seed);
  if (run == model->fit->training)
    mark_position(model, run);
}

// Takes the steps up to the next report.
static nncc_status advance(nncc_model *model, Run *run) {
  note_report(run);
  nncc_status status = runner_for(model, &run->job)->take_steps(model, run, steps_until_report(run));
  if (!has_advanced(run))
    return status;
  nncc_status concluded = conclude_scores(model, &run->scores, run->progress.rows);
  keep_position(model, run);
  return concluded == NNCC_OK ? status : concluded;
}

static nncc_status run_epochs(nncc_model *model, Run *run) {
  const Runner *runner = runner_for(model, &run->job);
  TRY(runner->begin_run(model, run));
  while (goes_on(run)) {
    TRY(ensure_fresh_copies(model)); // the callback may have set variables
    TRY(name_step(run, advance(model, run)));
    TRY(check_no_stall(run));
    call_back(run);
    if (runner->agree_to_stop)
      TRY(runner->agree_to_stop(model, run));
  }
  return check_whole_run(run);
}

static void start_monitors(Run *run) {
  const nncc_abi_function *function = run->job.plan->function;
  run->stall_limit = steps_from_row(&run->job, 0);
  run->monitor_count = run->job.learns ? function->scaler_count : 0;
  for (int s = 0; s < run->monitor_count; s++) {
    run->monitors[s] = (ScalerMonitor){.scaler = function->scalers[s], .has_never_updated = run->progress.steps == 0};
    run->stall_limit = MAX(run->stall_limit, LEAST_STALL_UPDATES * MIN(function->scalers[s]->calls, INT32_MAX));
  }
}

void start_run(Run *run, const Job *job) {
  run->job = *job;
  run->order_key = 0;
  run->progress = (nncc_progress){.size = sizeof run->progress,
                                  .output_count = job->plan->function->output_count,
                                  .means = run->scores.means,
                                  .last = run->scores.last,
                                  .first_not_finite = run->scores.first_not_finite};
  start_scores(&run->scores, job->plan);
}

nncc_status check_idle(const nncc_model *model, const Run *run) {
  if (run->running)
    return FAIL(NNCC_ERROR_BUSY, "%s cannot be called from its own progress callback",
                run == model->fit->training ? "nncc_fit" : "nncc_evaluate");
  return NNCC_OK;
}

nncc_status prepare_run(nncc_model *model, Run *run, const Job *job) {
  TRY(check_job(job));
  if (job->options.resume)
    TRY(check_resumable(model, job));
  if (job->options.shuffle)
    TRY(reserve_order(&model->fit->shuffler, job->rows));

  start_run(run, job);
  if (job->options.resume)
    return_to_position(model, run);
  run->progress.instance = job->instance;
  count_terms(&run->scores, &job->sizes);
  start_monitors(run);
  return NNCC_OK;
}

void occupy_run(nncc_model *model, Run *run) {
  run->running = true;
  model->active_runs++;
}

const nncc_progress *vacate_run(nncc_model *model, Run *run, nncc_status status) {
  const Runner *runner = runner_for(model, &run->job);
  if (runner->end_run)
    runner->end_run(model, run);
  run->running = false;
  model->active_runs--;
  return status == NNCC_OK || status == NNCC_ERROR_STALLED ? &run->progress : NULL;
}

// `status` is what came of describing the job, which the other ranks must hear.
static nncc_status run_job(nncc_model *model, Run *run, const Job *job, nncc_status status,
                           const nncc_progress **result) {
  TRY(check_idle(model, run));
  status = status == NNCC_OK ? prepare_run(model, run, job) : status;
  TRY(job->other_ranks ? model->ranks->runner->agree_to_begin(model, run, job, status) : status);
  occupy_run(model, run);
  status = run_epochs(model, run);
  const nncc_progress *progress = vacate_run(model, run, status);
  if (result)
    *result = progress;
  return status;
}

nncc_status read_run_options(Job *job, const nncc_run_options *options, RunKind kind) {
  job->options = (nncc_run_options)NNCC_RUN_OPTIONS_INIT;
  TRY(read_options(&job->options, sizeof job->options, offsetof(nncc_run_options, resume), options,
                   "NNCC_RUN_OPTIONS_INIT"));
  const nncc_abi_function *function = job->plan->function;
  if (function->max_rows && (job->options.batch_size < 0 || job->options.batch_size > function->max_rows))
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: batch_size is %" PRId64 ", and must be from 1 to %" PRId64 ", or 0",
                function->name, job->options.batch_size, function->max_rows);
  if (job->options.batch_size == 0 || !function->max_rows)
    job->options.batch_size = function->max_rows;
  job->options.batch_size *= 1 + job->other_ranks;
  job->learns = kind == TRAINING || job->options.train != 0;
  if (kind == EVALUATION) {
    job->options.epochs = 1;
    job->options.shuffle = job->options.resume = 0;
  }
  job->sizes = (CallSizes){.rows = job->rows};
  int count = (int)MIN(MAX(job->options.size_count, -1), INT32_MAX);
  return read_dynamic_sizes(function, job->options.sizes, count, &job->sizes);
}

static nncc_status describe_job(Job *job, const nncc_model *model, const char *function, int64_t rows,
                                const void *const *inputs, int input_count) {
  int index = 0;
  TRY(find_function(&model->info, function, &index));
  *job = (Job){.plan = &model->plans[index], .rows = rows, .inputs = inputs};
  job->other_ranks = job->plan->function->is_collective ? model->info.ranks - 1 : 0;
  return check_count(job->plan, "input", inputs, input_count, job->plan->function->input_count);
}

nncc_status nncc_fit(nncc_model *model, const char *function, int64_t rows, const void *const *inputs, int input_count,
                     const nncc_run_options *options, const nncc_progress **result) {
  if (result)
    *result = NULL;
  REQUIRE(model);
  REQUIRE(function);
  Job job = {0};
  nncc_status status = describe_job(&job, model, function, rows, inputs, input_count);
  status = status == NNCC_OK ? read_run_options(&job, options, TRAINING) : status;
  return run_job(model, model->fit->training, &job, status, result);
}

nncc_status nncc_evaluate(nncc_model *model, const char *function, int64_t rows, const void *const *inputs,
                          int input_count, void *const *outputs, int output_count, const nncc_run_options *options,
                          const nncc_progress **result) {
  if (result)
    *result = NULL;
  REQUIRE(model);
  REQUIRE(function);
  Job job = {0};
  nncc_status status = describe_job(&job, model, function, rows, inputs, input_count);
  status = status == NNCC_OK ? read_run_options(&job, options, EVALUATION) : status;
  if (status == NNCC_OK && output_count != 0) {
    status = check_count(job.plan, "output", outputs, output_count, job.plan->function->output_count);
    job.outputs = outputs;
  }
  return run_job(model, model->fit->evaluation, &job, status, result);
}
