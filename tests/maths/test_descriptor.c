// Loads a description, and reads it through the C structs of <nncc/abi.h> as the runtime does.
#include "kernels.h"
#include "refusal.h"

#include "codegen/descriptor.h"
#include "graph/build.h"

#include <dlfcn.h>

static Program *program;

// score(rows, x[rows*2, 3], labels[rows]) -> y[rows*2, 5], and a function with no arguments.
static void build_program(const char *last_function) {
  program = program_create();
  Variable *weight = program_add_variable(program, "w", TYPE_F32, &(Shape){2, {{3, 0}, {5, 0}}}, ROLE_PARAMETER);
  program_add_variable(program, "mask", TYPE_U8, &(Shape){0}, ROLE_PARAMETER)->frozen = true;

  Graph *graph = program_add_function(program, "score");
  graph->max_rows = 4;
  Dim pairs = scale_dim(rows_dim(graph), 2);
  Shape result = {2, {pairs, {5, 0}}};
  Argument *x = graph_add_input(graph, "x", TYPE_F32, &(Shape){2, {pairs, {3, 0}}});
  Argument *labels = graph_add_input(graph, "labels", TYPE_I32, &(Shape){1, {rows_dim(graph)}});
  PUSH(graph->arena, labels->index_rules, (IndexRule){.limit = 5, .has_ignored = true, .ignored = -100, .count = {4}});
  PUSH(graph->arena, graph->fault_messages, "an index is out of range");
  Node *y = build_product(graph, build_input(graph, x), build_variable(graph, weight), &result,
                          &(Product){.labels = {{0, 1}, {1, 2}, {0, 2}}});
  build_output(graph, graph_add_output(graph, "y", TYPE_F32, &result), y);
  program_add_function(program, last_function);
}

// Stores its mark in the state. Each has the name of a symbol that must be exported.
static LLVMValueRef emit_entry(Ir *ir, const char *name, int mark) {
  LLVMValueRef function = ir_begin_function(ir, name, ir->none, 1, &ir->pointer);
  LLVMValueRef state = ir_load_field(ir, ir->pointer, LLVMGetParam(function, 0), offsetof(nncc_abi_frame, state));
  LLVMBuildStore(ir->builder, ir_i32(ir, mark), state);
  LLVMBuildRetVoid(ir->builder);
  return function;
}

// A variant's code is its three entries.
static void describe_entries(Ir *ir, const Variant *variant, FieldList *fields) {
  ValueList entries = {.items = (LLVMValueRef *)variant->code, .count = 2};
  PUSH(ir->arena, *fields, FIELD(features, abi_text(ir, "avx,avx2")));
  PUSH(ir->arena, *fields, FIELD(entries, abi_pointers(ir, entries)));
  PUSH(ir->arena, *fields, FIELD(initialize, entries.items[2]));
}

static void *load_description(const char *last_function, bool shared) {
  build_program(last_function);
  Ir *ir = create_module(program->arena, "net", x86_target.backend);
  Schedule wide = {
      .processor = &(Processor){.name = "wide"},
      .variables = (Buffer *[]){&(Buffer){0}, &(Buffer){.offset = 64, .strides = {1, 16}}, &(Buffer){.offset = 512}},
      .state_bytes = INT64_C(1) << 33};
  FOR_EACH (graph, program->functions)
    PUSH(program->arena, wide.routines, arena_copy(program->arena, &(Routine){.graph = graph}, sizeof(Routine)));
  Schedule narrow = wide;
  narrow.processor = &(Processor){.name = "narrow"};
  LLVMValueRef entries[] = {emit_entry(ir, "net_score", 2), emit_entry(ir, "net_tick", 3),
                            emit_entry(ir, "net_program", 1)};
  Variant variants[] = {{.schedule = &wide, .scratch_bytes = 640, .code = (void *)entries},
                        {.schedule = &narrow, .code = (void *)entries}};
  emit_descriptor(ir, &(Target){.describe = describe_entries}, program, "net", shared, COUNT_OF(variants), variants);
  return load_module(ir);
}

static const struct nncc_program *description(void) {
  const struct nncc_program *described = dlsym(load_description("tick", true), "net_program");
  ck_assert_ptr_nonnull(described);
  return described;
}

START_TEST(the_variables_are_described) {
  const struct nncc_program *net = description();
  ck_assert(net->magic == NNCC_ABI_MAGIC && net->version == NNCC_ABI_VERSION);
  ck_assert_str_eq(net->name, "net");
  ck_assert_int_eq(net->variable_count, 3);
  const nncc_abi_variable *seed = net->variables[net->seed_variable], *w = net->variables[1], *mask = net->variables[2];
  ck_assert(seed->role == NNCC_ABI_RANDOM && seed->tensor->type == NNCC_ABI_I64);
  ck_assert(mask->role == NNCC_ABI_FROZEN && mask->tensor->type == NNCC_ABI_U8 && mask->tensor->rank == 0);
  ck_assert(w->role == NNCC_ABI_PARAMETER && w->tensor->rank == 2 && w->tensor->shape[1] == 5);
  ck_assert_str_eq(w->tensor->name, "w");
}
END_TEST

START_TEST(the_functions_are_described) {
  const struct nncc_program *net = description();
  ck_assert_int_eq(net->function_count, 2);
  const nncc_abi_function *score = net->functions[0], *tick = net->functions[1];
  ck_assert_str_eq(score->name, "score");
  ck_assert(score->max_rows == 4 && score->flops == 2 * 8 * 3 * 5);
  ck_assert(score->input_count == 2 && score->output_count == 1 && score->rule_count == 1 && score->fault_count == 1);
  ck_assert_str_eq(score->arguments[2]->name, "y");
  ck_assert(score->arguments[2]->shape[0] == 8 && score->arguments[2]->per_row[0] == 2);
  const nncc_abi_index_rule *rule = score->rules[0];
  ck_assert(rule->input == 1 && rule->limit == 5 && rule->has_ignored && rule->ignored == -100 && rule->count[0] == 4);
  ck_assert_str_eq(score->faults[0], "an index is out of range");
  ck_assert(tick->max_rows == 0 && tick->input_count + tick->output_count + tick->rule_count + tick->fault_count == 0);
}
END_TEST

static int32_t mark_of(nncc_abi_entry *entry) {
  int32_t mark = 0;
  entry(&(nncc_abi_frame){.state = &mark});
  return mark;
}

START_TEST(the_variants_are_described) {
  const struct nncc_program *net = description();
  ck_assert_int_eq(net->variant_count, 2);
  ck_assert_str_eq(net->variants[1]->cpu, "narrow");
  const nncc_abi_variant *wide = net->variants[0];
  ck_assert_str_eq(wide->features, "avx,avx2");
  ck_assert(wide->state_bytes == INT64_C(1) << 33 && wide->scratch_bytes == 640);
  ck_assert(wide->placements[1]->offset == 64 && wide->placements[1]->strides[1] == 16);
  ck_assert(mark_of(wide->initialize) == 1 && mark_of(wide->entries[0]) == 2 && mark_of(wide->entries[1]) == 3);
}
END_TEST

typedef struct nncc_model {
  nncc_abi_model_head head;
  const struct nncc_program *program;
  int32_t function;
  int64_t rows;
  void *arguments[3];
} Spy;

enum { SPY_STATUS = 77 };

static int32_t record_call(Spy *spy, const struct nncc_program *net, int32_t index, int64_t rows,
                           void *const *arguments, const int64_t *dynamic) {
  (void)dynamic;
  *spy = (Spy){.head = spy->head, .program = net, .function = index, .rows = rows};
  for (int i = 0; i < net->functions[index]->input_count + net->functions[index]->output_count; i++)
    spy->arguments[i] = arguments[i];
  return SPY_STATUS;
}

START_TEST(exported_functions_call_through_the_model) {
  void *library = load_description("tick", true);
  int32_t (*score)(Spy *, int64_t, const float *, const int32_t *, float *) = dlsym(library, "net_score");
  int32_t (*tick)(Spy *) = dlsym(library, "net_tick");
  Spy spy = {.head.call = record_call};
  float x = 0, y = 0;
  ck_assert_int_eq(score(&spy, 3, &x, NULL, &y), SPY_STATUS);
  ck_assert(spy.program == dlsym(library, "net_program") && spy.function == 0 && spy.rows == 3);
  ck_assert(spy.arguments[0] == &x && spy.arguments[1] == NULL && spy.arguments[2] == &y);
  ck_assert_int_eq(tick(&spy), SPY_STATUS);
  ck_assert(spy.function == 1 && spy.rows == 0);
  ck_assert_int_eq(tick(NULL), NNCC_ABI_NULL_MODEL);
}
END_TEST

START_TEST(only_a_shared_artifact_has_the_entry) {
  void *library = load_description("tick", _i);
  void *const *entry = dlsym(library, NNCC_ABI_ENTRY);
  ck_assert_ptr_eq(entry ? *entry : NULL, _i ? dlsym(library, "net_program") : NULL);
  ck_assert_str_eq(MUST_RUN("nm", "--extern-only", "--just-symbols", "module.o"),
                   _i ? "net_program\nnet_score\nnet_tick\nnncc_artifact\n" : "net_program\nnet_score\nnet_tick\n");
}
END_TEST

START_TEST(nothing_is_writable_and_the_stack_is_not_executable) {
  load_description("tick", true);
  const char *sections = MUST_RUN("readelf", "--sections", "--wide", "module.o");
  ck_assert_msg(!strstr(sections, " .data ") && !strstr(sections, " .bss "), "%s", sections);
  expect_contains(sections, ".note.GNU-stack");
}
END_TEST

static void describe_with_function(const char *name) { load_description(name, true); }

START_TEST(two_exports_cannot_share_a_name) { expect_refusal(describe_with_function, "program", "net_program"); }
END_TEST

void add_descriptor_tests(TCase *tests) {
  tcase_add_test(tests, the_variables_are_described);
  tcase_add_test(tests, the_functions_are_described);
  tcase_add_test(tests, the_variants_are_described);
  tcase_add_test(tests, exported_functions_call_through_the_model);
  tcase_add_loop_test(tests, only_a_shared_artifact_has_the_entry, 0, 2);
  tcase_add_test(tests, nothing_is_writable_and_the_stack_is_not_executable);
  tcase_add_test(tests, two_exports_cannot_share_a_name);
}
