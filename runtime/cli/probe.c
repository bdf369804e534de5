#include "probe.h"

#include "state.h"
#include "tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { SAMPLED_BATCHES = 16 };

static bool has_loss(const nncc_function_info *function) {
  for (int o = 0; o < function->output_count; o++)
    if (is_loss(function, o))
      return true;
  return false;
}

// Evenly spaced, since a file is often sorted.
static void *sample_rows(const DataInput *file, int64_t rows, int64_t count) {
  if (!file->rows)
    rows = count = 1;
  RowLayout layout = layout_of_rows(file);
  char *sample = allocate(layout.slabs * count, layout.row_bytes), *next = sample;
  for (int64_t slab = 0; slab < layout.slabs; slab++)
    for (int64_t k = 0; k < count; k++) {
      int64_t row = slab * rows + (int64_t)((double)k * (double)rows / (double)count);
      next = mempcpy(next, (const char *)file->array.elements + row * layout.row_bytes, layout.row_bytes);
    }
  return sample;
}

// An evaluation leaves the others alone.
static bool is_put_back(const nncc_tensor_info *variable) {
  return variable->role == NNCC_ROLE_STATE || variable->role == NNCC_ROLE_RANDOM;
}

Probe create_probe(const nncc_model *model, const Inputs *inputs) {
  const nncc_function_info *function = inputs->function;
  Probe probe = {.function = function, .options = run_options_for(inputs)};
  if (!function->max_rows || !has_loss(function))
    return probe;
  probe.rows = MIN(inputs->rows, SAMPLED_BATCHES * inputs->batch_size);
  probe.samples = allocate(function->input_count, sizeof *probe.samples);
  for (int i = 0; i < function->input_count; i++)
    probe.samples[i] = sample_rows(&inputs->files[i], inputs->rows, probe.rows);
  const nncc_model_info *info = nncc_info(model);
  size_t bytes = 0;
  for (int v = 0; v < info->variable_count; v++)
    bytes += is_put_back(info->variables[v]) ? info->variables[v]->bytes : 0;
  probe.state = allocate(bytes, 1);
  return probe;
}

void free_probe(Probe *probe) {
  for (int i = 0; probe->samples && i < probe->function->input_count; i++)
    free(probe->samples[i]);
  free(probe->samples);
  free(probe->state);
  nncc_close(probe->stand_in);
}

// The random streams are reseeded, so that every state is scored with the same draws.
static bool set_aside(nncc_model *model, char *state) {
  const nncc_model_info *info = nncc_info(model);
  for (int v = 0; v < info->variable_count; v++) {
    const nncc_tensor_info *variable = info->variables[v];
    if (!is_put_back(variable))
      continue;
    if (nncc_get(model, variable->name, state, variable->bytes) != NNCC_OK)
      return false;
    if (variable->role == NNCC_ROLE_RANDOM && variable->type == NNCC_I64)
      nncc_set(model, variable->name, &(int64_t){0}, sizeof(int64_t));
    state += variable->bytes;
  }
  return true;
}

static void put_back(nncc_model *model, const char *state) {
  const nncc_model_info *info = nncc_info(model);
  for (int v = 0; v < info->variable_count; v++)
    if (is_put_back(info->variables[v])) {
      nncc_set(model, info->variables[v]->name, state, info->variables[v]->bytes);
      state += info->variables[v]->bytes;
    }
}

static double evaluate(const Probe *probe, nncc_model *model) {
  const nncc_function_info *function = probe->function;

  const nncc_progress *result = NULL;
  nncc_evaluate(model, function->name, probe->rows, (const void *const *)probe->samples, function->input_count, NULL, 0,
                &probe->options, &result);
  double sum = 0;
  for (int o = 0; o < function->output_count; o++)
    if (is_loss(function, o))
      sum += result && !result->first_not_finite[o] ? result->means[o] : INFINITY;
  return isfinite(sum) ? sum : INFINITY;
}

// Only a GPU that has failed refuses to get or set a variable, and then so it does every later step.
double measure_loss(const Probe *probe, nncc_model *model) {
  if (!probe->rows)
    return floor(log10(fmax(1, largest_parameter(model)))) + 1;
  if (nncc_info(model)->ranks > 1)
    return nncc_copy(probe->stand_in, model, "*") == NNCC_OK ? measure_loss(probe, probe->stand_in) : INFINITY;
  if (!set_aside(model, probe->state))
    return INFINITY;
  double loss = evaluate(probe, model);
  put_back(model, probe->state);
  return loss;
}
