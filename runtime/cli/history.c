#include "history.h"

#include "tensors.h"

#include <stdlib.h>
#include <string.h>

static Curve *find_curve(History *history, const char *name) {
  for (int c = 0; c < history->curve_count; c++)
    if (strcmp(history->curves[c].name, name) == 0)
      return &history->curves[c];
  return NULL;
}

static void add_scores(History *history, const nncc_function_info *function, bool of_validation) {
  for (int o = 0; o < function->output_count; o++) {
    const char *name = function->outputs[o]->name;
    if (is_single_number(function->outputs[o]))
      history->scores[history->score_count++] =
          (Score){.name = allocate_text("%s%s", of_validation ? "val_" : "", name),
                  .output = o,
                  .of_validation = of_validation,
                  .curve = find_curve(history, name)};
  }
}

History create_history(const nncc_function_info *trainer, const nncc_function_info *validator) {
  History history = {.scores =
                         allocate(trainer->output_count + (validator ? validator->output_count : 0), sizeof(Score)),
                     .curves = allocate(trainer->output_count, sizeof(Curve))};
  for (int o = 0; o < trainer->output_count; o++)
    if (is_loss(trainer, o)) {
      Curve *curve = &history.curves[history.curve_count++];
      curve->name = trainer->outputs[o]->name;
      curve->output = o;
    }
  add_scores(&history, trainer, false);
  if (validator)
    add_scores(&history, validator, true);
  return history;
}

void free_history(History *history) {
  for (int s = 0; s < history->score_count; s++)
    free(history->scores[s].name);
  free(history->scores);
  free(history->curves);
}

void record_progress(History *history, const nncc_progress *progress) {
  bool same_epoch = progress->epoch == history->epoch;
  double new_rows = (double)(progress->rows - (same_epoch ? history->rows_so_far : 0));
  for (Score *score = history->scores; score < history->scores + history->score_count; score++) {
    if (score->of_validation)
      continue;
    score->value = progress->means[score->output];
    double sum = score->value * (double)progress->rows, new_sum = sum - (same_epoch ? score->sum_so_far : 0);
    if (score->curve)
      add_point(&score->curve->training, progress->steps, new_sum / new_rows, new_rows);
    score->sum_so_far = sum;
  }
  history->epoch = progress->epoch;
  history->rows_so_far = progress->rows;
}

void record_validation(History *history, int64_t step, const double *means) {
  for (Score *score = history->scores; score < history->scores + history->score_count; score++) {
    if (!score->of_validation)
      continue;
    score->value = means[score->output];
    if (score->curve)
      add_point(&score->curve->validation, step, score->value, 1);
  }
}

void record_past_epoch(History *history, int64_t step) {
  for (Score *score = history->scores; score < history->scores + history->score_count; score++)
    if (score->curve)
      add_point(score->of_validation ? &score->curve->validation : &score->curve->training, step, score->value, 1);
}
