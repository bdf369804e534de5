// nncc-run call. Rows that fit one batch take a single call, which gives every output. More rows take a pass, which
// collects the outputs that have rows and combines those that are single numbers.
#include "classes.h"
#include "commands.h"
#include "files.h"
#include "inputs.h"
#include "instance.h"
#include "saver.h"
#include "start.h"
#include "state.h"
#include "tensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PRINTED_ELEMENTS = 256 };

typedef struct {
  nncc_model *model;
  const nncc_function_info *function;
  Inputs inputs;
  Saver saver;
  int64_t batches;
  // For each output:
  const char **paths; // NULL if it is to be printed
  DataArray *arrays;  // with no elements if it is not wanted
  void **buffers;     // what the runtime writes to
} Call;

static bool prepare_output(Call *call, int output) {
  const nncc_tensor_info *tensor = call->function->outputs[output];
  DataArray *array = &call->arrays[output];
  *array = array_for(tensor, call->inputs.rows);
  if (call->batches > 1 && is_single_number(tensor)) {
    array->elements = allocate(1, sizeof(int64_t));
  } else if (call->batches > 1 && !has_rows(tensor)) {
    if (call->paths[output])
      return FAIL("output %s has no rows, so it cannot be collected over %" PRId64 " batches; give at most %" PRId64
                  " rows",
                  tensor->name, call->batches, call->inputs.batch_size);
  } else if (call->paths[output] || element_count(array) <= MOST_PRINTED_ELEMENTS) {
    call->buffers[output] = array->elements = allocate(element_count(array), data_type_bytes(array->type));
  }
  return true;
}

// A count keeps its type, unless it has outgrown that.
static void store_score(DataArray *array, double score) {
  if (data_set_element(array->type, array->elements, 0, score))
    return;
  array->type = NNCC_F32;
  *(float *)array->elements = (float)score;
}

static bool run_batches(Call *call, bool trains) {
  const nncc_function_info *function = call->function;
  const Inputs *inputs = &call->inputs;
  if (call->batches == 1)
    return succeeds(nncc_call_with_sizes(call->model, function->name, inputs->rows, inputs->sizes, function->size_count,
                                         inputs->arrays, function->input_count, call->buffers, function->output_count));
  nncc_run_options options = run_options_for(inputs);
  options.train = trains;
  const nncc_progress *result = NULL;
  if (!succeeds(nncc_evaluate(call->model, function->name, inputs->rows, inputs->arrays, function->input_count,
                              call->buffers, function->output_count, &options, &result)))
    return false;
  for (int o = 0; o < function->output_count; o++) {
    if (is_single_number(function->outputs[o]))
      store_score(&call->arrays[o], result->means[o]);
    if (result->first_not_finite[o] && isfinite(result->means[o]))
      note("%s leaves out the batches where it was not finite, first batch %" PRId64, function->outputs[o]->name,
           result->first_not_finite[o]);
  }
  if (result->skipped_steps)
    note("loss scaling skipped %" PRId64 " update%s", result->skipped_steps, plural(result->skipped_steps));
  return true;
}

// The first output that goes to a file writes all that do.
static bool write_output(const Call *call, int output) {
  DataArray *arrays = allocate(call->function->output_count, sizeof *arrays);
  int count = 0;
  bool is_first = true;
  for (int o = 0; o < call->function->output_count; o++)
    if (call->paths[o] && strcmp(call->paths[o], call->paths[output]) == 0) {
      arrays[count++] = call->arrays[o];
      is_first &= o >= output;
    }
  DataMessage error;
  const char *path = call->paths[output];
  bool written = !is_first || (spare_weights(path, call->function) &&
                               (data_write(path, arrays, count, &error) || FAIL("%s", error.text)));
  free(arrays);
  return written;
}

static void print_heading(const DataArray *array) {
  printf("%s: %s [", array->name, data_type_name(array->type));
  for (int d = 0; d < array->rank; d++)
    printf("%s%" PRId64, d ? ", " : "", array->shape[d]);
  putchar(']');
}

// A line for each index of the first dimension.
static void print_elements(const DataArray *array) {
  int64_t count = element_count(array), in_line = count / array->shape[0];
  for (int64_t k = 0; k < count; k++)
    printf("%s %12s", k % in_line ? "" : "\n", describe_element(array->type, array->elements, k).text);
}

static bool deliver(const Call *call, int output) {
  const nncc_tensor_info *tensor = call->function->outputs[output];
  const DataArray *array = &call->arrays[output];
  const char *path = call->paths[output];
  if (path && !write_output(call, output))
    return false;
  if (is_single_number(tensor)) {
    printf("%s = %s", tensor->name, describe_element(array->type, array->elements, 0).text);
    if (call->batches > 1)
      printf(tensor->estimated ? " (estimated from %" PRId64 " batches, as its rows affect one another)"
                               : " (over %" PRId64 " batches)",
             call->batches);
    putchar('\n');
    return true;
  }
  print_heading(array);
  if (path)
    printf(", written to %s", path);
  else if (array->elements)
    print_elements(array);
  else if (call->batches > 1 && !has_rows(tensor))
    printf(", not collected: each of the %" PRId64 " batches has its own", call->batches);
  else
    printf(", too large to print; use --output %s=FILE", tensor->name);
  putchar('\n');
  return true;
}

static bool has_parameters(const nncc_model_info *info) {
  for (int v = 0; v < info->variable_count; v++)
    if (holds_parameters(info->variables[v]))
      return true;
  return false;
}

static bool make_call(Call *call, const Options *options) {
  const nncc_function_info *function = call->function;
  if (!match_bindings(&options->outputs, "output", function, function->outputs, function->output_count, call->paths) ||
      !load_start(call->model, options) || !check_settings(call->model, options) ||
      !forget_named_classes(call->model, function, options) ||
      !read_inputs(&call->inputs, call->model, function, options))
    return false;
  call->function = call->inputs.function;
  call->batches = function->max_rows ? (call->inputs.rows - 1) / call->inputs.batch_size + 1 : 1;
  for (int o = 0; o < function->output_count; o++)
    if (!prepare_output(call, o))
      return false;
  if (!options->loads.count && has_parameters(nncc_info(call->model)))
    note("there is no --load, so the parameters have their initial, untrained values");
  call->saver = create_saver(call->model, options, &call->inputs, loads_file_to_save(options));
  if (!apply_settings(call->model, options))
    return false;
  bool has_run = run_batches(call, options->save != NULL), is_intact = check_data_files();
  if (!is_intact && options->save && check_state(call->model, "after the call, so nothing is saved"))
    rescue(call->model, 0);
  if (!has_run || !is_intact)
    return false;
  bool done =
      !options->save || (check_state(call->model, "after the call, so nothing is saved") && save(&call->saver, 0));
  for (int o = 0; o < function->output_count; o++)
    done &= deliver(call, o);
  return done;
}

bool run_call(nncc_model *model, const Options *options) {
  const nncc_model_info *info = nncc_info(model);
  if (!options->function && info->function_count != 1)
    return REFUSE("name the function to call after the artifact: %s", list_functions(model).text);
  const nncc_function_info *function =
      options->function ? find_named_function(model, options->function) : info->functions[0];
  if (!function)
    return false;
  Call call = {.model = model,
               .function = function,
               .paths = allocate(function->output_count, sizeof *call.paths),
               .arrays = allocate(function->output_count, sizeof *call.arrays),
               .buffers = allocate(function->output_count, sizeof *call.buffers)};
  bool done = make_call(&call, options);
  for (int o = 0; o < function->output_count; o++)
    free(call.arrays[o].elements);
  free(call.paths);
  free(call.arrays);
  free(call.buffers);
  close_saver(&call.saver);
  free_inputs(&call.inputs);
  return done;
}
