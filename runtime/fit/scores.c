#include "scores.h"

#include "common/arithmetic.h"
#include "common/halves.h"
#include "core/instance.h"
#include "core/tensor.h"
#include "platform/error.h"
#include "platform/float_mode.h"

#include <string.h>

static const nncc_tensor_info *output_of(const Plan *plan, int output) {
  return plan->arguments[plan->function->input_count + output].tensor;
}

static int64_t count_elements(const nncc_tensor_info *tensor) { return element_count(tensor->rank, tensor->shape); }

bool allocate_scores(Scores *scores, Heap *heap, const nncc_model *model) {
  int64_t most_tallies = 0, most_totals = 0;
  for (const Plan *plan = model->plans; plan < model->plans + model->program->function_count; plan++) {
    int64_t tallies = 0, totals = 0;
    for (int s = 0; s < plan->function->score_count; s++)
      for (int t = 0; t < plan->function->scores[s]->tally_count; t++, tallies++)
        totals += count_elements(output_of(plan, plan->function->scores[s]->tallies[t]->output));
    most_tallies = MAX(most_tallies, tallies);
    most_totals = MAX(most_totals, totals);
  }
  int outputs = model->most_arguments;
  *scores = (Scores){.items = NEW_ARRAY(heap, Score, outputs),
                     .values = NEW_ARRAY(heap, const char *, outputs),
                     .means = NEW_ARRAY(heap, double, outputs),
                     .last = NEW_ARRAY(heap, double, outputs),
                     .first_not_finite = NEW_ARRAY(heap, int64_t, outputs),
                     .tallies = NEW_ARRAY(heap, Tally, most_tallies),
                     .totals = NEW_ARRAY(heap, double, most_totals),
                     .operands = NEW_ARRAY(heap, const void *, most_tallies),
                     .operand_data = NEW_ARRAY(heap, float, most_totals)};
  return scores->items && scores->values && scores->means && scores->last && scores->first_not_finite &&
         scores->tallies && scores->totals && scores->operands && scores->operand_data;
}

static void clear_score(Score *score) {
  score->rows_left_out = 0;
  for (const Tally *tally = score->tallies; tally < score->tallies + score->tally_count; tally++)
    for (int64_t e = 0; e < tally->count; e++)
      tally->totals[e] = tally->abi->rule == NNCC_ABI_MAX ? -INFINITY : tally->abi->rule == NNCC_ABI_MIN ? INFINITY : 0;
}

void start_scores(Scores *scores, const Plan *plan) {
  const nncc_abi_function *function = plan->function;
  for (int o = 0; o < function->output_count; o++) {
    scores->means[o] = scores->last[o] = NAN;
    scores->first_not_finite[o] = 0;
  }
  Tally *tally = scores->tallies;
  double *totals = scores->totals;
  scores->count = function->score_count;
  for (int s = 0; s < scores->count; s++) {
    const nncc_abi_score *abi = function->scores[s];
    Score *score = &scores->items[s];
    *score = (Score){.abi = abi,
                     .output = abi->output,
                     .tally_count = abi->tally_count,
                     .type = output_of(plan, abi->output)->type,
                     .tallies = tally,
                     .totals = totals};
    score->only_adds = score->type == NNCC_F32;
    for (int t = 0; t < abi->tally_count; t++, tally++) {
      int rule = abi->tallies[t]->rule;
      const nncc_tensor_info *tensor = output_of(plan, abi->tallies[t]->output);
      *tally = (Tally){abi->tallies[t],
                       tensor->type,
                       &scores->values[abi->tallies[t]->output],
                       rule == NNCC_ABI_MEAN,
                       count_elements(tensor),
                       totals,
                       0};
      score->only_adds &= tally->type == NNCC_F32 && tally->count == 1 &&
                          (rule == NNCC_ABI_MEAN || rule == NNCC_ABI_SUM || rule == NNCC_ABI_RATIO);
      totals += tally->count;
    }
    score->total_count = totals - score->totals;
    clear_score(score);
  }
}

void count_terms(Scores *scores, const CallSizes *sizes) {
  for (const Score *score = scores->items; score < scores->items + scores->count; score++)
    for (Tally *tally = score->tallies; tally < score->tallies + score->tally_count; tally++)
      tally->terms = tally->abi->terms_formula ? evaluate_formula(tally->abi->terms_formula, sizes) : tally->abi->terms;
}

void copy_scores(Scores *to, const Scores *from, const Plan *plan) {
  start_scores(to, plan);
  memcpy(to->means, from->means, plan->function->output_count * sizeof *to->means);
  memcpy(to->last, from->last, plan->function->output_count * sizeof *to->last);
  for (int s = 0; s < to->count; s++) {
    to->items[s].rows_left_out = from->items[s].rows_left_out;
    memcpy(to->items[s].totals, from->items[s].totals, to->items[s].total_count * sizeof(double));
  }
}

// Adding a step

static double read_element(nncc_type type, const char *values, int64_t index) {
  if (type == NNCC_F32)
    return ((const float *)values)[index];
  if (type == NNCC_F16 || type == NNCC_BF16)
    return widen_half(type == NNCC_F16 ? HALF_F16 : HALF_BF16, ((const uint16_t *)values)[index]);
  return (double)read_integer(type, values + index * type_bytes(type));
}

static double read_tally(const Tally *tally, int64_t index) { return read_element(tally->type, *tally->values, index); }

// A batch may have no label that counts, no row of some class, or no spread. To divide by that 0 is nothing wrong.
static bool is_only_empty(const Score *score) {
  bool is_empty = false;
  for (const Tally *tally = score->tallies; tally < score->tallies + score->tally_count; tally++)
    for (int64_t e = 0; e < tally->count; e++) {
      double value = read_tally(tally, e);
      if (!isfinite(value))
        return false;
      is_empty |= value == 0;
    }
  return is_empty;
}

// The spread between the mean so far and the batch's own, as in Chan's parallel variance.
static double co_moment_between(const Tally *tally, int64_t e, double earlier, double rows) {
  double product = (double)tally->terms * earlier * rows / (earlier + rows);
  for (const Tally *mean = tally + 1; earlier > 0 && mean <= tally + 2; mean++)
    product *= read_tally(mean, e) - mean->totals[e] / earlier;
  return product;
}

static void add_to_tally(const Tally *tally, double earlier_rows, double rows) {
  for (int64_t e = 0; e < tally->count; e++) {
    double value = read_tally(tally, e), *total = &tally->totals[e];
    switch (tally->abi->rule) {
    case NNCC_ABI_MEAN: *total += value * rows; break;
    case NNCC_ABI_MAX: *total = value > *total || isnan(value) ? value : *total; break;
    case NNCC_ABI_MIN: *total = value < *total || isnan(value) ? value : *total; break;
    case NNCC_ABI_CO_MOMENT: *total += value + co_moment_between(tally, e, earlier_rows, rows); break;
    default: *total += value; break;
    }
  }
}

void add_to_score(Scores *scores, Score *score, const ScoredStep *step) {
  if (step->first_row == 0)
    clear_score(score);
  double last = scores->last[score->output] = read_element(score->type, scores->values[score->output], 0);
  bool is_bad = !isfinite(last) && !is_only_empty(score);
  if (is_bad && scores->first_not_finite[score->output] == 0)
    scores->first_not_finite[score->output] = step->number;
  if (is_bad && step->may_skip) {
    score->rows_left_out += step->rows;
    return;
  }
  for (const Tally *tally = score->tallies; tally < score->tallies + score->tally_count; tally++)
    add_to_tally(tally, (double)(step->first_row - score->rows_left_out), (double)step->rows);
}

// Concluding

static double conclude_total(const Tally *tally, int64_t e, int64_t rows) {
  if (tally->abi->rule == NNCC_ABI_RATIO)
    return tally->totals[e] / tally[1].totals[0];
  return tally->abi->rule == NNCC_ABI_MEAN ? tally->totals[e] / (double)rows : tally->totals[e];
}

// The tallies that make up one total.
static int count_tallies(const Tally *first) {
  return first->abi->rule == NNCC_ABI_CO_MOMENT ? 3 : first->abi->rule == NNCC_ABI_RATIO ? 2 : 1;
}

// A formula takes each total as f32.
static void write_operands(Scores *scores, const Score *score, int64_t rows) {
  const void **operand = scores->operands;
  float *data = scores->operand_data;
  for (const Tally *tally = score->tallies; tally < score->tallies + score->tally_count;
       tally += count_tallies(tally)) {
    *operand++ = data;
    for (int64_t e = 0; e < tally->count; e++)
      *data++ = (float)conclude_total(tally, e, rows);
  }
}

bool begin_conclusion(Scores *scores, const Score *score, int64_t rows) {
  rows -= score->rows_left_out;
  bool needs_formula = rows > 0 && score->abi->formula >= 0;
  if (needs_formula)
    write_operands(scores, score, rows);
  else
    scores->means[score->output] = rows ? conclude_total(score->tallies, 0, rows) : NAN;
  scores->formula_output = &scores->formula_result;
  return needs_formula;
}

static nncc_status conclude_score(nncc_model *model, Scores *scores, const Score *score, int64_t rows) {
  if (!begin_conclusion(scores, score, rows))
    return NNCC_OK;
  TRY(model->backend->step(model, &model->plans[score->abi->formula], &(CallSizes){0}, scores->operands,
                           &scores->formula_output));
  scores->means[score->output] = scores->formula_result;
  return NNCC_OK;
}

nncc_status conclude_scores(nncc_model *model, Scores *scores, int64_t rows) {
  nncc_status status = NNCC_OK;
  FloatMode callers_mode = enter_step_mode();
  for (const Score *score = scores->items; status == NNCC_OK && score < scores->items + scores->count; score++)
    status = conclude_score(model, scores, score, rows);
  set_float_mode(callers_mode);
  return status;
}
