// In place of fit/, on a microcontroller, where it would take a quarter of a small flash.
#include "fit/fit.h"

#include "cpu/cpu.h"

static bool create(nncc_model *model) { return true; }
static void do_nothing(nncc_model *model) {}

const Extension fit_extension = {create, do_nothing, do_nothing, do_nothing};
const Runner cpu_runner = {0};

static nncc_status refuse(const char *caller, const nncc_progress **results, int count, nncc_status *statuses) {
  for (int place = 0; results && place < count; place++)
    results[place] = NULL;
  set_error("%s is not built for a microcontroller; call the function on one batch after another", caller);
  return refuse_group(NNCC_ERROR_UNSUPPORTED, count, statuses);
}

const nncc_position *nncc_fit_position(const nncc_model *model) { return NULL; }

nncc_status nncc_fit(nncc_model *model, const char *function, int64_t rows, const void *const *inputs, int input_count,
                     const nncc_run_options *options, const nncc_progress **result) {
  return refuse(__func__, result, 1, NULL);
}

nncc_status nncc_evaluate(nncc_model *model, const char *function, int64_t rows, const void *const *inputs,
                          int input_count, void *const *outputs, int output_count, const nncc_run_options *options,
                          const nncc_progress **result) {
  return refuse(__func__, result, 1, NULL);
}

nncc_status nncc_fit_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                          const void *const *inputs, int input_count, const nncc_run_options *options,
                          const nncc_progress **results, nncc_status *statuses) {
  return refuse(__func__, results, count, statuses);
}

nncc_status nncc_evaluate_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                               const void *const *inputs, int input_count, void *const *outputs, int output_count,
                               const nncc_run_options *options, const nncc_progress **results, nncc_status *statuses) {
  return refuse(__func__, results, count, statuses);
}
