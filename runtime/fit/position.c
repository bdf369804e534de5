// Marks a run's position, and returns to it. Stall detection is not saved: a resumed run starts it over.
#include "position.h"

#include "fit.h"
#include "platform/error.h"

#include <inttypes.h>

static void copy_progress(Run *to, const Run *from) {
  copy_scores(&to->scores, &from->scores, from->job.plan);
  to->order_key = from->order_key;
  to->progress = from->progress;
  to->progress.means = to->scores.means;
  to->progress.last = to->scores.last;
  to->progress.first_not_finite = to->scores.first_not_finite;
}

void mark_position(nncc_model *model, const Run *run) {
  const Job *job = &run->job;
  copy_progress(model->fit->saved_run, run);
  model->fit->saved_run->job.plan = job->plan;
  model->fit->position = (nncc_position){
      .size = sizeof model->fit->position,
      .function = job->plan->function->name,
      .rows = job->rows,
      .batch_size = job->options.batch_size,
      .shuffle = job->options.shuffle != 0,
      .progress = &model->fit->saved_run->progress,
  };
}

const nncc_position *nncc_fit_position(const nncc_model *model) {
  return PRESENT(model) && model->fit->position.function ? &model->fit->position : NULL;
}

static nncc_status check_same(const char *function, const char *what, int64_t value, int64_t before) {
  if (value != before)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: cannot resume: %s is %" PRId64 ", and was %" PRId64, function, what, value,
                before);
  return NNCC_OK;
}

nncc_status check_resumable(const nncc_model *model, const Job *job) {
  const nncc_position *position = &model->fit->position;
  const char *function = job->plan->function->name;
  if (!position->function)
    return FAIL(NNCC_ERROR_ARGUMENT,
                "%s: cannot resume: the instance has made no run, and has loaded no checkpoint that holds one",
                function);
  if (job->plan != model->fit->saved_run->job.plan)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: cannot resume: the run was of %s", function, position->function);
  if (position->conflict)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: cannot resume: %s", function, position->conflict);
  TRY(check_same(function, "rows", job->rows, position->rows));
  TRY(check_same(function, job->other_ranks ? "batch_size times the ranks" : "batch_size", job->options.batch_size,
                 position->batch_size));
  TRY(check_same(function, "shuffle", job->options.shuffle != 0, position->shuffle));
  if (job->options.epochs < position->progress->epoch)
    return FAIL(NNCC_ERROR_ARGUMENT,
                "%s: cannot resume: epochs is the total, and is %" PRId64 ", but the run has reached epoch %" PRId64,
                function, job->options.epochs, position->progress->epoch);
  return NNCC_OK;
}

void return_to_position(nncc_model *model, Run *run) {
  copy_progress(run, model->fit->saved_run);
  if (run->job.options.shuffle && next_row(run) > 0)
    restore_order(&model->fit->shuffler, run->order_key, run->job.rows);
}
