// Times a workload: makes its data, warms up, and reports the fastest of several runs. Every run starts from the
// initial state and the same random numbers, so they all compute the same thing.
#include "clock.h"
#include "report.h"
#include "workloads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void note_unused_flags(const Workload *workload, const Options *options) {
  if (options->data && !workload->reads_files)
    note("--data does not apply: %s makes its own data", workload->name);
  if (workload->epochs)
    return;
  if (options->epochs != NOT_GIVEN)
    note("--epochs does not apply: %s has no epochs; --samples sets its length", workload->name);
  if (options->warmup_epochs > 0)
    note("--warmup-epochs does not apply: %s has no epochs, and warms up with a whole run", workload->name);
  if (options->verbose)
    note("--verbose does not apply: %s has no epochs", workload->name);
}

static bool choose_sizes(Trial *trial) {
  int64_t max_rows = trial->train_step->max_rows;
  trial->batch_size = given_or(trial->options->batch_size, max_rows);
  if (trial->batch_size > max_rows)
    return FAIL("--batch-size %" PRId64 " is more than the %" PRId64 " rows that train_step takes; compile the model "
                "with -DBATCH=%" PRId64,
                trial->batch_size, max_rows, trial->batch_size);
  int64_t usual_samples = trial->workload->samples ? trial->workload->samples : trial->batch_size;
  trial->samples = given_or(trial->options->samples, usual_samples);
  return true;
}

// From the variables, since not every workload goes through nncc_fit.
static bool count_skipped_steps(Trial *trial, nncc_model *model) {
  const nncc_model_info *info = nncc_info(model);
  for (int k = 0; k < info->variable_count; k++) {
    const char *name = info->variables[k]->name, *member = strrchr(name, '.');
    if (info->variables[k]->role != NNCC_ROLE_OPTIMIZER || !member || strcmp(member, ".skipped_steps") != 0)
      continue;
    int64_t skipped = 0;
    if (!succeeds(nncc_get(model, name, &skipped, sizeof skipped)))
      return false;
    trial->tally.has_scalers = true;
    trial->tally.skipped_steps += skipped;
  }
  return true;
}

static bool run_once(Trial *trial, int64_t epochs, double *seconds) {
  int64_t count = trial->options->instances ? trial->options->instances : 1;
  for (int64_t k = 0; k < count; k++)
    if (!succeeds(nncc_reset(trial->models[k], (uint64_t)trial->options->seed + k)))
      return false;
  Random start = trial->random;
  trial->epochs = epochs;
  trial->tally = (Tally){0};
  double started = seconds_now();
  bool ran = trial->workload->run(trial);
  *seconds = seconds_now() - started;
  trial->random = start;
  for (int64_t k = 0; ran && k < count; k++)
    ran = count_skipped_steps(trial, trial->models[k]);
  return ran;
}

static bool measure(Trial *trial, double *best) {
  const Options *options = trial->options;
  int64_t epochs = given_or(options->epochs, trial->workload->epochs);
  double seconds = 0;
  if (options->warmup_epochs != 0 && !run_once(trial, given_or(options->warmup_epochs, epochs), &seconds))
    return false;
  *best = INFINITY;
  for (int64_t run = 0; run < options->runs; run++) {
    if (!update_peak(&trial->peak, trial->model) || !run_once(trial, epochs, &seconds))
      return false;
    *best = fmin(*best, seconds);
  }
  return update_peak(&trial->peak, trial->model);
}

static void print_record(const Trial *trial, double seconds) {
  const Tally *tally = &trial->tally;
  begin_record(NULL);
  record_time("train_ms", seconds * 1e3);
  record_number("last_loss", tally->last_loss);
  record_line_break();
  if (trial->options->instances)
    record_count("instances", trial->options->instances);
  record_count("steps", tally->steps);
  if (tally->has_scalers)
    record_count("skipped_steps", tally->skipped_steps);
  record_count("samples", tally->samples);
  record_rate("steps_per_s", (double)tally->steps / seconds);
  record_rate("samples_per_s", (double)tally->samples / seconds);
  record_arithmetic(tally->flops / seconds, trial->peak.flops_per_second);
  record_hardware();
  if (tally->validated) {
    record_line_break();
    record_number("train_loss", tally->training.loss);
    record_number("train_accuracy", tally->training.accuracy);
    record_number("validation_loss", tally->validation.loss);
    record_number("validation_accuracy", tally->validation.accuracy);
  }
  if (trial->options->verbose)
    record_epoch_losses(trial->epoch_losses, tally->epochs);
  end_record();
}

bool time_workload(const Workload *workload, nncc_model *const *models, const Options *options) {
  nncc_model *model = models[0];
  note_unused_flags(workload, options);
  Trial trial = {.workload = workload,
                 .options = options,
                 .model = model,
                 .models = models,
                 .train_step = nncc_find_function(model, "train_step"),
                 .helper = workload->helper.name ? nncc_find_function(model, workload->helper.name) : NULL,
                 .random = {(uint64_t)options->seed}};
  double seconds = 0;
  bool timed = choose_sizes(&trial) && workload->prepare(&trial) && measure(&trial, &seconds);
  if (timed)
    print_record(&trial, seconds);
  free_arrays(&trial.data);
  free_arrays(&trial.buffers);
  free(trial.epoch_losses);
  return timed;
}
