// Everything here is inside the timing: shuffling, gathering rows, and every step with its loss.
#include "runs.h"

#include "data.h"
#include "mnist.h"
#include "report.h"

#include <stdlib.h>
#include <sys/param.h>

enum { LOSS, ACCURACY };

static int keep_epoch_loss(const nncc_progress *progress, void *context) {
  Trial *trial = context;
  if (trial->tally.epochs == trial->epoch_capacity) {
    int64_t capacity = 2 * trial->epoch_capacity + 64;
    double *grown = realloc(trial->epoch_losses, (size_t)capacity * sizeof *grown);
    if (!grown)
      return 1;
    trial->epoch_losses = grown, trial->epoch_capacity = capacity;
  }
  trial->epoch_losses[trial->tally.epochs++] = progress->means[LOSS];
  return 0;
}

static void count_training(Trial *trial, int64_t steps, int64_t samples, double last_loss) {
  trial->tally.steps += steps;
  trial->tally.samples += samples;
  trial->tally.flops += product_flops(trial->train_step, samples);
  trial->tally.last_loss = last_loss;
}

static nncc_run_options run_options(Trial *trial) {
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.epochs = trial->epochs;
  options.batch_size = trial->batch_size;
  options.shuffle = !trial->workload->in_order;
  options.callback = trial->options->verbose ? keep_epoch_loss : NULL;
  options.context = trial;
  return options;
}

// Gives NULL after a failure.
static const nncc_progress *fit(Trial *trial, int64_t rows, const void *const *inputs) {
  nncc_run_options options = run_options(trial);
  const nncc_function_info *step = trial->train_step;
  const nncc_progress *result = NULL;
  if (!succeeds(nncc_fit(trial->model, step->name, rows, inputs, step->input_count, &options, &result)))
    return NULL;
  if (result->stopped) {
    complain("not enough memory for the epochs' losses");
    return NULL;
  }
  count_training(trial, result->steps, rows * trial->epochs, result->last[LOSS]);
  return result;
}

// The loss that is kept is the first instance's, which is the same as without --instances.
static bool fit_many(Trial *trial) {
  nncc_run_options options = run_options(trial);
  const nncc_function_info *step = trial->train_step;
  int count = (int)trial->options->instances;
  if (!succeeds(nncc_fit_many(trial->models, count, step->name, trial->samples, as_inputs(trial->data),
                              step->input_count, &options, NULL, NULL)))
    return false;
  for (int k = count - 1; k >= 0; k--) {
    const nncc_progress *result = nncc_fit_position(trial->models[k])->progress;
    count_training(trial, result->steps, trial->samples * trial->epochs, result->last[LOSS]);
  }
  return true;
}

bool run_epochs(Trial *trial) {
  return trial->options->instances ? fit_many(trial) : fit(trial, trial->samples, as_inputs(trial->data)) != NULL;
}

static Score score_of(const nncc_progress *result) { return (Score){result->means[LOSS], result->means[ACCURACY]}; }

// Holds out the last fifth of the images.
bool run_and_validate(Trial *trial) {
  int64_t held_out = MAX(trial->samples / 5, 1), trained = trial->samples - held_out;
  const nncc_progress *training = fit(trial, trained, as_inputs(trial->data)), *validation = NULL;
  if (!training)
    return false;

  const uint8_t *x = trial->data.items[0];
  const int32_t *y = trial->data.items[1];
  const void *inputs[] = {x + trained * MNIST_PIXELS, y + trained};
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = MIN(trial->batch_size, trial->helper->max_rows);
  if (!succeeds(nncc_evaluate(trial->model, trial->helper->name, held_out, inputs, 2, NULL, 0, &options, &validation)))
    return false;

  Tally *tally = &trial->tally;
  tally->flops += product_flops(trial->helper, held_out);
  tally->validated = true;
  tally->training = score_of(training);
  tally->validation = score_of(validation);
  tally->last_loss = tally->validation.loss;
  return true;
}

typedef struct {
  Observation *obs;
  int32_t *action;
  float *reward;
  Observation *next_obs;
  float *done;
} Transitions;

static Transitions transitions_from(Arrays arrays, int64_t row) {
  void **items = arrays.items;
  return (Transitions){(Observation *)items[OBS] + row, (int32_t *)items[ACTION] + row, (float *)items[REWARD] + row,
                       (Observation *)items[NEXT_OBS] + row, (float *)items[DONE] + row};
}

static void sample_replay(Trial *trial, int64_t seen) {
  Transitions replay = transitions_from(trial->data, 0), batch = transitions_from(trial->buffers, 0);
  for (int64_t row = 0; row < trial->batch_size; row++) {
    int64_t pick = random_below(&trial->random, seen);
    batch.obs[row] = replay.obs[pick];
    batch.action[row] = replay.action[pick];
    batch.reward[row] = replay.reward[pick];
    batch.next_obs[row] = replay.next_obs[pick];
    batch.done[row] = replay.done[pick];
  }
}

bool run_dqn(Trial *trial) {
  for (int64_t seen = 1; seen <= trial->samples; seen++) {
    const void *obs = transitions_from(trial->data, seen - 1).obs;
    int32_t action = 0;
    if (!succeeds(nncc_call(trial->model, trial->helper->name, 1, &obs, 1, (void *[]){&action}, 1)))
      return false;
    trial->tally.flops += product_flops(trial->helper, 1);
    if (seen < trial->batch_size)
      continue;

    sample_replay(trial, seen);
    float loss = 0;
    if (!succeeds(nncc_call(trial->model, trial->train_step->name, trial->batch_size, as_inputs(trial->buffers),
                            TRANSITION_ARRAYS, (void *[]){&loss}, 1)))
      return false;
    count_training(trial, 1, trial->batch_size, loss);
  }
  return true;
}

// A rollout is as long as `advantages` allows.
bool run_ppo(Trial *trial) {
  const nncc_function_info *advantages = trial->helper;
  void **scores = trial->buffers.items;
  for (int64_t start = 0; start < trial->samples; start += advantages->max_rows) {
    int64_t rows = MIN(advantages->max_rows, trial->samples - start);
    Transitions rollout = transitions_from(trial->data, start);
    const void *inputs[] = {rollout.obs, rollout.action, rollout.reward, rollout.next_obs, rollout.done};
    if (!succeeds(nncc_call(trial->model, advantages->name, rows, inputs, TRANSITION_ARRAYS, scores, 3)))
      return false;
    trial->tally.flops += product_flops(advantages, rows);
    if (!fit(trial, rows, (const void *[]){rollout.obs, rollout.action, scores[0], scores[1], scores[2]}))
      return false;
  }
  return true;
}
