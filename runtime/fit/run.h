// The working memory of nncc_fit or nncc_evaluate. An instance has one for each, so that one can run inside the other.
#ifndef NNCC_RUNTIME_FIT_RUN_H
#define NNCC_RUNTIME_FIT_RUN_H

#include "core/group.h"
#include "core/plan.h"
#include "core/sizes.h"
#include "platform/linkage.h"
#include "scaler.h"
#include "scores.h"

// What the caller asked for.
typedef struct {
  const Plan *plan;
  int64_t rows;
  CallSizes sizes; // of the arrays: those rows, and the options' sizes
  const void *const *inputs;
  void *const *outputs;     // or NULL
  nncc_run_options options; // a batch_size of 0 has been replaced
  bool learns;              // or else the function's updates are held back
  int other_ranks;          // that share its batches; the batch size is then that of them all
  int instance;             // its place in a group
} Job;

typedef enum { TRAINING, EVALUATION } RunKind;

typedef struct {
  bool running;
  Job job;
  Scores scores;
  uint64_t order_key;      // of the current epoch, if it is shuffled
  ScalerMonitor *monitors; // one for each of the function's scalers
  int monitor_count;
  int64_t stall_limit; // so many stalled steps in a row end the run
  nncc_progress progress;
  struct {
    int64_t epoch, steps;
  } reported;               // the progress as of the last report
  nncc_status group_status; // the member's, during callbacks, which may put the instance in another group
} Run;

// For any function of the instance. NULL if memory runs out.
Run *allocate_run(Heap *heap, const nncc_model *model) PRIVATE_SYMBOL(allocate_run);

// Puts the run before the first step of this job.
void start_run(Run *run, const Job *job) PRIVATE_SYMBOL(start_run);

// The stages of a run, in their order. One instance and many go through the same.

nncc_status read_run_options(Job *job, const nncc_run_options *options, RunKind kind); // the job has its plan
nncc_status check_idle(const nncc_model *model, const Run *run);
nncc_status prepare_run(nncc_model *model, Run *run, const Job *job); // checks the job, and starts or resumes it
void occupy_run(nncc_model *model, Run *run);

static inline void note_report(Run *run) {
  run->reported.epoch = run->progress.epoch;
  run->reported.steps = run->progress.steps;
}

int64_t steps_until_report(const Run *run);
nncc_status name_step(const Run *run, nncc_status status); // adds it to the message of a fault

static inline bool has_advanced(const Run *run) { return run->progress.steps != run->reported.steps; }

void keep_position(nncc_model *model, Run *run); // once it has advanced, and its scores are concluded
nncc_status check_no_stall(const Run *run);

static inline void call_back(Run *run) {
  if (run->job.options.callback)
    run->progress.stopped = run->job.options.callback(&run->progress, run->job.options.context) != 0;
}

nncc_status check_whole_run(const Run *run);
const nncc_progress *vacate_run(nncc_model *model, Run *run, nncc_status status); // gives its result, or NULL

// The caller's array for an input or an output, or NULL.
const void *array_of(const Job *job, int argument);

// The steps that it takes to get from this row to the end of the epoch.
int64_t steps_from_row(const Job *job, int64_t row);

// Where the next step starts. At 0 it begins an epoch.
static inline int64_t next_row(const Run *run) { return run->progress.rows == run->job.rows ? 0 : run->progress.rows; }

static inline bool goes_on(const Run *run) {
  return !run->progress.stopped && (run->progress.epoch < run->job.options.epochs || next_row(run) > 0);
}

static inline int64_t next_batch_rows(const Run *run) {
  int64_t left = run->job.rows - next_row(run);
  return left < run->job.options.batch_size ? left : run->job.options.batch_size;
}

// Moves the progress on by one step, whose values the scores point to. The float mode is the step's.
static inline void count_step(Run *run, bool has_failed) {
  int64_t first = next_row(run), rows = next_batch_rows(run);
  add_to_scores(&run->scores, (ScoredStep){run->progress.steps + 1, first, rows, has_failed || run->monitor_count > 0});
  run->progress.epoch += first == 0;
  run->progress.steps++;
  run->progress.rows = first + rows;
}

// Counts what one scaler did in so many steps. The float mode is the step's.
static inline void count_skips(Run *run, int monitor, const ScalerSnapshot *before, const ScalerSnapshot *after,
                               int64_t steps) {
  run->progress.skipped_steps += update_monitor(&run->monitors[monitor], before, after, steps);
}

// The first scaler that has reached the run's stall limit, or NULL.
static inline const ScalerMonitor *find_stall(const Run *run) {
  for (const ScalerMonitor *monitor = run->monitors; monitor < run->monitors + run->monitor_count; monitor++)
    if (monitor->stalled_steps >= run->stall_limit && monitor->has_skipped)
      return monitor;
  return NULL;
}

#endif
