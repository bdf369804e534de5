// Draws the same distributions as bench/peers does. The artifact's signatures have been checked, so the arrays have the
// types and widths that are written here.
#include "data.h"

#include "mnist.h"
#include "report.h"

#include <inttypes.h>
#include <string.h>

static bool allocate_data(Trial *trial, const nncc_function_info *reader) {
  return allocate_arrays(&trial->data, reader->inputs, reader->input_count, trial->samples);
}

static void fill_normal(Random *random, float *values, int64_t count, float deviation) {
  for (int64_t k = 0; k < count; k++)
    values[k] = deviation * random_normal(random);
}

static void fill_bits(Random *random, float *values, int64_t count, float chance) {
  for (int64_t k = 0; k < count; k++)
    values[k] = random_uniform(random) < chance;
}

bool prepare_xor(Trial *trial) {
  if (!allocate_data(trial, trial->train_step))
    return false;
  float(*x)[2] = trial->data.items[0];
  int32_t *y = trial->data.items[1];
  for (int64_t row = 0; row < trial->samples; row++) {
    for (int k = 0; k < 2; k++)
      x[row][k] = 2 * random_uniform(&trial->random) - 1;
    y[row] = (x[row][0] > 0) != (x[row][1] > 0);
  }
  return true;
}

bool prepare_clusters(Trial *trial) {
  enum { WIDTH = 784 };
  if (!allocate_data(trial, trial->train_step))
    return false;
  float(*x)[WIDTH] = trial->data.items[0];
  int32_t *y = trial->data.items[1];
  for (int32_t label = 0; label < trial->workload->classes; label++) {
    float centre[WIDTH];
    fill_normal(&trial->random, centre, WIDTH, 3);
    for (int64_t row = label; row < trial->samples; row += trial->workload->classes) {
      for (int k = 0; k < WIDTH; k++)
        x[row][k] = centre[k] + random_normal(&trial->random);
      y[row] = label;
    }
  }
  return true;
}

bool prepare_bits(Trial *trial) {
  if (!allocate_data(trial, trial->train_step))
    return false;
  fill_bits(&trial->random, trial->data.items[0], element_count(trial->train_step->inputs[0], trial->samples), 0.2f);
  return true;
}

bool prepare_cloud(Trial *trial) {
  if (!allocate_data(trial, trial->train_step))
    return false;
  fill_normal(&trial->random, trial->data.items[0], 2 * trial->samples, 0.5f);
  return true;
}

bool prepare_line(Trial *trial) {
  if (!allocate_data(trial, trial->train_step))
    return false;
  float(*x)[2] = trial->data.items[0], *y = trial->data.items[1];
  double spacing = 2 / (double)(2 * trial->samples - 1);
  for (int64_t row = 0; row < trial->samples; row++) {
    for (int k = 0; k < 2; k++)
      x[row][k] = (float)((double)(2 * row + k) * spacing - 1);
    y[row] = 3 * x[row][0] + 2 * x[row][1] + 1 + 0.5f * random_normal(&trial->random);
  }
  return true;
}

bool prepare_plane(Trial *trial) {
  if (!allocate_data(trial, trial->train_step))
    return false;
  float(*x)[4] = trial->data.items[0], *y = trial->data.items[1];
  for (int64_t row = 0; row < trial->samples; row++) {
    fill_normal(&trial->random, x[row], 4, 1);
    y[row] = 2 * x[row][0] - x[row][1] + 0.5f * x[row][2] + 3 * x[row][3] + 0.1f * random_normal(&trial->random);
  }
  return true;
}

bool prepare_noise(Trial *trial) {
  if (!allocate_data(trial, trial->train_step))
    return false;
  fill_inputs(trial->data, trial->train_step, trial->samples, &trial->random);
  return true;
}

static bool take_images(Trial *trial, const Mnist *mnist) {
  trial->samples = given_or(trial->options->samples, mnist->count);
  if (trial->samples > mnist->count)
    return FAIL("--samples %" PRId64 " is more than the %" PRId64 " images there are", trial->samples, mnist->count);
  if (trial->samples < 2)
    return FAIL("mnist needs two images or more, to train and to validate");
  if (!allocate_data(trial, trial->train_step))
    return false;
  memcpy(trial->data.items[0], mnist->images, (size_t)trial->samples * MNIST_PIXELS);
  int32_t *y = trial->data.items[1];
  for (int64_t row = 0; row < trial->samples; row++)
    y[row] = mnist->labels[row];
  return true;
}

bool prepare_mnist(Trial *trial) {
  int64_t limit = trial->train_step->inputs[1]->index_limit;
  Mnist mnist;
  bool ready = read_mnist(trial->options->data, limit ? limit : INT64_MAX, &mnist) && take_images(trial, &mnist);
  free_mnist(&mnist);
  return ready;
}

// All but the rewards.
static bool prepare_transitions(Trial *trial, const nncc_function_info *reader, float ending_chance) {
  if (!allocate_data(trial, reader))
    return false;
  int64_t observed = element_count(reader->inputs[OBS], trial->samples);
  fill_normal(&trial->random, trial->data.items[OBS], observed, 1);
  fill_normal(&trial->random, trial->data.items[NEXT_OBS], observed, 1);
  fill_bits(&trial->random, trial->data.items[DONE], trial->samples, ending_chance);
  int32_t *action = trial->data.items[ACTION];
  for (int64_t row = 0; row < trial->samples; row++)
    action[row] = (int32_t)random_below(&trial->random, trial->workload->classes);
  return true;
}

bool prepare_replay(Trial *trial) {
  if (trial->samples < trial->batch_size)
    return FAIL("%" PRId64 " transitions never fill a batch of %" PRId64 "; raise --samples or lower --batch-size",
                trial->samples, trial->batch_size);
  if (!prepare_transitions(trial, trial->train_step, 0.1f))
    return false;
  float *reward = trial->data.items[REWARD];
  for (int64_t row = 0; row < trial->samples; row++)
    reward[row] = random_uniform(&trial->random);
  return allocate_arrays(&trial->buffers, trial->train_step->inputs, TRANSITION_ARRAYS, trial->batch_size);
}

bool prepare_rollouts(Trial *trial) {
  const nncc_function_info *advantages = trial->helper;
  if (!prepare_transitions(trial, advantages, 0.05f))
    return false;
  float *reward = trial->data.items[REWARD];
  for (int64_t row = 0; row < trial->samples; row++)
    reward[row] = 1;
  return allocate_arrays(&trial->buffers, advantages->outputs, advantages->output_count, advantages->max_rows);
}
