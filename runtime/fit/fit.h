// What nncc_fit and nncc_evaluate keep in an instance, and what they need from its back end.
#ifndef NNCC_RUNTIME_FIT_FIT_H
#define NNCC_RUNTIME_FIT_FIT_H

#include "core/instance.h"
#include "run.h"
#include "shuffle.h"

typedef struct Fit {
  Run *training, *evaluation;
  Run *saved_run;         // a copy of `training` as of its last report, or what a checkpoint held
  nncc_position position; // describes that; its function is NULL if there is none
  Shuffler shuffler;
} Fit;

typedef struct Runner {
  // Checks the indices, and gets the arrays ready. `end_run`, if there is one, follows even if this fails.
  nncc_status (*begin_run)(nncc_model *model, Run *run);
  // Takes the run's next steps, and tells count_step of each, and count_skips of all of them. Stops after
  // one that faults, or once the run has stalled. If there is a callback, each step takes the caller's arrays as they
  // are now, and is refused if its batch has an index out of range.
  nncc_status (*take_steps)(nncc_model *model, Run *run, int64_t count);
  void (*end_run)(nncc_model *model, Run *run);

  // Only for several ranks. The first follows prepare_run, whatever came of that, and the second each callback.
  nncc_status (*agree_to_begin)(nncc_model *model, Run *run, const Job *job, nncc_status status);
  nncc_status (*agree_to_stop)(nncc_model *model, Run *run);

  // The same for the active members of a group. Each takes its steps_until_report, and goes to `settle_run`.
  void (*begin_runs)(Group *group, RunKind kind);
  void (*take_steps_many)(Group *group, RunKind kind);
} Runner;

static inline Run *run_of(const Group *group, int place, RunKind kind) {
  const Fit *fit = group->models[place]->fit;
  return kind == TRAINING ? fit->training : fit->evaluation;
}

static inline void settle_run(Group *group, int place, RunKind kind, nncc_status status) {
  settle(group, place, name_step(run_of(group, place, kind), status));
}

extern const Extension fit_extension;

#endif
