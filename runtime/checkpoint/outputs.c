#include "outputs.h"

#include "platform/float_mode.h"

#include <string.h>

static const char *const rule_names[] = {
    [NNCC_ABI_MEAN] = "mean", [NNCC_ABI_SUM] = "sum",     [NNCC_ABI_MAX] = "max",
    [NNCC_ABI_MIN] = "min",   [NNCC_ABI_RATIO] = "ratio", [NNCC_ABI_CO_MOMENT] = "co-moment"};

static const char *name_of(const Run *run, const Score *score) {
  const Plan *plan = run->job.plan;
  return plan->arguments[plan->function->input_count + score->output].tensor->name;
}

static json_t *with_item(json_t *array, json_t *item) {
  if (json_array_append_new(array, item) == 0)
    return array;
  json_decref(array);
  return NULL;
}

static json_t *describe_tallies(const Score *score) {
  json_t *tallies = json_array();
  for (const Tally *tally = score->tallies; tally < score->tallies + score->tally_count; tally++) {
    json_t *items = json_pack("[s]", rule_names[tally->abi->rule]);
    for (int64_t e = 0; e < tally->count; e++)
      items = with_item(items, describe_bits(&tally->totals[e]));
    tallies = with_item(tallies, items);
  }
  return tallies;
}

json_t *describe_outputs(const Run *run) {
  const Scores *scores = &run->scores;
  json_t *outputs = json_object();
  for (const Score *score = scores->items; score < scores->items + scores->count; score++) {
    json_t *output = json_object();
    output = with_member(output, "value", describe_bits(&scores->means[score->output]));
    output = with_member(output, "last", describe_bits(&scores->last[score->output]));
    output = with_member(output, "rows_left_out", json_integer(score->rows_left_out));
    outputs = with_member(outputs, name_of(run, score), with_member(output, "totals", describe_tallies(score)));
  }
  return outputs;
}

static bool has_same_rules(const Score *score, const json_t *tallies) {
  bool is_same = json_array_size(tallies) == (size_t)score->tally_count;
  for (int t = 0; is_same && t < score->tally_count; t++) {
    const json_t *items = json_array_get(tallies, t);
    const char *rule = json_string_value(json_array_get(items, 0));
    is_same = rule && strcmp(rule, rule_names[score->tallies[t].abi->rule]) == 0 &&
              json_array_size(items) == (size_t)score->tallies[t].count + 1;
  }
  return is_same;
}

static bool read_tallies(Score *score, const json_t *tallies) {
  for (int t = 0; t < score->tally_count; t++)
    for (int64_t e = 0; e < score->tallies[t].count; e++)
      if (!read_bits(json_array_get(json_array_get(tallies, t), e + 1), &score->tallies[t].totals[e]))
        return false;
  return true;
}

// Version 1 weighted every output by its rows. Its sum stands in for the totals as far as it can, until the epoch ends.
static void migrate_sum(Run *run, Score *score, double sum) {
  double rows = (double)(run->progress.rows - score->rows_left_out);
  int rule = score->tallies->abi->rule;
  run->scores.means[score->output] = sum / rows;
  if (score->abi->formula >= 0 || rule == NNCC_ABI_CO_MOMENT || rows == 0) {
    score->rows_left_out = run->progress.rows;
  } else if (rule == NNCC_ABI_RATIO) { // as if every label had counted
    score->totals[0] = sum * (double)score->tallies->abi->terms;
    score->totals[1] = rows * (double)score->tallies->abi->terms;
  } else {
    score->totals[0] = sum / (rule == NNCC_ABI_MEAN  ? 1
                              : rule == NNCC_ABI_SUM ? (double)run->job.options.batch_size
                                                     : rows);
  }
}

// An output that the function has gained since, or that it computes in another way, starts here.
static bool read_output(Run *run, Score *score, const json_t *output) {
  Scores *scores = &run->scores;
  const json_t *tallies = json_object_get(output, "totals");
  if (!output || (json_is_array(tallies) && !has_same_rules(score, tallies))) {
    score->rows_left_out = run->progress.rows;
    return true;
  }
  if (!read_bits(json_object_get(output, "last"), &scores->last[score->output]) ||
      !read_in_range(output, "rows_left_out", 0, run->progress.rows, &score->rows_left_out))
    return false;
  if (tallies)
    return read_bits(json_object_get(output, "value"), &scores->means[score->output]) && read_tallies(score, tallies);
  double sum = 0;
  if (!read_bits(json_object_get(output, "sum"), &sum))
    return false;
  migrate_sum(run, score, sum);
  return true;
}

bool read_outputs(Run *run, const json_t *outputs) {
  FloatMode callers_mode = enter_step_mode();
  bool is_valid = json_is_object(outputs);
  for (Score *score = run->scores.items; is_valid && score < run->scores.items + run->scores.count; score++)
    is_valid = read_output(run, score, json_object_get(outputs, name_of(run, score)));
  set_float_mode(callers_mode);
  return is_valid;
}
