// One exact run, and then as many runs with imitated rounding as it takes to explain every difference.
#include "reference/compare.h"

#include "reference/reference.h"
#include "reference/tensor.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

// Accepted outright: this much of an output or of a variable's change, and the rounding of the variable itself.
#define CLOSE 1e-5
#define STORED_ROUNDING 0x1p-23

// A trial explains differences up to so many times its own.
#define TRIAL_REACH 4

// An edge that compiled code crossed is crossed by nearly every other trial, so the first trials all but never miss it.
// But a large tensor behind several edges, as in 16 bits, has a few elements that move only when many are crossed at
// once, and others each time. The later trials show how many those are, and how far they move.
enum { FIRST_TRIALS = 40, MAX_TRIALS = 120 };

// An output, a variable or the fault.
typedef struct {
  const char *name;
  Type type;
  const Shape *shape;
  int64_t count;
  const Scalar *got, *before; // `before` is NULL but for a variable
  Scalar *computed;           // where the interpreter leaves it
  Scalar *exact;
  LIST(int64_t) unexplained;
  double *reach; // how far the first trials moved each element, if any is unexplained
} Result;

typedef struct {
  Arena *arena;
  const Observation *seen;
  Scalar **arguments, **variables;
  LIST(Result *) results;
} Judge;

static double overflowed(double x) { return fabs(x) > FLT_MAX ? copysign(INFINITY, x) : x; }

static double distance(Type type, Scalar a, Scalar b) {
  if (!is_float(type))
    return (double)((uint64_t)max_of(a.integer, b.integer) - (uint64_t)min_of(a.integer, b.integer));
  double x = overflowed(a.real), y = overflowed(b.real);
  if (isnan(x) || isnan(y))
    return isnan(x) && isnan(y) ? 0 : INFINITY;
  return x == y ? 0 : fabs(x - y);
}

static double error_at(const Result *result, int64_t i) {
  return distance(result->type, result->got[i], result->exact[i]);
}

// What the call is meant to add to the element; 0 where infinities leave that open.
static double change_at(const Result *result, int64_t i) {
  Scalar before = result->before ? result->before[i] : (Scalar){.integer = 0};
  double change = distance(result->type, result->exact[i], before);
  return isfinite(change) ? change : 0;
}

static double tolerance_at(const Result *result, int64_t i) {
  if (!is_float(result->type))
    return 0;
  double change = change_at(result, i);
  return CLOSE * change + fmin(change, STORED_ROUNDING * fabs(result->exact[i].real)) + FLT_MIN;
}

static Scalar *add_result(Judge *judge, const char *name, Type type, const Shape *shape, const void *got,
                          const void *before) {
  Result *result = NEW(judge->arena, Result);
  *result = (Result){.name = name, .type = type, .shape = shape};
  result->count = element_count_at(shape, judge->seen->sizes);
  result->got = load_scalars(judge->arena, type, got, result->count);
  result->before = before ? load_scalars(judge->arena, type, before, result->count) : NULL;
  result->computed = NEW_ARRAY(judge->arena, Scalar, result->count);
  PUSH(judge->arena, judge->results, result);
  return result->computed;
}

static void add_tensors(Judge *judge, const Program *program) {
  const Observation *seen = judge->seen;
  const Graph *function = seen->function;
  judge->arguments = NEW_ARRAY(judge->arena, Scalar *, function->inputs.count + function->outputs.count + 1);
  judge->variables = NEW_ARRAY(judge->arena, Scalar *, program->variables.count);
  FOR_EACH (in, function->inputs)
    judge->arguments[in->index] =
        load_scalars(judge->arena, in->type, seen->arguments[in->index], element_count_at(&in->shape, seen->sizes));
  for (int o = 0; o < function->outputs.count; o++) {
    const Argument *out = function->outputs.items[o];
    judge->arguments[out->index] =
        o < count_public_outputs(function)
            ? add_result(judge, out->name, out->type, &out->shape, seen->arguments[out->index], NULL)
            : NEW_ARRAY(judge->arena, Scalar, element_count(&out->shape));
  }
  if (function->fault)
    judge->arguments[function->fault->index] =
        add_result(judge, "a fault", TYPE_BOOL, &function->fault->shape, &seen->faulted, NULL);
  FOR_EACH (v, program->variables)
    judge->variables[v->index] =
        add_result(judge, v->name, v->type, &v->shape, seen->after[v->index], seen->before[v->index]);
}

static void run_trial(const Judge *judge, int trial) {
  FOR_EACH (result, judge->results)
    for (int64_t i = 0; result->before && i < result->count; i++)
      result->computed[i] = result->before[i];
  const Graph *function = judge->seen->function;
  interpret(function, judge->seen->sizes, judge->arguments, judge->variables, trial);
  if (function->fault) {
    Scalar *fault = judge->arguments[function->fault->index];
    fault->integer = fault->integer != 0;
  }
}

// Keeps the exact result, lists the elements that are not close to it, and gives the relative difference.
static double measure(Arena *arena, Result *result) {
  result->exact = arena_copy(arena, result->computed, (size_t)result->count * sizeof(Scalar));
  double errors = 0, changes = 0;
  for (int64_t i = 0; i < result->count; i++) {
    double error = error_at(result, i), change = change_at(result, i);
    errors += error * error;
    changes += change * change;
    if (error > 0 && error > tolerance_at(result, i))
      PUSH(arena, result->unexplained, i);
  }
  result->reach = result->unexplained.count ? NEW_ARRAY(arena, double, result->count) : NULL;
  return errors == 0 ? 0 : sqrt(errors / changes);
}

static double moved_at(const Result *result, int64_t i) {
  return distance(result->type, result->computed[i], result->exact[i]);
}

static bool is_beyond(const Result *result, int64_t i, double error, double moved) {
  return error > tolerance_at(result, i) + TRIAL_REACH * moved;
}

static void drop_explained(Result *result) {
  int kept = 0;
  FOR_EACH (i, result->unexplained)
    if (is_beyond(result, i, error_at(result, i), moved_at(result, i)))
      result->unexplained.items[kept++] = i;
  result->unexplained.count = kept;
}

static void extend_reach(Result *result) {
  for (int64_t i = 0; i < result->count; i++)
    result->reach[i] = fmax(result->reach[i], moved_at(result, i));
}

// Judges this trial as if it were the compiled code. If it does no better, then rounding can do what that did.
static void drop_if_outdone(Result *result) {
  int64_t outliers = 0;
  double farthest = 0;
  for (int64_t i = 0; i < result->count; i++) {
    double moved = moved_at(result, i);
    if (isfinite(moved) && is_beyond(result, i, moved, result->reach[i])) {
      outliers++;
      farthest = fmax(farthest, moved);
    }
  }
  bool is_outdone = outliers >= result->unexplained.count;
  FOR_EACH (i, result->unexplained)
    is_outdone &= !is_beyond(result, i, error_at(result, i), farthest);
  if (is_outdone)
    result->unexplained.count = 0;
}

static void weigh_trial(Result *result, int trial) {
  drop_explained(result);
  if (result->unexplained.count)
    (trial <= FIRST_TRIALS ? extend_reach : drop_if_outdone)(result);
}

static bool all_explained(const Judge *judge) {
  FOR_EACH (result, judge->results)
    if (result->unexplained.count)
      return false;
  return true;
}

static const char *scalar_text(Arena *arena, Type type, Scalar value) {
  return is_float(type) ? arena_format(arena, "%.9g", value.real) : arena_format(arena, "%" PRId64, value.integer);
}

static const char *index_text(Arena *arena, const Shape *shape, Sizes sizes, int64_t element) {
  const char *text = "";
  for (int d = shape->rank - 1; d >= 0; d--) {
    int64_t size = size_at(shape->dims[d], sizes);
    text = arena_format(arena, "[%" PRId64 "]%s", element % size, text);
    element /= size;
  }
  return text;
}

static const char *describe_mismatch(Arena *arena, const Result *result, Sizes sizes) {
  int64_t worst = result->unexplained.items[0];
  FOR_EACH (i, result->unexplained)
    if (error_at(result, i) > error_at(result, worst))
      worst = i;
  return arena_format(arena, "%s%s is %s, but the reference has %s (%d of %" PRId64 " elements are wrong)",
                      result->name, index_text(arena, result->shape, sizes, worst),
                      scalar_text(arena, result->type, result->got[worst]),
                      scalar_text(arena, result->type, result->exact[worst]), result->unexplained.count, result->count);
}

Comparison compare_with_reference(Arena *arena, const Program *program, const Observation *seen) {
  Judge judge = {.arena = arena_create(), .seen = seen};
  Comparison comparison = {0};
  add_tensors(&judge, program);
  run_trial(&judge, 0);
  FOR_EACH (result, judge.results) {
    Difference *largest = result->before ? &comparison.variables : &comparison.outputs;
    double relative = measure(judge.arena, result);
    if (relative > largest->relative)
      *largest = (Difference){result->name, relative};
  }
  for (int trial = 1; trial <= MAX_TRIALS && !all_explained(&judge); trial++) {
    run_trial(&judge, trial);
    FOR_EACH (result, judge.results)
      weigh_trial(result, trial);
  }
  FOR_EACH (result, judge.results)
    if (result->unexplained.count)
      PUSH(arena, comparison.mismatches, describe_mismatch(arena, result, seen->sizes));
  arena_destroy(judge.arena);
  return comparison;
}

void **blank_variables(Arena *arena, const Program *program, int64_t seed) {
  void **variables = NEW_ARRAY(arena, void *, program->variables.count);
  FOR_EACH (variable, program->variables)
    variables[variable->index] = allocate_dense(arena, variable->type, &variable->shape, with_rows(0));
  store_scalar(program->seed->type, variables[program->seed->index], 0, (Scalar){.integer = seed});
  return variables;
}
