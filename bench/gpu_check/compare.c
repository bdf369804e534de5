// compare-artifacts REFERENCE CANDIDATE DEVICE [--16-bit]: runs two artifacts of one model side by side, through the
// public runtime, and prints a line for each comparison. Both start each one from the same variables, so errors never
// build up. With --instances=N in place of REFERENCE, it compares N instances that train together with each alone.
#include "../report.h"
#include "agreement.h"
#include "exercises.h"
#include "many.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { AGREE, DIFFER, BROKEN } Verdict; // from best to worst; also the exit status

enum { WARM_UP_CALLS = 5, MAX_MISSES = 3, MAX_INSTANCES = 4096 };

typedef struct {
  const char *path;
  nncc_model *model;
} Side;

typedef struct {
  Side reference, candidate;
  const nncc_model_info *info; // the reference's
  Arrays start;                // the variables from which an exercise begins
  Random random;
  bool is_rounded; // its functions round to 16 bits
  int comparisons, set_aside;
  double largest_share; // among those that agreed
} Pair;

static Verdict worse(Verdict a, Verdict b) { return a > b ? a : b; }

// Messages name the side that was used last.
static nncc_model *use(Side side) {
  report_on(side.path, side.model);
  return side.model;
}

static bool same_tensors(const nncc_tensor_info *const *a, const nncc_tensor_info *const *b, int count) {
  for (int k = 0; k < count; k++)
    if (strcmp(a[k]->name, b[k]->name) != 0 || a[k]->type != b[k]->type || a[k]->bytes != b[k]->bytes ||
        byte_count(a[k], 1) != byte_count(b[k], 1))
      return false;
  return true;
}

static bool same_function(const nncc_function_info *a, const nncc_function_info *b) {
  return strcmp(a->name, b->name) == 0 && a->max_rows == b->max_rows && a->input_count == b->input_count &&
         a->output_count == b->output_count && same_tensors(a->inputs, b->inputs, a->input_count) &&
         same_tensors(a->outputs, b->outputs, a->output_count);
}

static bool same_interface(const nncc_model_info *a, const nncc_model_info *b) {
  bool same = a->variable_count == b->variable_count && a->function_count == b->function_count &&
              same_tensors(a->variables, b->variables, a->variable_count);
  for (int k = 0; same && k < a->function_count; k++)
    same = same_function(a->functions[k], b->functions[k]);
  return same || FAIL("the two artifacts do not have the same variables and functions");
}

static bool same_bits(Arrays a, Arrays b, const nncc_tensor_info *const *tensors, int64_t rows) {
  for (int k = 0; k < a.count; k++)
    if (memcmp(a.items[k], b.items[k], byte_count(tensors[k], rows)) != 0)
      return false;
  return true;
}

// `before` may be empty.
static void compare_arrays(const Pair *pair, const nncc_tensor_info *const *tensors, Exercise exercise, Arrays expected,
                           Arrays actual, Arrays before, Difference *worst) {
  for (int k = 0; k < expected.count; k++)
    find_worst((Comparison){tensors[k], element_count(tensors[k], exercise.rows), expected.items[k], actual.items[k],
                            before.items ? before.items[k] : NULL, exercise.steps,
                            pair->is_rounded && exercise.steps > 0},
               worst);
}

static Verdict judge(Pair *pair, const char *subject, const char *name, Difference worst) {
  if (worst.share <= 1) {
    printf("%s, %s: within %.2g of the tolerance\n", subject, name, worst.share);
    pair->largest_share = fmax(pair->largest_share, worst.share);
    return AGREE;
  }
  printf("%s, %s: %s[%" PRId64 "] is %.9g, not %.9g; %.3g times the tolerance\n", subject, name, worst.name,
         worst.index, worst.actual, worst.expected, worst.share);
  return DIFFER;
}

static Verdict compare_initial_values(Pair *pair) {
  Arrays expected = {0}, actual = {0};
  Verdict verdict = BROKEN;
  if (get_variables(use(pair->reference), &expected) && get_variables(use(pair->candidate), &actual)) {
    Difference worst = {0};
    compare_arrays(pair, pair->info->variables, (Exercise){0}, expected, actual, (Arrays){0}, &worst);
    verdict = judge(pair, "variables", "initial values", worst);
    pair->comparisons++;
  }
  free_arrays(&expected);
  free_arrays(&actual);
  return verdict;
}

static bool draw_inputs(Pair *pair, Exercise exercise, Arrays *inputs) {
  if (!allocate_arrays(inputs, exercise.function->inputs, exercise.function->input_count, exercise.rows))
    return false;
  fill_inputs(*inputs, exercise.function, exercise.rows, &pair->random);
  return true;
}

// Adam's first step moves by the gradient's sign, which rounding decides where that is nearly zero. So the comparisons
// start a few steps in, where gradients that begin at zero, such as an adapter's, are no longer zero.
static bool warm_up(Pair *pair, const nncc_function_info *function) {
  Exercise exercise = {.function = function, .way = CALL, .rows = function->max_rows, .steps = 1};
  bool ran = true;
  for (int call = 0; ran && call < WARM_UP_CALLS; call++) {
    Arrays inputs = {0};
    Result result = {0};
    ran = draw_inputs(pair, exercise, &inputs) && perform(use(pair->reference), exercise, pair->start, inputs, &result);
    free_arrays(&inputs);
    free_arrays(&result.outputs);
    free_arrays(&pair->start);
    pair->start = result.variables;
  }
  return ran;
}

// The candidate runs twice: a data race must not be mistaken for an unlucky batch.
static Verdict try_one_batch(Pair *pair, Exercise exercise) {
  const nncc_function_info *function = exercise.function;
  Arrays inputs = {0};
  Result expected = {0}, actual = {0}, again = {0};
  Verdict verdict = BROKEN;
  if (draw_inputs(pair, exercise, &inputs) && perform(use(pair->reference), exercise, pair->start, inputs, &expected) &&
      perform(use(pair->candidate), exercise, pair->start, inputs, &actual) &&
      perform(use(pair->candidate), exercise, pair->start, inputs, &again)) {
    Difference worst = {0};
    compare_arrays(pair, function->outputs, exercise, expected.outputs, actual.outputs, (Arrays){0}, &worst);
    compare_arrays(pair, pair->info->variables, exercise, expected.variables, actual.variables, pair->start, &worst);
    verdict = judge(pair, function->name, exercise.name, worst);
    if (!same_bits(actual.outputs, again.outputs, function->outputs, exercise.rows) ||
        !same_bits(actual.variables, again.variables, pair->info->variables, 0)) {
      complain("%s, %s: a second run on the same input gave other bits", function->name, exercise.name);
      verdict = BROKEN;
    }
  }
  free_arrays(&inputs);
  free_result(&expected);
  free_result(&actual);
  free_result(&again);
  return verdict;
}

// Now and then rounding takes a value across a ReLU's zero, or Adam magnifies a tiny gradient's error. That belongs
// to the batch, while a mistake comes back with others; so a miss is set aside once more batches agree than differ.
static Verdict compare_exercise(Pair *pair, Exercise exercise) {
  int hits = 0, misses = 0;
  while (hits <= misses) {
    Verdict verdict = try_one_batch(pair, exercise);
    if (verdict == AGREE)
      hits++;
    else if (verdict == BROKEN || ++misses == MAX_MISSES)
      return verdict;
  }
  pair->comparisons++;
  pair->set_aside += misses;
  return AGREE;
}

static Verdict compare_function(Pair *pair, const nncc_function_info *function) {
  Exercise exercises[MAX_EXERCISES];
  int count = list_exercises(function, exercises);
  Verdict verdict = warm_up(pair, function) ? AGREE : BROKEN;
  for (int k = 0; k < count && verdict != BROKEN; k++) {
    Verdict one = compare_exercise(pair, exercises[k]);
    if (one == DIFFER)
      printf("DIFFERENT: %s, %s\n", function->name, exercises[k].name);
    verdict = worse(verdict, one);
  }
  return verdict;
}

static Verdict compare(Pair *pair) {
  pair->info = nncc_info(pair->reference.model);
  const nncc_model_info *candidate = nncc_info(pair->candidate.model);
  if (!same_interface(pair->info, candidate) || !get_variables(use(pair->reference), &pair->start))
    return BROKEN;
  Verdict verdict = compare_initial_values(pair);
  if (verdict == DIFFER)
    puts("DIFFERENT: variables, initial values");
  for (int k = 0; k < pair->info->function_count && verdict != BROKEN; k++)
    verdict = worse(verdict, compare_function(pair, pair->info->functions[k]));
  if (verdict == AGREE)
    printf("%s follows %s in %d comparisons, within %.2g of the tolerance; batches set aside: %d\n",
           candidate->processor, pair->info->processor, pair->comparisons, pair->largest_share, pair->set_aside);
  return verdict;
}

static Verdict compare_instances(const char *count_text, const char *path, nncc_options options) {
  char *end = NULL;
  long count = strtol(count_text, &end, 10);
  if (*end || count < 1 || count > MAX_INSTANCES) {
    complain("--instances takes a number from 1 to %d, not '%s'", MAX_INSTANCES, count_text);
    return BROKEN;
  }
  return check_many_instances(path, options, (int)count) ? AGREE : BROKEN;
}

int main(int argc, char **argv) {
  char *end = NULL;
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = SEED;
  options.threads = 1;
  bool is_rounded = argc == 5 && strcmp(argv[4], "--16-bit") == 0;
  options.device = argc == 4 + is_rounded ? strtoll(argv[3], &end, 10) : 0;
  if (!end || end == argv[3] || *end) {
    complain("usage: compare-artifacts REFERENCE|--instances=N CANDIDATE DEVICE [--16-bit]");
    return BROKEN;
  }
  setvbuf(stdout, NULL, _IOLBF, 0); // a run that hangs shows how far it came
  if (strncmp(argv[1], "--instances=", strlen("--instances=")) == 0)
    return (int)compare_instances(argv[1] + strlen("--instances="), argv[2], options);
  Pair pair = {.reference.path = argv[1], .candidate.path = argv[2], .random = {SEED}, .is_rounded = is_rounded};
  bool opened = succeeds(nncc_open(argv[1], &options, &pair.reference.model)) &&
                succeeds(nncc_open(argv[2], &options, &pair.candidate.model));
  Verdict verdict = opened ? compare(&pair) : BROKEN;
  free_arrays(&pair.start);
  nncc_close(pair.reference.model);
  nncc_close(pair.candidate.model);
  return (int)verdict;
}
