// The input is drawn once, from the seed, and every call gets the same.
#include "call.h"

#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool choose_sizes(Call *call) {
  const nncc_function_info *function = call->function;
  for (int s = 0; s < function->size_count; s++)
    call->sizes[s] = function->sizes[s]->most;
  for (const GivenSize *given = call->options->sizes; given < call->options->sizes + call->options->size_count;
       given++) {
    int place = find_size(function, given->name);
    if (place < 0) {
      note("--size %s does not apply: %s has no such size", given->name, function->name);
      continue;
    }
    call->sizes[place] = given->value;
    call->is_shrunk |= given->value < function->sizes[place]->most;
  }
  call->sized = function_at_sizes(call->model, function, call->rows, call->sizes);
  call->function = call->sized ? call->sized : function;
  return call->sized || FAIL("%s", nncc_error());
}

bool prepare_call(Call *call, nncc_model *model, int index, const Options *options) {
  const nncc_function_info *function = nncc_info(model)->functions[index];
  *call = (Call){.model = model, .function = function, .options = options};
  call->rows = MIN(given_or(options->batch_size, function->max_rows), function->max_rows);
  if (options->batch_size > 0 && function->max_rows == 0)
    note("--batch-size does not apply: %s takes no row count", function->name);
  else if (options->batch_size > function->max_rows)
    note("--batch-size is too large for %s, which is timed at its %" PRId64 " rows", function->name, call->rows);
  if (!choose_sizes(call))
    return false;
  function = call->function;
  if (!allocate_arrays(&call->inputs, function->inputs, function->input_count, call->rows) ||
      !allocate_arrays(&call->outputs, function->outputs, function->output_count, call->rows))
    return false;
  Random random = {(uint64_t)options->seed};
  fill_inputs(call->inputs, function, call->rows, &random);
  return true;
}

bool call_once(Call *call) {
  nncc_status status =
      nncc_call_with_sizes(call->model, call->function->name, call->rows, call->sizes, call->function->size_count,
                           as_inputs(call->inputs), call->inputs.count, call->outputs.items, call->outputs.count);
  if (status != NNCC_ERROR_FAULT)
    return succeeds(status);
  if (!call->faulted) // the step has run all the same, so its time counts
    note("on random input: %s", nncc_error());
  call->faulted = true;
  return true;
}

void free_call(Call *call) {
  free_arrays(&call->inputs);
  free_arrays(&call->outputs);
  free(call->sized);
}

bool is_wanted(const nncc_model *model, int function, const Options *options) {
  return !options->only || strcmp(options->only, nncc_info(model)->functions[function]->name) == 0;
}

void begin_call_record(const Call *call, double seconds) {
  begin_record(call->function->name);
  record_time("call_us", seconds * 1e6);
  record_rate("calls_per_s", 1 / seconds);
  if (call->rows) {
    record_count("rows", call->rows);
    record_rate("samples_per_s", (double)call->rows / seconds);
  }
  for (int s = 0; s < call->function->size_count; s++)
    record_count(call->function->sizes[s]->name, call->sizes[s]);
  if (!call->is_shrunk)
    record_arithmetic(product_flops(call->function, call->rows) / seconds, call->peak.flops_per_second);
  record_hardware();
}

static void note_if_given(bool given, const char *flag) {
  if (given)
    note("%s does not apply: each function is timed alone", flag);
}

void note_workload_options(const Options *options) {
  note_if_given(options->epochs != NOT_GIVEN, "--epochs");
  note_if_given(options->warmup_epochs != NOT_GIVEN, "--warmup-epochs");
  note_if_given(options->samples != NOT_GIVEN, "--samples");
  note_if_given(options->data != NULL, "--data");
  note_if_given(options->verbose, "--verbose");
}
