// Writes the structs of <nncc/abi.h> as constants. Their layout comes from offsetof() on that header, which holds
// because nncc runs on the same 64-bit ABI as its artifacts. Nothing here is writable once it is loaded.
#include "codegen/descriptor.h"

#include "schedule/outline.h"

#include <assert.h>
#include <string.h>

_Static_assert(MAX_RANK == NNCC_ABI_MAX_RANK, "a shape must fit its description");
_Static_assert(sizeof(void *) == sizeof(int64_t), "artifacts have 64-bit pointers");

typedef LIST(LLVMValueRef) ValueList;

typedef struct {
  size_t offset, bytes;
  LLVMValueRef value;
} Field;

// These describe a member of `Record`, which each function that uses them defines.
#define MEMBER_BYTES(member) sizeof(__typeof__(((Record *)0)->member))
#define FIELD(member, value) {offsetof(Record, member), MEMBER_BYTES(member), value}
#define INTEGER(member, value) FIELD(member, integer_of_size(ir, MEMBER_BYTES(member), value))
#define RECORD(...) record(ir, sizeof(Record), (Field[]){__VA_ARGS__, {0}})

static LLVMValueRef integer_of_size(Ir *ir, size_t bytes, int64_t value) {
  return LLVMConstInt(LLVMIntTypeInContext(ir->context, (unsigned)bytes * 8), (uint64_t)value, true);
}

static LLVMValueRef private_constant(Ir *ir, LLVMValueRef value, unsigned alignment) {
  return ir_global(ir, "description", value, alignment, 0);
}

static void pad(Ir *ir, ValueList *parts, size_t from, size_t to) {
  assert(from <= to && "fields must come in order");
  if (from < to)
    PUSH(ir->arena, *parts, LLVMConstNull(LLVMArrayType2(ir->i8, to - from)));
}

// Like the helpers after it, gives a pointer. The fields end with one that has no value.
static LLVMValueRef record(Ir *ir, size_t bytes, const Field *fields) {
  ValueList parts = {0};
  size_t end = 0;
  for (const Field *field = fields; field->value; field++) {
    pad(ir, &parts, end, field->offset);
    PUSH(ir->arena, parts, field->value);
    end = field->offset + field->bytes;
  }
  pad(ir, &parts, end, bytes);
  LLVMValueRef packed = LLVMConstStructInContext(ir->context, parts.items, (unsigned)parts.count, true);
  return private_constant(ir, packed, _Alignof(int64_t));
}

static LLVMValueRef text(Ir *ir, const char *string) {
  return private_constant(ir, LLVMConstStringInContext2(ir->context, string, strlen(string), false), 1);
}

static LLVMValueRef pointers(Ir *ir, ValueList list) {
  return private_constant(ir, LLVMConstArray2(ir->pointer, list.items, (uint64_t)list.count), _Alignof(void *));
}

// An array that lies inside its record.
static LLVMValueRef for_each_dim(Ir *ir, const int64_t numbers[MAX_RANK]) {
  LLVMValueRef values[MAX_RANK];
  for (int d = 0; d < MAX_RANK; d++)
    values[d] = ir_i64(ir, numbers[d]);
  return LLVMConstArray2(ir->i64, values, MAX_RANK);
}

static int abi_type(Type type) {
  switch (type) {
  case TYPE_F32: return NNCC_ABI_F32;
  case TYPE_I32: return NNCC_ABI_I32;
  case TYPE_I64: return NNCC_ABI_I64;
  case TYPE_U8: return NNCC_ABI_U8;
  case TYPE_BOOL: return NNCC_ABI_BOOL;
  case TYPE_F16: return NNCC_ABI_F16;
  case TYPE_BF16: return NNCC_ABI_BF16;
  }
  __builtin_unreachable();
}

static int abi_role(const Variable *variable) {
  switch (variable->role) {
  case ROLE_PARAMETER: return variable->frozen ? NNCC_ABI_FROZEN : NNCC_ABI_PARAMETER;
  case ROLE_STATE: return NNCC_ABI_STATE;
  case ROLE_OPTIMIZER: return NNCC_ABI_OPTIMIZER;
  case ROLE_RANDOM: return NNCC_ABI_RANDOM;
  }
  __builtin_unreachable();
}

static LLVMValueRef describe_tensor(Ir *ir, const char *name, Type type, const Shape *shape) {
  typedef nncc_abi_tensor Record;
  int64_t sizes[MAX_RANK] = {0}, per_row[MAX_RANK] = {0};
  for (int d = 0; d < shape->rank; d++) {
    sizes[d] = shape->dims[d].size;
    per_row[d] = shape->dims[d].per_row;
  }
  return RECORD(FIELD(name, text(ir, name)), INTEGER(type, abi_type(type)), INTEGER(rank, shape->rank),
                FIELD(shape, for_each_dim(ir, sizes)), FIELD(per_row, for_each_dim(ir, per_row)));
}

static LLVMValueRef describe_variable(Ir *ir, const Variable *variable) {
  typedef nncc_abi_variable Record;
  return RECORD(FIELD(tensor, describe_tensor(ir, variable->name, variable->type, &variable->shape)),
                INTEGER(role, abi_role(variable)), INTEGER(is_optional, variable->is_optional),
                INTEGER(is_fixed, variable->is_fixed),
                FIELD(follows, variable->follows ? text(ir, variable->follows->name) : LLVMConstNull(ir->pointer)));
}

static LLVMValueRef describe_optimizer(Ir *ir, const Optimizer *optimizer) {
  typedef nncc_abi_optimizer Record;
  return RECORD(FIELD(name, text(ir, optimizer->name)), FIELD(algorithm, text(ir, optimizer->algorithm)));
}

static LLVMValueRef describe_rule(Ir *ir, const Argument *input, const IndexRule *rule) {
  typedef nncc_abi_index_rule Record;
  return RECORD(INTEGER(input, input->index), INTEGER(has_ignored, rule->has_ignored), INTEGER(limit, rule->limit),
                INTEGER(ignored, rule->ignored), FIELD(start, for_each_dim(ir, rule->start)),
                FIELD(count, for_each_dim(ir, rule->count)));
}

static LLVMValueRef describe_scaler(Ir *ir, const Scaler *scaler) {
  typedef nncc_abi_scaler Record;
  const Variable *const *members = scaler->variables;
  return RECORD(FIELD(name, text(ir, scaler->name)), INTEGER(scale, members[SCALER_SCALE]->index),
                INTEGER(good_steps, members[SCALER_GOOD_STEPS]->index),
                INTEGER(skipped_steps, members[SCALER_SKIPPED_STEPS]->index),
                INTEGER(underflows, members[SCALER_UNDERFLOWS]->index), INTEGER(steps, scaler->steps->index),
                FIELD(initial_scale, LLVMConstReal(ir->f32, scaler->scaling.initial)),
                FIELD(least_scale, LLVMConstReal(ir->f32, scaler->scaling.least)),
                INTEGER(dynamic, scaler->scaling.dynamic), INTEGER(calls, scaler->calls));
}

static LLVMValueRef describe_tally(Ir *ir, const Graph *graph, const Tally *tally) {
  typedef nncc_abi_tally Record;
  static const int rules[] = {
      [COMBINE_MEAN] = NNCC_ABI_MEAN, [COMBINE_SUM] = NNCC_ABI_SUM,     [COMBINE_MAX] = NNCC_ABI_MAX,
      [COMBINE_MIN] = NNCC_ABI_MIN,   [COMBINE_RATIO] = NNCC_ABI_RATIO, [COMBINE_CO_MOMENT] = NNCC_ABI_CO_MOMENT};
  return RECORD(INTEGER(rule, rules[tally->rule]), INTEGER(output, tally->output->index - graph->inputs.count),
                INTEGER(terms, tally->terms));
}

static LLVMValueRef describe_score(Ir *ir, const Program *program, const Graph *graph, const Score *score) {
  typedef nncc_abi_score Record;
  ValueList tallies = {0};
  FOR_EACH (tally, score->tallies)
    PUSH(ir->arena, tallies, describe_tally(ir, graph, &tally));
  return RECORD(INTEGER(output, score->output->index - graph->inputs.count), INTEGER(tally_count, tallies.count),
                FIELD(tallies, pointers(ir, tallies)),
                INTEGER(formula, score->function == NONE ? NONE : count_public_functions(program) + score->function),
                INTEGER(is_estimate, score->is_estimate));
}

static LLVMValueRef describe_function(Ir *ir, const Program *program, const Graph *graph) {
  typedef nncc_abi_function Record;
  ValueList arguments = {0}, rules = {0}, faults = {0}, scalers = {0}, scores = {0};
  FOR_EACH (input, graph->inputs) {
    PUSH(ir->arena, arguments, describe_tensor(ir, input->name, input->type, &input->shape));
    FOR_EACH (rule, input->index_rules)
      PUSH(ir->arena, rules, describe_rule(ir, input, &rule));
  }
  FOR_EACH (output, graph->outputs)
    PUSH(ir->arena, arguments, describe_tensor(ir, output->name, output->type, &output->shape));
  FOR_EACH (message, graph->fault_messages)
    PUSH(ir->arena, faults, text(ir, message));
  FOR_EACH (scaler, graph->scalers)
    PUSH(ir->arena, scalers, describe_scaler(ir, scaler));
  FOR_EACH (score, graph->scores)
    PUSH(ir->arena, scores, describe_score(ir, program, graph, &score));
  return RECORD(FIELD(name, text(ir, graph->name)), INTEGER(max_rows, graph->max_rows),
                INTEGER(flops, count_product_flops(graph)), INTEGER(input_count, graph->inputs.count),
                INTEGER(output_count, count_public_outputs(graph)), INTEGER(rule_count, rules.count),
                INTEGER(fault_count, faults.count), FIELD(arguments, pointers(ir, arguments)),
                FIELD(rules, pointers(ir, rules)), FIELD(faults, pointers(ir, faults)),
                INTEGER(scaler_count, scalers.count), FIELD(scalers, pointers(ir, scalers)),
                INTEGER(internal_output_count, graph->internal_outputs), INTEGER(score_count, scores.count),
                FIELD(scores, pointers(ir, scores)));
}

static LLVMValueRef describe_placement(Ir *ir, const Buffer *buffer, bool is_copied) {
  typedef nncc_abi_placement Record;
  return RECORD(INTEGER(offset, buffer->offset), FIELD(strides, for_each_dim(ir, buffer->strides)),
                INTEGER(is_copied, is_copied));
}

static LLVMValueRef describe_launch(Ir *ir, const nncc_abi_launch *launch) {
  typedef nncc_abi_launch Record;
  return RECORD(FIELD(kernel, text(ir, launch->kernel)), INTEGER(blocks, launch->blocks),
                INTEGER(threads, launch->threads), INTEGER(shared_bytes, launch->shared_bytes),
                INTEGER(argument, launch->argument));
}

static LLVMValueRef describe_sequence(Ir *ir, const Sequence *sequence) {
  typedef nncc_abi_sequence Record;
  ValueList launches = {0};
  FOR_EACH (launch, sequence->launches)
    PUSH(ir->arena, launches, describe_launch(ir, &launch));
  return RECORD(INTEGER(launch_count, launches.count), INTEGER(loops, sequence->loops),
                FIELD(launches, pointers(ir, launches)), INTEGER(cycles, sequence->cycles));
}

static LLVMValueRef describe_device_code(Ir *ir, const Program *program, const Variant *variant) {
  typedef nncc_abi_device_code Record;
  ValueList sequences = {0};
  for (int i = 0; i < program->functions.count; i++)
    PUSH(ir->arena, sequences, describe_sequence(ir, &variant->sequences[i]));
  return RECORD(FIELD(ptx, text(ir, variant->ptx)), INTEGER(capability, variant->capability),
                INTEGER(driver, variant->driver),
                FIELD(initialize, describe_sequence(ir, &variant->sequences[sequences.count])),
                FIELD(sequences, pointers(ir, sequences)),
                FIELD(refresh, program->refresher ? describe_sequence(ir, &variant->sequences[sequences.count + 1])
                                                  : LLVMConstNull(ir->pointer)));
}

static LLVMValueRef describe_kernel(Ir *ir, const Kernel *kernel, bool is_shared) {
  typedef nncc_abi_kernel Record;
  return RECORD(FIELD(form, text(ir, kernel_form_text(kernel))),
                FIELD(axes, text(ir, kernel_axes_text(ir->arena, kernel))),
                FIELD(lines, text(ir, kernel_lines_text(ir->arena, kernel, false))),
                INTEGER(flops, count_kernel_flops(kernel)), INTEGER(is_shared, is_shared));
}

static LLVMValueRef describe_outline(Ir *ir, const Routine *routine, const Outline *outline) {
  typedef nncc_abi_outline Record;
  ValueList kernels = {0};
  for (int k = 0; k < routine->kernels.count; k++)
    PUSH(ir->arena, kernels, describe_kernel(ir, routine->kernels.items[k], outline->is_shared[k]));
  return RECORD(INTEGER(kernel_count, kernels.count), FIELD(kernels, pointers(ir, kernels)),
                FIELD(run_kernel, outline->run_kernel));
}

static LLVMValueRef describe_outlines(Ir *ir, const Program *program, const Variant *variant) {
  ValueList outlines = {0};
  for (int i = 0; i < program->functions.count; i++)
    PUSH(ir->arena, outlines, describe_outline(ir, variant->schedule->routines.items[i], &variant->outlines[i]));
  return pointers(ir, outlines);
}

static LLVMValueRef weak(LLVMValueRef import) {
  LLVMSetLinkage(import, LLVMExternalWeakLinkage);
  return import;
}

static LLVMValueRef describe_openblas(Ir *ir) {
  typedef nncc_abi_openblas Record;
  return RECORD(FIELD(get_parallel, ir_import(ir, "openblas_get_parallel", ir->i32, 0, NULL)),
                FIELD(get_threads, ir_import(ir, "openblas_get_num_threads", ir->i32, 0, NULL)),
                FIELD(set_threads, ir_import(ir, "openblas_set_num_threads", ir->none, 1, &ir->i32)),
                FIELD(get_openmp_threads, weak(ir_import(ir, "omp_get_max_threads", ir->i32, 0, NULL))),
                FIELD(set_openmp_threads, weak(ir_import(ir, "omp_set_num_threads", ir->none, 1, &ir->i32))));
}

static LLVMValueRef describe_variant(Ir *ir, const Program *program, const Variant *variant) {
  typedef nncc_abi_variant Record;
  ValueList placements = {0}, entries = {.items = variant->entries, .count = program->functions.count};
  bool *is_copied = NEW_ARRAY(ir->arena, bool, program->variables.count);
  FOR_EACH (variable, program->variables)
    if (variable->copy_of)
      is_copied[variable->copy_of->index] = true;
  for (int i = 0, count = count_public_variables(program); i < count; i++)
    PUSH(ir->arena, placements, describe_placement(ir, variant->schedule->variables[i], is_copied[i]));
  LLVMValueRef absent = LLVMConstNull(ir->pointer);
  const Buffer *evaluating = program->evaluating ? variant->schedule->variables[program->evaluating->index] : NULL;
  return RECORD(INTEGER(target, variant->target), FIELD(cpu, text(ir, variant->cpu)),
                FIELD(features, text(ir, variant->features)), INTEGER(state_bytes, variant->schedule->state_bytes),
                INTEGER(scratch_bytes, variant->scratch_bytes), FIELD(placements, pointers(ir, placements)),
                FIELD(initialize, entries.items ? entries.items[entries.count] : absent),
                FIELD(entries, entries.items ? pointers(ir, entries) : absent),
                FIELD(device, variant->ptx ? describe_device_code(ir, program, variant) : absent),
                FIELD(refresh, entries.items && program->refresher ? entries.items[entries.count + 1] : absent),
                FIELD(outlines, variant->outlines ? describe_outlines(ir, program, variant) : absent),
                INTEGER(workspace_bytes, variant->schedule->workspace_bytes),
                FIELD(openblas, variant->schedule->calls_openblas ? describe_openblas(ir) : absent),
                FIELD(evaluating, evaluating ? describe_placement(ir, evaluating, false) : absent));
}

static LLVMValueRef describe_program(Ir *ir, const Program *program, const char *name, ValueList variants) {
  typedef struct nncc_program Record;
  ValueList variables = {0}, functions = {0}, optimizers = {0}, ignored_keys = {0};
  FOR_EACH (variable, program->variables)
    if (!variable->is_internal)
      PUSH(ir->arena, variables, describe_variable(ir, variable));
  FOR_EACH (graph, program->functions)
    PUSH(ir->arena, functions, describe_function(ir, program, graph));
  FOR_EACH (optimizer, program->optimizers)
    PUSH(ir->arena, optimizers, describe_optimizer(ir, optimizer));
  FOR_EACH (glob, program->ignored_keys)
    PUSH(ir->arena, ignored_keys, text(ir, glob));
  return RECORD(INTEGER(magic, NNCC_ABI_MAGIC), INTEGER(version, NNCC_ABI_VERSION),
                INTEGER(variable_count, variables.count), INTEGER(function_count, functions.count),
                INTEGER(variant_count, variants.count), INTEGER(seed_variable, program->seed->index),
                FIELD(name, text(ir, name)), FIELD(variables, pointers(ir, variables)),
                FIELD(functions, pointers(ir, functions)), FIELD(variants, pointers(ir, variants)),
                INTEGER(internal_function_count, functions.count - count_public_functions(program)),
                INTEGER(optimizer_count, optimizers.count), INTEGER(ignored_key_count, ignored_keys.count),
                FIELD(optimizers, pointers(ir, optimizers)), FIELD(ignored_keys, pointers(ir, ignored_keys)));
}

static void set_name(LLVMValueRef global, const char *name) { LLVMSetValueName2(global, name, strlen(name)); }

// LLVM would quietly number a name that is taken, so an internal holder gives it up first.
static void export_as(Ir *ir, LLVMValueRef global, const char *name) {
  LLVMValueRef holder = LLVMGetNamedFunction(ir->module, name);
  if (!holder)
    holder = LLVMGetNamedGlobal(ir->module, name);
  if (holder && LLVMGetLinkage(holder) == LLVMExternalLinkage)
    fatal("the artifact needs the symbol %s for two things; rename the function, or choose another -name", name);
  if (holder)
    set_name(holder, arena_format(ir->arena, "%s.internal", name));
  set_name(global, name);
  LLVMSetLinkage(global, LLVMExternalLinkage);
}

static void return_if_null(Ir *ir, LLVMValueRef function, LLVMValueRef model) {
  LLVMBasicBlockRef call = LLVMAppendBasicBlockInContext(ir->context, function, "call");
  LLVMBasicBlockRef refuse = LLVMAppendBasicBlockInContext(ir->context, function, "refuse");
  LLVMBuildCondBr(ir->builder, LLVMBuildIsNull(ir->builder, model, ""), refuse, call);
  LLVMPositionBuilderAtEnd(ir->builder, refuse);
  LLVMBuildRet(ir->builder, ir_i32(ir, NNCC_ABI_NULL_MODEL));
  LLVMPositionBuilderAtEnd(ir->builder, call);
}

static LLVMValueRef gather_parameters(Ir *ir, LLVMValueRef function, int first, int count) {
  LLVMValueRef array = ir_local(ir, LLVMArrayType2(ir->pointer, (uint64_t)count));
  for (int i = 0; i < count; i++)
    LLVMBuildStore(ir->builder, LLVMGetParam(function, (unsigned)(first + i)),
                   ir_offset_bytes(ir, array, i * (int64_t)sizeof(void *)));
  return array;
}

// nncc_status (nncc_model *model, [int64_t rows], inputs..., outputs...)
static LLVMValueRef emit_wrapper(Ir *ir, const Graph *graph, LLVMValueRef description, int index) {
  bool takes_rows = graph->max_rows > 0;
  int first_buffer = takes_rows ? 2 : 1, buffer_count = graph->inputs.count + count_public_outputs(graph);
  LLVMTypeRef *types = NEW_ARRAY(ir->arena, LLVMTypeRef, first_buffer + buffer_count);
  for (int i = 0; i < first_buffer + buffer_count; i++)
    types[i] = takes_rows && i == 1 ? ir->i64 : ir->pointer;
  LLVMValueRef function = ir_begin_function(ir, "", ir->i32, first_buffer + buffer_count, types);

  LLVMValueRef model = LLVMGetParam(function, 0), rows = takes_rows ? LLVMGetParam(function, 1) : ir_i64(ir, 0);
  return_if_null(ir, function, model);
  LLVMValueRef buffers = gather_parameters(ir, function, first_buffer, buffer_count);
  LLVMValueRef arguments[] = {model, description, ir_i32(ir, index), rows, buffers};
  LLVMTypeRef parameters[] = {ir->pointer, ir->pointer, ir->i32, ir->i64, ir->pointer};
  LLVMTypeRef call_type = LLVMFunctionType(ir->i32, parameters, COUNT_OF(parameters), false);
  LLVMValueRef call = ir_load_field(ir, ir->pointer, model, offsetof(nncc_abi_model_head, call));
  LLVMBuildRet(ir->builder, LLVMBuildCall2(ir->builder, call_type, call, arguments, COUNT_OF(arguments), ""));
  return function;
}

void emit_descriptor(Ir *ir, const Program *program, const char *prefix, bool shared, int variant_count,
                     const Variant *variants) {
  ValueList described = {0};
  for (int i = 0; i < variant_count; i++)
    PUSH(ir->arena, described, describe_variant(ir, program, &variants[i]));
  LLVMValueRef description = describe_program(ir, program, prefix, described);
  export_as(ir, description, arena_format(ir->arena, "%s_program", prefix));
  if (shared)
    export_as(ir, private_constant(ir, description, _Alignof(void *)), NNCC_ABI_ENTRY);
  for (int i = 0, count = count_public_functions(program); i < count; i++) {
    const Graph *graph = program->functions.items[i];
    export_as(ir, emit_wrapper(ir, graph, description, i), arena_format(ir->arena, "%s_%s", prefix, graph->name));
  }
}
