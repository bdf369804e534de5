#include "inputs.h"

#include "classes.h"
#include "instance.h"
#include "sizes.h"
#include "tensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool match_bindings(const Bindings *bindings, const char *kind, const nncc_function_info *function,
                    const nncc_tensor_info *const *tensors, int count, const char **values) {
  for (const Binding *binding = bindings->items; binding < bindings->items + bindings->count; binding++) {
    if (!binding->name && count != 1)
      return REFUSE("--%s %s needs a name, as in NAME=FILE; the %ss of %s are: %s", kind, binding->value, kind,
                    function->name, list_names(tensors, count).text);
    int index = binding->name ? find_tensor(tensors, count, binding->name) : 0;
    if (index < 0)
      return REFUSE("%s has no %s '%s'; its %ss are: %s", function->name, kind, binding->name, kind,
                    list_names(tensors, count).text);
    if (values[index])
      return REFUSE("%s %s is given twice", kind, tensors[index]->name);
    values[index] = binding->value;
  }
  return true;
}

static bool name_files(Inputs *inputs, const Options *options) {
  const nncc_function_info *function = inputs->function;
  int count = function->input_count;
  const char **sources = allocate(count, sizeof *sources);
  bool named = match_bindings(&options->inputs, "input", function, function->inputs, count, sources);
  for (int i = 0; named && i < count; i++) {
    const nncc_tensor_info *tensor = function->inputs[i];
    inputs->files[i] = (DataInput){.source = sources[i], .tensor = tensor};
    if (!sources[i])
      named =
          REFUSE("%s needs --input %s=FILE, with %s %s; its inputs are: %s", function->name, tensor->name,
                 data_type_name(tensor->type), describe_shape(tensor).text, list_names(function->inputs, count).text);
  }
  free(sources);
  return named;
}

static bool check_row_options(const nncc_function_info *function, const Options *options) {
  if (!function->max_rows && (options->rows || options->batch_size))
    return REFUSE("%s takes no row count, so --%s does not apply", function->name,
                  options->rows ? "rows" : "batch-size");
  if (options->batch_size > function->max_rows)
    return REFUSE("--batch-size is %" PRId64 ", but %s was compiled for at most %" PRId64 " rows", options->batch_size,
                  function->name, function->max_rows);
  for (int i = 0; options->rows && i < function->input_count; i++)
    if (has_rows(function->inputs[i]))
      return REFUSE("--rows does not apply: input %s decides the rows of %s", function->inputs[i]->name,
                    function->name);
  return true;
}

static bool refuse_lengths(const DataInput *shorter, const DataInput *longer) {
  return FAIL("%s: the inputs differ in length: %s has %" PRId64 " rows, but %s (%s) ends after %" PRId64,
              data_place_of_row(longer, shorter->rows).text, longer->tensor->name, longer->rows, shorter->tensor->name,
              shorter->source, shorter->rows);
}

static bool count_rows(Inputs *inputs, const Options *options) {
  const DataInput *first = NULL;
  for (const DataInput *file = inputs->files; file < inputs->files + inputs->function->input_count; file++) {
    if (file->rows == 0)
      continue;
    if (first && file->rows != first->rows)
      return file->rows < first->rows ? refuse_lengths(file, first) : refuse_lengths(first, file);
    first = first ? first : file;
  }
  inputs->batch_size = options->batch_size ? options->batch_size : inputs->function->max_rows;
  inputs->rows = first ? first->rows : options->rows ? options->rows : inputs->batch_size;
  return true;
}

// A value outside the listed range may be the one that a loss ignores. A step of a spare instance finds that out.
static bool is_ignored_label(const nncc_model *model, const Inputs *inputs, int input, int64_t label,
                             const Options *options) {
  const nncc_function_info *function = inputs->function;
  void **zeros = allocate(function->input_count, sizeof *zeros);
  void **no_outputs = allocate(function->output_count, sizeof *no_outputs);
  for (int i = 0; i < function->input_count; i++)
    zeros[i] = allocate(function->inputs[i]->bytes, 1);
  set_integer(function->inputs[input]->type, zeros[input], 0, label);
  nncc_model *spare = open_second_instance(model, options);
  bool ignored = !spare || nncc_call_with_sizes(spare, function->name, 1, inputs->sizes, function->size_count,
                                                (const void *const *)zeros, function->input_count, no_outputs,
                                                function->output_count) != NNCC_ERROR_ARGUMENT;
  nncc_close(spare);
  for (int i = 0; i < function->input_count; i++)
    free(zeros[i]);
  free(zeros);
  free(no_outputs);
  return ignored;
}

// The runtime checks labels too, but cannot say where in a file they stand.
static bool check_labels(const nncc_model *model, const Inputs *inputs, int input, const Options *options) {
  const DataInput *file = &inputs->files[input];
  int64_t limit = file->tensor->index_limit, count = limit ? element_count(&file->array) : 0, ignored = 0;
  for (int64_t k = 0; k < count; k++) {
    int64_t label = integer_at(file->array.type, file->array.elements, k);
    if ((label >= 0 && label < limit) || label == ignored)
      continue;
    if (!is_ignored_label(model, inputs, input, label, options))
      return FAIL("%s: input %s is %" PRId64 ", and must be from 0 to %" PRId64, data_place_of_element(file, k).text,
                  file->tensor->name, label, limit - 1);
    ignored = label;
  }
  return true;
}

static bool read_files(Inputs *inputs, const nncc_model *model) {
  int count = inputs->function->input_count;
  for (int i = 0; i < count; i++) {
    if (!recall_classes(model, inputs->files[i].tensor->name, &inputs->known[i]))
      return false;
    inputs->files[i].known_classes = inputs->known[i].count ? &inputs->known[i] : NULL;
  }
  DataMessage error;
  if (data_read(inputs->files, count, &error))
    return true;
  complain("%s", error.text);
  if (strstr(error.text, " is not a class of "))
    note("those are the checkpoint's classes; with --load, --new-classes NAME numbers an input's own in their place");
  return false;
}

bool read_inputs(Inputs *inputs, nncc_model *model, const nncc_function_info *function, const Options *options) {
  int count = function->input_count;
  *inputs = (Inputs){.function = function,
                     .files = allocate(count, sizeof *inputs->files),
                     .known = allocate(count, sizeof *inputs->known),
                     .arrays = allocate(count, sizeof *inputs->arrays)};
  if (!name_files(inputs, options) || !check_row_options(function, options) || !settle_sizes(inputs, model, options) ||
      !read_files(inputs, model) || !count_rows(inputs, options) || !check_sized_rows(inputs, model))
    return false;
  for (int i = 0; i < count; i++) {
    if (!keep_classes(model, &inputs->files[i], options) || !check_labels(model, inputs, i, options))
      return false;
    inputs->arrays[i] = inputs->files[i].array.elements;
  }
  return true;
}

bool check_data_files(void) {
  DataMessage error;
  return data_check_files(&error) || FAIL("%s", error.text);
}

nncc_run_options run_options_for(const Inputs *inputs) {
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = inputs->batch_size;
  options.sizes = inputs->sizes;
  options.size_count = inputs->function->size_count;
  return options;
}

RowLayout layout_of_rows(const DataInput *file) {
  int64_t slabs = 1;
  for (int d = 0; file->rows && !file->tensor->per_row[d]; d++)
    slabs *= file->array.shape[d];
  int64_t row_elements = element_count(&file->array) / (file->rows ? slabs * file->rows : 1);
  return (RowLayout){slabs, row_elements * data_type_bytes(file->array.type)};
}

Words find_bad_number(const Inputs *inputs) {
  Words words = {0};
  for (const DataInput *file = inputs->files; file < inputs->files + inputs->function->input_count; file++) {
    const DataArray *array = &file->array;
    int64_t count = is_float(array->type) ? element_count(array) : 0;
    for (int64_t k = 0; k < count; k++) {
      double value = array->type == NNCC_F32 ? ((const float *)array->elements)[k] // the bulk of most data
                                             : data_element(array->type, array->elements, k);
      if (!isfinite(value)) {
        append(&words, "input %s holds %s at %s", file->tensor->name, isnan(value) ? "NaN" : "infinity",
               data_place_of_element(file, k).text);
        return words;
      }
    }
  }
  return words;
}

void free_inputs(Inputs *inputs) {
  if (inputs->files)
    data_free(inputs->files, inputs->function->input_count);
  for (int i = 0; inputs->known && i < inputs->function->input_count; i++)
    free_classes(&inputs->known[i]);
  free(inputs->known);
  free(inputs->files);
  free(inputs->arrays);
  free(inputs->sized);
}
