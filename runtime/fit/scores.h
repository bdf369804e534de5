// Combines the outputs that are single numbers over an epoch's batches, by the rules that the compiler gives.
#ifndef NNCC_RUNTIME_FIT_SCORES_H
#define NNCC_RUNTIME_FIT_SCORES_H

#include "core/plan.h"
#include "core/sizes.h"

#include <math.h>

// One nncc_abi_tally.
typedef struct {
  const nncc_abi_tally *abi;
  nncc_type type;
  const char *const *values; // its output's place among the scores' `values`
  bool is_by_rows;
  int64_t count;
  double *totals; // one for each element
  int64_t terms;  // at the run's sizes
} Tally;

// One nncc_abi_score.
typedef struct {
  const nncc_abi_score *abi;
  int output, tally_count;
  bool only_adds; // it and its tallies are single f32s, none of which is an extreme or a co-moment
  nncc_type type;
  Tally *tallies;
  double *totals; // those of its tallies, one after another
  int64_t total_count;
  int64_t rows_left_out; // of this epoch
} Score;

typedef struct {
  Score *items;
  int count;
  const char **values;  // for each output that they read: where the back end has that of the current step
  double *means, *last; // these three are nncc_progress's
  int64_t *first_not_finite;
  Tally *tallies;
  double *totals;
  const void **operands; // room for the inputs of a formula
  float *operand_data;
  void *formula_output; // points to the next
  float formula_result;
} Scores;

// With room for any function of the instance. False if memory runs out.
bool allocate_scores(Scores *scores, Heap *heap, const nncc_model *model);

void start_scores(Scores *scores, const Plan *plan);
void count_terms(Scores *scores, const CallSizes *sizes); // before a run's first step
void copy_scores(Scores *to, const Scores *from, const Plan *plan);

typedef struct {
  int64_t number, first_row, rows;
  bool may_skip; // a value that is not finite means that there was no update, so it must not spoil its epoch
} ScoredStep;

void add_to_score(Scores *scores, Score *score, const ScoredStep *step);

// Adds the step whose values they point to. The float mode is the step's. A step may take only 100 ns, so the usual
// case is inline.
static inline void add_to_scores(Scores *scores, ScoredStep step) {
  for (Score *score = scores->items; score < scores->items + scores->count; score++) {
    float last = score->only_adds ? *(const float *)scores->values[score->output] : NAN;
    if (!isfinite(last)) {
      add_to_score(scores, score, &(ScoredStep){step.number, step.first_row, step.rows, step.may_skip});
      continue;
    }
    scores->last[score->output] = last;
    score->rows_left_out = step.first_row ? score->rows_left_out : 0;
    for (const Tally *tally = score->tallies; tally < score->tallies + score->tally_count; tally++) {
      double term = *(const float *)*tally->values * (double)(tally->is_by_rows ? step.rows : 1);
      *tally->totals = step.first_row ? *tally->totals + term : term;
    }
  }
}

// Works out `means`, after so many rows of the epoch.
nncc_status conclude_scores(nncc_model *model, Scores *scores, int64_t rows);

// Works out one of them; or else sets its formula's operands and output, and returns true. The float mode is the
// step's.
bool begin_conclusion(Scores *scores, const Score *score, int64_t rows);

#endif
