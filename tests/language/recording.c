#include "recording.h"

#include "dsl/recorder.h"
#include "reference/reference.h"

typedef struct {
  const char *name;
  Values values;
} Named;

static bool is_recording;
static Program *program;
static Reference *instance;
static LIST(Named) given, inputs, outputs;

void begin_function(const char *name) {
  if (is_recording)
    recorder_end_function();
  else
    recorder_begin();
  is_recording = true;
  recorder_begin_function(name, (Source){__FILE__, __LINE__, "NN_FUNCTION"});
}

static void drop_instance(void) {
  if (instance)
    reference_destroy(instance);
  instance = NULL;
}

void restart(int64_t seed) {
  drop_instance();
  instance = reference_create(program, seed);
}

Program *finish(void) {
  recorder_end_function();
  is_recording = false;
  drop_instance();
  if (program)
    arena_destroy(program->arena);
  program = recorder_finish();
  verify_program(program, "recording");
  restart(0);
  return program;
}

const Graph *function_named(const char *name) {
  FOR_EACH (function, program->functions)
    if (strcmp(function->name, name) == 0)
      return function;
  ck_abort_msg("no function %s", name);
  return NULL;
}

const Variable *variable_named(const char *name) {
  FOR_EACH (variable, program->variables)
    if (strcmp(variable->name, name) == 0)
      return variable;
  return NULL;
}

const char *variable_names(void) {
  const char *names = "";
  FOR_EACH (variable, program->variables)
    if (!variable->is_internal)
      names = arena_format(test_arena(), "%s%s%s", names, *names ? " " : "", variable->name);
  return names;
}

double sample(const char *name, Type type, int64_t index) {
  int64_t residue = 389 * index + 7 * index * index;
  for (; *name; name++)
    residue += 131 * *name;
  residue %= 1009;
  return is_float(type) ? ((double)residue - 504.5) / 256 : (double)(residue % 3);
}

static Values allocate(Type type, int64_t count) {
  return (Values){type, count, NEW_ARRAY(test_arena(), double, count)};
}

Values samples(const char *name, Type type, int64_t count, int64_t first) {
  Values values = allocate(type, count);
  for (int64_t i = 0; i < count; i++)
    values.at[i] = sample(name, type, first + i);
  return values;
}

static Scalar scalar_of(Type type, double value) {
  return is_float(type) ? (Scalar){.real = value} : (Scalar){.integer = (int64_t)value};
}

static void store_values(Scalar *scalars, Type type, Values values) {
  for (int64_t i = 0; i < values.count; i++)
    scalars[i] = scalar_of(type, values.at[i]);
}

static Values load_values(const Scalar *scalars, Type type, int64_t count) {
  Values values = allocate(type, count);
  for (int64_t i = 0; i < count; i++)
    values.at[i] = is_float(type) ? scalars[i].real : (double)scalars[i].integer;
  return values;
}

void give(const char *input, Values values) {
  values.at = arena_copy(test_arena(), values.at, (size_t)values.count * sizeof(double));
  PUSH(test_arena(), given, (Named){input, values});
}

Values variable(const char *name) {
  const Variable *found = variable_named(name);
  ck_assert_msg(found, "no variable %s", name);
  return load_values(reference_variable(instance, found), found->type, element_count(&found->shape));
}

void set_variable(const char *name, Values values) {
  ck_assert_int_eq(variable(name).count, values.count);
  store_values(reference_variable(instance, variable_named(name)), variable_named(name)->type, values);
}

static Values values_for(const Argument *input, Sizes sizes) {
  int64_t count = element_count_at(&input->shape, sizes);
  Values values = samples(input->name, input->type, count, 0);
  FOR_EACH (named, given)
    if (strcmp(named.name, input->name) == 0)
      values = (Values){input->type, named.values.count, named.values.at};
  ck_assert_int_eq(values.count, count);
  return values;
}

const char *call(const char *name, int64_t rows) { return call_with_sizes(name, with_rows(rows)); }

const char *call_with_sizes(const char *name, Sizes sizes) {
  const Graph *function = function_named(name);
  int count = function->inputs.count + function->outputs.count;
  Scalar **arguments = NEW_ARRAY(test_arena(), Scalar *, count + 1), fault = {.integer = 0};
  inputs.count = outputs.count = 0;
  FOR_EACH (input, function->inputs) {
    Values values = values_for(input, sizes);
    PUSH(test_arena(), inputs, (Named){input->name, values});
    arguments[input->index] = NEW_ARRAY(test_arena(), Scalar, values.count);
    store_values(arguments[input->index], input->type, values);
  }
  FOR_EACH (out, function->outputs)
    arguments[out->index] = NEW_ARRAY(test_arena(), Scalar, element_count(&out->shape));
  arguments[count] = &fault;
  reference_call(instance, function, sizes, arguments);
  FOR_EACH (out, function->outputs)
    PUSH(test_arena(), outputs,
         (Named){out->name, load_values(arguments[out->index], out->type, element_count_at(&out->shape, sizes))});
  return fault.integer ? function->fault_messages.items[fault.integer - 1] : NULL;
}

Values output(const char *name) {
  FOR_EACH (named, outputs)
    if (strcmp(named.name, name) == 0)
      return named.values;
  ck_abort_msg("no output %s", name);
  return (Values){0};
}

void *packed(Values values, Type type) {
  void *data = arena_allocate(test_arena(), (size_t)(values.count * type_bytes(type)));
  for (int64_t i = 0; i < values.count; i++)
    store_scalar(type, data, i, scalar_of(type, values.at[i]));
  return data;
}

void *const *packed_arguments(void) {
  LIST(void *) arguments = {0};
  FOR_EACH (input, inputs)
    PUSH(test_arena(), arguments, packed(input.values, input.values.type));
  FOR_EACH (out, outputs)
    PUSH(test_arena(), arguments, packed(allocate(out.values.type, out.values.count), out.values.type));
  return arguments.items;
}

void expect_close(double got, double wanted, double tolerance, const char *what) {
  bool close = isfinite(wanted) ? fabs(got - wanted) <= tolerance * fmax(1, fabs(wanted))
                                : got == wanted || (isnan(got) && isnan(wanted));
  ck_assert_msg(close, "%s is %.12g, not %.12g", what, got, wanted);
}

void expect_values(Values got, Values wanted) {
  ck_assert_int_eq(got.count, wanted.count);
  for (int i = 0; i < got.count; i++)
    expect_close(got.at[i], wanted.at[i], 1e-12, arena_format(test_arena(), "element %d", i));
}

bool same_values(Values a, Values b) {
  bool same = a.count == b.count;
  for (int64_t i = 0; same && i < a.count; i++)
    same = a.at[i] == b.at[i];
  return same;
}
