#include "validation.h"

#include "instance.h"
#include "tensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Choosing the function

static bool is_same_layout(const nncc_tensor_info *a, const nncc_tensor_info *b) {
  return a->type == b->type && strcmp(describe_shape(a).text, describe_shape(b).text) == 0;
}

static bool check_function(const nncc_function_info *function, const nncc_function_info *trainer) {
  for (int i = 0; i < function->input_count; i++) {
    const nncc_tensor_info *input = function->inputs[i];
    int namesake = find_tensor(trainer->inputs, trainer->input_count, input->name);
    if (namesake < 0 || !is_same_layout(input, trainer->inputs[namesake]))
      return REFUSE("%s cannot validate: its input %s, %s %s, is no input of %s; choose another with --validate-with",
                    function->name, input->name, data_type_name(input->type), describe_shape(input).text,
                    trainer->name);
  }
  for (int s = 0; s < function->size_count; s++)
    if (find_size(trainer, function->sizes[s]->name) < 0)
      return REFUSE("%s cannot validate: %s is no size of %s", function->name, function->sizes[s]->name, trainer->name);
  for (int o = 0; function->max_rows && o < function->output_count; o++)
    if (is_single_number(function->outputs[o]))
      return true;
  return REFUSE("%s cannot validate: it must take rows, and output a single number such as a loss", function->name);
}

bool plan_validation(Validation *validation, nncc_model *model, const nncc_function_info *trainer,
                     const Options *options) {
  if (options->held_out == 0)
    return true;
  const nncc_function_info *function = nncc_find_function(model, "eval_step");
  function = options->validator ? find_named_function(model, options->validator) : function ? function : trainer;
  if (!function || !check_function(function, trainer))
    return false;
  if (function == trainer && !options->validator)
    note("there is no eval_step, so %s scores the held-out rows, without its updates", trainer->name);
  *validation = (Validation){.function = function,
                             .model = model,
                             .copy = open_second_instance(model, options),
                             .function_trains = function == trainer,
                             .held_out = allocate(function->input_count, sizeof(void *)),
                             .arrays = allocate(function->input_count, sizeof(void *))};
  return validation->copy != NULL;
}

// Splitting the rows

// From the top bits of Knuth's 64-bit linear congruential generator.
static double next_uniform(uint64_t *state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (double)(*state >> 11) * 0x1p-53;
}

// Spread at random, since a file is often sorted by class. The choice ignores the seed, so that every run on these
// files, resumed or not, holds out the same rows.
static bool *choose_rows(int64_t rows, int64_t wanted, bool at_random) {
  bool *chosen = allocate(rows, sizeof *chosen);
  uint64_t state = (uint64_t)rows;
  for (int64_t row = 0; row < rows; row++) {
    int64_t left = rows - row;
    chosen[row] = wanted == left || (at_random && next_uniform(&state) * (double)left < (double)wanted);
    wanted -= chosen[row];
  }
  return chosen;
}

// Moves the chosen rows to *taken, and closes the gaps that they leave.
static bool take_rows(DataInput *file, const bool *chosen, int64_t count, void **taken) {
  RowLayout layout = layout_of_rows(file);
  size_t row_bytes = layout.row_bytes;
  char *all = file->array.elements, *from = all;
  char *kept = data_is_read_only(all) ? data_allocate(layout.slabs * (file->rows - count) * row_bytes) : all;
  *taken = data_allocate(layout.slabs * count * row_bytes);
  bool is_split = (kept && *taken) || FAIL("out of memory for holding out rows of %s", file->source);
  char *next[] = {[false] = kept, [true] = *taken};
  for (int64_t slab = 0; is_split && slab < layout.slabs; slab++)
    for (int64_t row = 0; row < file->rows; row++, from += row_bytes) {
      memmove(next[chosen[row]], from, row_bytes);
      next[chosen[row]] += row_bytes;
    }
  is_split = is_split && check_data_files();
  if (kept != all)
    data_release(all);
  file->array.elements = kept;
  return is_split;
}

bool hold_out(Validation *validation, Inputs *inputs, const Options *options) {
  const nncc_function_info *function = validation->function, *trainer = inputs->function;
  if (!function)
    return true;
  validation->rows = llround(options->held_out * (double)inputs->rows);
  if (validation->rows == 0 || validation->rows == inputs->rows)
    return REFUSE("--validate %g leaves none of the %" PRId64 " row%s for %s", options->held_out, inputs->rows,
                  plural(inputs->rows), validation->rows ? "training" : "validation");
  validation->batch_size = validation->function_trains ? inputs->batch_size : 0;

  for (int s = 0; s < function->size_count; s++)
    validation->sizes[s] = inputs->sizes[find_size(trainer, function->sizes[s]->name)];
  bool *chosen = choose_rows(inputs->rows, validation->rows, options->shuffle);
  bool is_split = true;
  for (int i = 0; is_split && i < trainer->input_count; i++) {
    void *taken = NULL;
    is_split = !inputs->files[i].rows || take_rows(&inputs->files[i], chosen, validation->rows, &taken);
    inputs->arrays[i] = inputs->files[i].array.elements;
    int namesake = find_tensor(function->inputs, function->input_count, trainer->inputs[i]->name);
    if (namesake < 0) {
      data_release(taken);
      continue;
    }
    validation->held_out[namesake] = taken;
    validation->arrays[namesake] = taken ? taken : inputs->arrays[i];
  }
  free(chosen);
  inputs->rows -= validation->rows;
  return is_split;
}

// Scoring

const nncc_progress *validate(Validation *validation) {
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.batch_size = validation->batch_size;
  options.sizes = validation->sizes;
  options.size_count = validation->function->size_count;
  if (!succeeds(nncc_copy(validation->copy, validation->model, "*")))
    return NULL;
  const nncc_progress *result = NULL;
  nncc_evaluate(validation->copy, validation->function->name, validation->rows, validation->arrays,
                validation->function->input_count, NULL, 0, &options, &result);
  if (result)
    return result;
  complain("in the held-out rows: %s", nncc_error());
  return NULL;
}

void free_validation(Validation *validation) {
  for (int i = 0; validation->function && i < validation->function->input_count; i++)
    data_release(validation->held_out[i]);
  free(validation->held_out);
  free(validation->arrays);
  nncc_close(validation->copy);
}
