// All that differs between kinds of processor. Names, counts, row counts and NULL inputs have been checked already.
#ifndef NNCC_RUNTIME_CORE_BACKEND_H
#define NNCC_RUNTIME_CORE_BACKEND_H

#include "plan.h"
#include "fit/run.h"

typedef struct {
  // Takes what the instance needs, and says where it runs in its info. `stop` follows even if this fails.
  nncc_status (*start)(nncc_model *model, const nncc_options *options);
  void (*stop)(nncc_model *model);
  // Makes the state what model->seed decides, with fresh copies. That of a new instance has not been used yet.
  nncc_status (*initialize)(nncc_model *model, bool is_new);
  // Writes the 16-bit copies anew, if there are any, before any later step.
  nncc_status (*refresh)(nncc_model *model);

  nncc_status (*get)(nncc_model *model, int variable, void *data);
  nncc_status (*set)(nncc_model *model, int variable, const void *data);

  // Checks the indices too. `rows` is 0 if the function takes no row count.
  nncc_status (*step)(nncc_model *model, const Plan *plan, int64_t rows, const void *const *inputs,
                      void *const *outputs);

  // Checks the indices, and gets the arrays ready. `end_run`, if there is one, follows even if this fails.
  nncc_status (*begin_run)(nncc_model *model, Run *run);
  // Takes the run's next steps, and tells count_step of each, and count_skips of spans that cover them. Stops after
  // one that faults, or once the run has stalled. If there is a callback, each step takes the caller's arrays as they
  // are now, and is refused if its batch has an index out of range.
  nncc_status (*take_steps)(nncc_model *model, Run *run, int64_t count);
  void (*end_run)(nncc_model *model, Run *run);
} Backend;

extern const Backend x86_backend, gpu_backend;

#endif
