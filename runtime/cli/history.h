// What a run has measured: the scores of its latest epoch, and the curve of each loss.
#ifndef NNCC_RUNTIME_CLI_HISTORY_H
#define NNCC_RUNTIME_CLI_HISTORY_H

#include "curve.h"

#include <nncc/runtime.h>

// An output that is a single number, averaged over an epoch.
typedef struct {
  char *name; // the output's, after "val_" if it is of the validation
  int output;
  bool of_validation;
  double value;
  Curve *curve;      // if it is a loss
  double sum_so_far; // over the epoch's rows that the curve has
} Score;

typedef struct {
  Score *scores;
  int score_count;
  Curve *curves;
  int curve_count;
  int64_t epoch, rows_so_far;
} History;

// The validator may be NULL.
History create_history(const nncc_function_info *trainer, const nncc_function_info *validator);
void free_history(History *history);

// Takes the training scores, and adds the steps since the last report to the curves.
void record_progress(History *history, const nncc_progress *progress);
void record_validation(History *history, int64_t step, const double *means);

// Adds the scores as they stand to the curves: those of an epoch from before the run was resumed.
void record_past_epoch(History *history, int64_t step);

#endif
