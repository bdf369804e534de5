#include "fit.h"

static bool create(nncc_model *model) {
  Heap *heap = &model->heap;
  Fit *fit = model->fit = NEW_ARRAY(heap, Fit, 1);
  if (!fit)
    return false;
  fit->training = allocate_run(heap, model);
  fit->evaluation = allocate_run(heap, model);
  fit->saved_run = allocate_run(heap, model);
  return fit->training && fit->evaluation && fit->saved_run;
}

static void destroy(nncc_model *model) {
  if (model->fit)
    free_shuffler(&model->fit->shuffler);
}

static void reseed(nncc_model *model) { model->fit->shuffler.epochs = 0; }

static void reset(nncc_model *model) {
  reseed(model);
  model->fit->position.function = NULL;
}

const Extension fit_extension = {.create = create, .destroy = destroy, .reset = reset, .reseed = reseed};
