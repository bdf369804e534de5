// Drives the artifact as an application would, through <nncc/runtime.h>. The reference starts each call from the
// artifact's own state, so rounding cannot build up from step to step, and a mismatch names the call that made it.
#include "driver/verify.h"

#include "reference/compare.h"
#include "reference/reference.h"
#include "reference/sample.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
  const Program *program;
  Instance *instance;
  Sampler sampler;
  FILE *out;
  int name_width;
} Verifier;

static bool refused(const Verifier *verifier) {
  fprintf(verifier->out, "the runtime refused: %s\n", instance_error(verifier->instance));
  return false;
}

// NULL if the runtime refuses.
static void **get_variables(Arena *arena, const Verifier *verifier) {
  void **values = blank_variables(arena, verifier->program, 0);
  FOR_EACH (v, verifier->program->variables)
    if (!v->is_internal && instance_get(verifier->instance, v, values[v->index]) != NNCC_OK)
      return NULL;
  return values;
}

static bool set_variables(const Verifier *verifier, void *const *values) {
  FOR_EACH (v, verifier->program->variables)
    if (!v->is_internal && !v->value && instance_set(verifier->instance, v, values[v->index]) != NNCC_OK)
      return false;
  return true;
}

// A variable in which the call left a new NaN or infinity, or NULL.
static const Variable *find_spoilt(const Program *program, const Observation *seen) {
  FOR_EACH (v, program->variables)
    for (int64_t i = 0, count = element_count(&v->shape); is_float(v->type) && i < count; i++)
      if (!isfinite(load_scalar(v->type, seen->after[v->index], i).real) &&
          isfinite(load_scalar(v->type, seen->before[v->index], i).real))
        return v;
  return NULL;
}

static void print_difference(Arena *arena, FILE *out, Difference difference, int width) {
  const char *text = difference.name ? arena_format(arena, "%.1e %s", difference.relative, difference.name) : "0";
  fprintf(out, "  %-*s", width, text);
}

enum { OUTPUT_COLUMN_WIDTH = 22 };

static void print_heading(const Verifier *verifier) {
  fputs("The largest relative differences from the float64 reference:\n", verifier->out);
  fprintf(verifier->out, "step  %-*s   rows  %-*s  in a variable's change\n", verifier->name_width, "function",
          OUTPUT_COLUMN_WIDTH, "in an output");
}

static bool judge(Arena *arena, const Verifier *verifier, int step, const Observation *seen) {
  Comparison comparison = compare_with_reference(arena, verifier->program, seen);
  const char *rows = seen->sizes.rows ? arena_format(arena, "%" PRId64, seen->sizes.rows) : "";
  fprintf(verifier->out, "%4d  %-*s %6s", step, verifier->name_width, step ? seen->function->name : "(create)", rows);
  print_difference(arena, verifier->out, comparison.outputs, OUTPUT_COLUMN_WIDTH);
  print_difference(arena, verifier->out, comparison.variables, 0);
  FOR_EACH (size, seen->function->sizes->dynamic)
    fprintf(verifier->out, "  %s %" PRId64, size->name, seen->sizes.dynamic[size->index]);
  fputc('\n', verifier->out);
  FOR_EACH (mismatch, comparison.mismatches)
    fprintf(verifier->out, "mismatch: %s\n", mismatch);
  fflush(verifier->out);
  return comparison.mismatches.count == 0;
}

static bool check_initial_state(Arena *arena, const Verifier *verifier) {
  Observation seen = {.function = verifier->program->initializer,
                      .before = blank_variables(arena, verifier->program, VERIFY_SEED),
                      .after = get_variables(arena, verifier)};
  return seen.after ? judge(arena, verifier, 0, &seen) : refused(verifier);
}

// Half of the calls stay within [0, 1], for models that take logarithms or roots of their input.
static void **sample_call(Arena *arena, Sampler *sampler, const Graph *function, int step, Sizes sizes) {
  bool is_signed = step / 2 % 2 == 0;
  return sample_arguments(arena, sampler, function, sizes, is_signed ? -2 : 0, is_signed ? 2 : 1);
}

static bool check_call(Arena *arena, Verifier *verifier, const Graph *function, int step) {
  Observation seen = {.function = function, .sizes = sample_sizes(&verifier->sampler, function, step - 1)};
  seen.arguments = sample_call(arena, &verifier->sampler, function, step, seen.sizes);
  seen.before = get_variables(arena, verifier);
  nncc_status status = instance_call(verifier->instance, function, seen.sizes, seen.arguments);
  seen.faulted = status == NNCC_ERROR_FAULT;
  seen.after = get_variables(arena, verifier);
  if (!seen.before || !seen.after || (status != NNCC_OK && !seen.faulted))
    return refused(verifier);
  if (!judge(arena, verifier, step, &seen))
    return false;

  // From a state full of NaN, any code would agree with the reference.
  const Variable *spoilt = find_spoilt(verifier->program, &seen);
  if (!spoilt)
    return true;
  fprintf(verifier->out, "      this input made %s infinite or NaN, so the call is undone\n", spoilt->name);
  return set_variables(verifier, seen.before) || refused(verifier);
}

static bool check_step(Verifier *verifier, int step) {
  Arena *arena = arena_create();
  bool matches = step > 0 || check_initial_state(arena, verifier);
  FOR_EACH (function, verifier->program->functions)
    if (matches && step > 0 && !function->is_internal)
      matches = check_call(arena, verifier, function, step);
  arena_destroy(arena);
  return matches;
}

bool verify_instance(const Program *program, Instance *instance, int steps, FILE *out) {
  Verifier verifier = {.program = program,
                       .instance = instance,
                       .sampler = {VERIFY_SEED},
                       .out = out,
                       .name_width = (int)strlen("function")};
  FOR_EACH (function, program->functions)
    if (!function->is_internal)
      verifier.name_width = (int)max_of(verifier.name_width, (int64_t)strlen(function->name));
  print_heading(&verifier);
  bool matches = true;
  for (int64_t step = 0; matches && step <= steps; step++)
    matches = check_step(&verifier, (int)step);
  if (matches)
    fprintf(out, "The %s code matches the reference: f32 rounding explains every difference.\n",
            instance_processor(instance));
  return matches;
}
