#include "many.h"

#include "../report.h"
#include "exercises.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EPOCHS = 2 };

typedef struct {
  const nncc_function_info *step;
  int64_t rows;
  Arrays inputs;
  nncc_run_options options;
} Run;

static bool is_the_same_alone(nncc_model *model, int place, const Run *run) {
  const nncc_model_info *info = nncc_info(model);
  Arrays together = {0}, alone = {0};
  bool same = get_variables(model, &together) && succeeds(nncc_reset(model, SEED + (uint64_t)place)) &&
              succeeds(nncc_fit(model, run->step->name, run->rows, as_inputs(run->inputs), run->inputs.count,
                                &run->options, NULL)) &&
              get_variables(model, &alone);
  for (int k = 0; same && k < info->variable_count; k++)
    if (memcmp(together.items[k], alone.items[k], info->variables[k]->bytes) != 0)
      same = FAIL("instance %d has other bits in %s than it has alone", place, info->variables[k]->name);
  free_arrays(&together);
  free_arrays(&alone);
  return same;
}

static bool fit_both_ways(nncc_model *const *models, int count) {
  Run run = {.step = nncc_find_function(models[0], "train_step"), .options = NNCC_RUN_OPTIONS_INIT};
  if (!run.step)
    return FAIL("there is no function train_step");
  run.rows = run.step->max_rows + 1; // a full batch and a short one
  run.options.epochs = EPOCHS;
  run.options.shuffle = 1;
  bool same = allocate_arrays(&run.inputs, run.step->inputs, run.step->input_count, run.rows);
  if (same) {
    fill_inputs(run.inputs, run.step, run.rows, &(Random){SEED});
    same = succeeds(nncc_fit_many(models, count, run.step->name, run.rows, as_inputs(run.inputs), run.inputs.count,
                                  &run.options, NULL, NULL));
  }
  for (int k = 0; same && k < count; k++)
    same = is_the_same_alone(models[k], k, &run);
  free_arrays(&run.inputs);
  return same;
}

bool check_many_instances(const char *path, nncc_options options, int count) {
  nncc_model **models = (nncc_model **)calloc((size_t)count, sizeof *models);
  if (!models)
    return FAIL("out of memory");
  bool same = true;
  for (int k = 0; same && k < count; k++) {
    options.seed = SEED + (uint64_t)k;
    same = succeeds(nncc_open(path, &options, &models[k]));
  }
  same = same && fit_both_ways(models, count);
  if (same)
    printf("%d instances of %s have the same bits together as alone\n", count, nncc_info(models[0])->processor);
  for (int k = 0; k < count; k++)
    nncc_close(models[k]);
  free((void *)models);
  return same;
}
