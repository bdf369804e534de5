// The life of a program and of its functions, and their inputs and outputs.
#include "dsl/recorder.h"

#include "dsl/definitions.h"
#include "dsl/faults.h"
#include "dsl/initial.h"
#include "dsl/loading.h"
#include "dsl/loops.h"
#include "dsl/ops/random.h"
#include "dsl/parameters.h"
#include "dsl/precision.h"
#include "dsl/text.h"
#include "dsl/ties.h"
#include "dsl/training/average.h"
#include "dsl/training/backward.h"
#include "dsl/training/scores.h"
#include "dsl/variables.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENTS = 1000 };

void recorder_begin(void) {
  Program *program = program_create();
  recorder = (Recorder){.program = program, .arena = program->arena};
}

void recorder_share_rows(void) { recorder.rows_are_shared = true; }

static void check_identifier(const char *name) {
  check_text(name, "name");
  if (!is_identifier(name))
    REJECT("the name \"%s\" is not a C identifier, which the generated header needs", name);
}

static void check_function_name(const char *name) {
  check_identifier(name);
  if (strcmp(name, "program") == 0)
    REJECT("a function cannot be named \"program\": the generated header declares PREFIX_program");
  FOR_EACH (other, recorder.program->functions)
    if (strcmp(other->name, name) == 0)
      REJECT("there is already a function \"%s\", at %s", name, text_of_source(other->source));
}

void recorder_begin_function(const char *name, Source source) {
  static int64_t functions_begun; // in the process, so that no stale tensor passes for a current one
  assert(recorder.program && !current_graph());
  recorder.call = source;
  check_function_name(name);
  Graph *graph = program_add_function(recorder.program, name);
  graph->source = source;
  graph->sizes->rows_are_shared = recorder.rows_are_shared;
  recorder.function = (FunctionRecord){.graph = graph, .source = source, .serial = ++functions_begun};
  begin_default_region();
}

// The function's own file comes first, then the others by name.
static int compare_places(nn_place_ a, nn_place_ b) {
  const char *own = recorder.function.unit;
  int by_unit = strcmp(a.unit, b.unit);
  if (by_unit == 0)
    return a.counter - b.counter;
  return own && strcmp(a.unit, own) == 0 ? -1 : own && strcmp(b.unit, own) == 0 ? 1 : by_unit;
}

static int compare_arguments(const void *left, const void *right) {
  const PlacedArgument *a = left, *b = right;
  int by_place = compare_places(a->place, b->place);
  return by_place ? by_place : a->argument->index - b->argument->index;
}

static void put_in_source_order(PlacedArguments *placed, ArgumentList *arguments) {
  if (placed->count > 0)
    qsort(placed->items, (size_t)placed->count, sizeof(PlacedArgument), compare_arguments);
  for (int i = 0; i < placed->count; i++)
    arguments->items[i] = placed->items[i].argument;
}

static void put_sizes_in_source_order(SizeTable *table) {
  const nn_place_ *places = recorder.function.size_places;
  SizeFormula *sorted[MAX_DYNAMIC] = {0};
  for (int i = 0; i < table->dynamic.count; i++) {
    int earlier = 0;
    for (int other = 0; other < table->dynamic.count; other++) {
      int order = compare_places(places[other], places[i]);
      earlier += order ? order < 0 : other < i;
    }
    sorted[earlier] = table->dynamic.items[i];
    sorted[earlier]->index = earlier;
  }
  for (int i = 0; i < table->dynamic.count; i++)
    table->dynamic.items[i] = sorted[i];
}

void recorder_end_function(void) {
  Graph *graph = current_graph();
  recorder.call = graph->source = recorder.function.source;
  spend(0); // the last call may have passed the limit
  recorder.spent += graph->nodes.count;
  put_in_source_order(&recorder.function.inputs, &graph->inputs);
  put_in_source_order(&recorder.function.outputs, &graph->outputs);
  finish_gradients();
  put_sizes_in_source_order(graph->sizes);
  finish_averages();
  finish_assignments();
  add_scores();
  finish_faults();
  finish_draws();
  finish_loops();
  if (recorder.allows_tf32 && !recorder.function.regions.count)
    allow_tf32(graph);
  graph_number_arguments(graph);
  graph->source = recorder.function.source;
  recorder.function.graph = NULL;
}

// Files announce their functions one file after another, but a C compiler may run a file's constructors in any order.
void nn_announce_(nn_site_ site, nn_place_ place, const char *name, void (*body)(void)) {
  AnnouncedFunction function = {{site.file, site.line, site.call}, place, name, body};
  if (!recorder.program)
    fatal_at(function.source, "a model can be run only by nncc");
  PUSH(recorder.arena, recorder.announced, function);
  AnnouncedFunction *list = recorder.announced.items;
  int at = recorder.announced.count - 1;
  for (; at > 0 && strcmp(list[at - 1].place.unit, place.unit) == 0 && list[at - 1].place.counter > place.counter; at--)
    list[at] = list[at - 1];
  list[at] = function;
}

void recorder_run_functions(void) {
  FOR_EACH (function, recorder.announced) {
    recorder_begin_function(function.name, function.source);
    recorder.function.unit = function.place.unit;
    function.body();
    recorder_end_function();
  }
}

static void check_parameter_name(const char *name) {
  check_identifier(name);
  if (strcmp(name, "model") == 0 || strcmp(name, "rows") == 0)
    REJECT("the name \"%s\" is taken by a parameter of the generated function", name);
  if (is_taken_in_headers(name))
    REJECT("the name \"%s\" is reserved in C or C++, so the generated header cannot use it", name);
}

static void check_argument_name(const char *name, const ArgumentList *siblings, const char *kind) {
  check_parameter_name(name);
  FOR_EACH (other, *siblings)
    if (strcmp(other->name, name) == 0)
      REJECT("%s already has an %s \"%s\", at %s", current_graph()->name, kind, name, text_of_source(other->source));
  if (siblings->count == MAX_ARGUMENTS)
    REJECT("a function can have at most %d %ss", MAX_ARGUMENTS, kind);
}

nn_dim nn_dynamic_(nn_site_ site, nn_place_ place, const char *name, int64_t max) {
  begin_call(site);
  Graph *graph = current_graph();
  check_parameter_name(name);
  checked_size(max, "the largest size");
  FOR_EACH (size, graph->sizes->dynamic) {
    if (strcmp(size->name, name) != 0)
      continue;
    if (size->most != max)
      REJECT("the maximum of \"%s\" was already given as %" PRId64 ", not %" PRId64, name, size->most, max);
    return public_dim(dim_of_formula(size));
  }
  if (graph->sizes->dynamic.count == MAX_DYNAMIC)
    REJECT("a function can have %d such sizes; get others from them with nn_dim_add and nn_dim_mul", MAX_DYNAMIC);
  recorder.function.size_places[graph->sizes->dynamic.count] = place;
  return public_dim(add_dynamic_size(graph->sizes, name, max));
}

nn_tensor nn_input_(nn_site_ site, nn_place_ place, const char *name, nn_type public_type, const nn_operand_ *sizes) {
  begin_call(site);
  check_outside_loops("an input cannot be declared", "declare the whole sequence before it, and use nn_select");
  check_argument_name(name, &current_graph()->inputs, "input");
  Type type = type_of(public_type);
  Shape shape = shape_of(sizes, NULL);
  Argument *input = graph_add_input(current_graph(), name, type, &shape);
  PUSH(recorder.arena, recorder.function.inputs, (PlacedArgument){input, place});
  return end_call(build_input(current_graph(), input));
}

void nn_output_(nn_site_ site, nn_place_ place, const char *name, nn_tensor x) {
  begin_call(site);
  check_outside_loops("an output cannot be given", "give the nn_history of the value after it");
  check_argument_name(name, &current_graph()->outputs, "output");
  Node *value = node_as_is(x);
  Argument *output = graph_add_output(current_graph(), name, value->type, &value->shape);
  PUSH(recorder.arena, recorder.function.outputs, (PlacedArgument){output, place});
  build_output(current_graph(), output, value);
}

static int compare_names(const void *a, const void *b) {
  return strcmp((*(Variable *const *)a)->name, (*(Variable *const *)b)->name);
}

// The order of definition may depend on the C compiler, and the order of the list is public.
static void sort_variables(Program *program) {
  qsort((void *)program->variables.items, (size_t)program->variables.count, sizeof(Variable *), compare_names);
  if (program->evaluating)
    PUSH(recorder.arena, program->variables, program->evaluating);
  for (int i = 0; i < program->variables.count; i++)
    program->variables.items[i]->index = i;
}

Program *recorder_finish(void) {
  assert(recorder.program && !current_graph());
  Program *program = recorder.program;
  if (program->functions.count == 0)
    fatal("the model has no function; define one with NN_FUNCTION(name) { ... }");
  tie_averages();
  finish_ties();
  check_variables();
  check_averages();
  check_groups();
  check_parameter_lists();
  check_given_gradients();
  mark_variables_for_loading();
  build_initializer();
  remove_idle_streams();
  sort_variables(program);
  FOR_EACH (formula, recorder.formulas)
    PUSH(recorder.arena, program->functions, formula);
  recorder = (Recorder){0};
  return program;
}
