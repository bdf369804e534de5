// A file is opened once more to learn its shape, so a pipe cannot show a size.
#include "sizes.h"

#include "message.h"
#include "tensors.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static bool read_given_sizes(Inputs *inputs, const Bindings *given) {
  const nncc_function_info *function = inputs->function;
  for (const Binding *binding = given->items; binding < given->items + given->count; binding++) {
    int place = find_size(function, binding->name);
    if (place < 0) {
      Words names = {0};
      for (int s = 0; s < function->size_count; s++)
        append_item(&names, function->sizes[s]->name);
      return REFUSE("%s has no size '%s'; its sizes are: %s", function->name, binding->name,
                    function->size_count ? names.text : "none");
    }
    const nncc_size_info *size = function->sizes[place];
    char *end = NULL;
    errno = 0;
    int64_t value = inputs->sizes[place] = strtoll(binding->value, &end, 10);
    if (*end || errno || value < size->least || value > size->most)
      return REFUSE("--size %s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", size->name, size->least,
                    size->most, binding->value);
  }
  return true;
}

static bool has_unknown_size(const Inputs *inputs) {
  for (int s = 0; s < inputs->function->size_count; s++)
    if (inputs->sizes[s] == NOT_GIVEN)
      return true;
  return false;
}

static bool infer_sizes(Inputs *inputs, const nncc_model *model, int64_t *rows) {
  const nncc_function_info *function = inputs->function;
  DataArray *found = allocate(function->input_count, sizeof *found);
  const int64_t **shapes = allocate(function->input_count, sizeof *shapes);
  bool is_sound = true;
  for (int i = 0; is_sound && i < function->input_count; i++) {
    const nncc_tensor_info *tensor = function->inputs[i];
    if (!tensor->formulas || (!has_unknown_size(inputs) && *rows != NOT_GIVEN))
      continue;
    DataMessage error;
    is_sound = data_find_shape(&inputs->files[i], &found[i], &error) || FAIL("%s", error.text);
    bool is_column = found[i].rank == tensor->rank + 1 && found[i].shape[tensor->rank] == 1;
    shapes[i] = found[i].rank == tensor->rank || is_column ? found[i].shape : NULL;
    is_sound = is_sound && succeeds(nncc_infer_sizes(model, function->name, shapes, function->input_count, rows,
                                                     inputs->sizes, function->size_count));
  }
  free(found);
  free((void *)shapes);
  return is_sound;
}

static bool check_sizes(const Inputs *inputs) {
  const nncc_function_info *function = inputs->function;
  for (int s = 0; s < function->size_count; s++) {
    const nncc_size_info *size = function->sizes[s];
    if (inputs->sizes[s] == NOT_GIVEN)
      return REFUSE("%s needs --size %s=N, as the shape of no input file shows it", function->name, size->name);
    if (inputs->sizes[s] < size->least || inputs->sizes[s] > size->most)
      return FAIL("the inputs have a %s of %" PRId64 ", but %s takes from %" PRId64 " to %" PRId64, size->name,
                  inputs->sizes[s], function->name, size->least, size->most);
  }
  return true;
}

static bool has_formulas(const nncc_function_info *function) {
  bool has = function->size_count > 0;
  for (int i = 0; i < function->input_count; i++)
    has |= function->inputs[i]->formulas != NULL;
  for (int o = 0; o < function->output_count; o++)
    has |= function->outputs[o]->formulas != NULL;
  return has;
}

static bool list_at(Inputs *inputs, const nncc_model *model, int64_t rows) {
  const nncc_function_info *function = nncc_find_function(model, inputs->function->name);
  if (!has_formulas(function))
    return true;
  nncc_function_info *sized = function_at_sizes(model, function, rows, inputs->sizes);
  if (!sized)
    return FAIL("cannot list %s at these sizes: %s", function->name, nncc_error());
  free(inputs->sized);
  inputs->function = inputs->sized = sized;
  for (int i = 0; i < function->input_count; i++)
    inputs->files[i].tensor = sized->inputs[i];
  return true;
}

bool settle_sizes(Inputs *inputs, const nncc_model *model, const Options *options) {
  const nncc_function_info *function = inputs->function;
  int64_t rows = !function->max_rows ? 0 : options->rows ? options->rows : NOT_GIVEN;
  for (int s = 0; s < function->size_count; s++)
    inputs->sizes[s] = NOT_GIVEN;
  return read_given_sizes(inputs, &options->sizes) && infer_sizes(inputs, model, &rows) && check_sizes(inputs) &&
         list_at(inputs, model, rows > 0 ? rows : function->max_rows);
}

bool check_sized_rows(Inputs *inputs, const nncc_model *model) {
  if (!list_at(inputs, model, inputs->rows))
    return false;
  for (const DataInput *file = inputs->files; file < inputs->files + inputs->function->input_count; file++) {
    DataArray wanted = array_for(file->tensor, inputs->rows);
    if (element_count(&wanted) != element_count(&file->array))
      return FAIL("input %s, %s, does not fit the %" PRId64 " rows of the others", file->tensor->name,
                  describe_shape(file->tensor).text, inputs->rows);
  }
  return true;
}
