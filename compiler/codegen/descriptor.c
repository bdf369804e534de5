// Writes the structs of <nncc/abi.h> as constants. Nothing here is writable once it is loaded.
#include "codegen/descriptor.h"

#include "codegen/emitter.h"
#include "schedule/exchange.h"
#include "schedule/summary.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(MAX_RANK == NNCC_ABI_MAX_RANK, "a shape must fit its description");
_Static_assert(MAX_DYNAMIC == NNCC_ABI_MAX_DYNAMIC, "so must a call's sizes");

// An array that lies inside its record.
static LLVMValueRef for_each_dim(Ir *ir, const int64_t numbers[MAX_RANK]) {
  LLVMValueRef values[MAX_RANK];
  for (int d = 0; d < MAX_RANK; d++)
    values[d] = ir_i64(ir, numbers[d]);
  return LLVMConstArray2(ir->i64, values, MAX_RANK);
}

int abi_type(Type type) {
  switch (type) {
  case TYPE_F32: return NNCC_ABI_F32;
  case TYPE_I32: return NNCC_ABI_I32;
  case TYPE_I64: return NNCC_ABI_I64;
  case TYPE_U8: return NNCC_ABI_U8;
  case TYPE_BOOL: return NNCC_ABI_BOOL;
  case TYPE_F16: return NNCC_ABI_F16;
  case TYPE_BF16: return NNCC_ABI_BF16;
  case TYPE_I8: break;
  }
  __builtin_unreachable();
}

int abi_exchange(const Kernel *kernel) {
  if (is_await(kernel))
    return NNCC_ABI_AWAIT;
  Op combiner = kernel->anchor->node->as.combiner;
  return combiner == OP_REDUCE_SUM   ? NNCC_ABI_START_SUM
         : combiner == OP_REDUCE_MAX ? NNCC_ABI_START_MAX
                                     : NNCC_ABI_START_MIN;
}

static int abi_storage(Type storage) {
  if (!is_narrow(storage))
    return NNCC_ABI_AS_TYPED;
  return storage == TYPE_I8 ? NNCC_ABI_AS_I8 : storage == TYPE_F16 ? NNCC_ABI_AS_F16 : NNCC_ABI_AS_BF16;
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

LLVMValueRef describe_formula(Ir *ir, Dim dim) {
  static const int ops[] = {[SIZE_ROWS] = NNCC_ABI_ROWS,
                            [SIZE_DYNAMIC] = NNCC_ABI_DYNAMIC,
                            [SIZE_SUM] = NNCC_ABI_PLUS,
                            [SIZE_PRODUCT] = NNCC_ABI_TIMES,
                            [SIZE_QUOTIENT] = NNCC_ABI_OVER};
  const SizeFormula *formula = dim.formula;
  if (!formula)
    return RECORD(ir, formula, INTEGER(op, NNCC_ABI_NUMBER), INTEGER(value, dim.size));
  bool is_scaled = fixed_factor(dim) != 1;
  if (formula->name && !is_scaled)
    return RECORD(ir, formula, INTEGER(op, ops[formula->op]), INTEGER(value, formula->index));
  LLVMValueRef left = describe_formula(ir, is_scaled ? dim_of_formula(formula) : formula->left);
  LLVMValueRef right = describe_formula(ir, is_scaled ? fixed_dim(fixed_factor(dim)) : formula->right);
  return RECORD(ir, formula, INTEGER(op, is_scaled ? NNCC_ABI_TIMES : ops[formula->op]), FIELD(left, left),
                FIELD(right, right));
}

static LLVMValueRef formula_if_dynamic(Ir *ir, Dim dim) { return is_dynamic(dim) ? describe_formula(ir, dim) : NULL; }

static LLVMValueRef describe_tensor(Ir *ir, const char *name, Type type, const Shape *shape) {
  int64_t sizes[MAX_RANK] = {0}, in_a_row[MAX_RANK] = {0};
  ValueList formulas = {0}, texts = {0};
  bool has_formula = false;
  for (int d = 0; d < shape->rank; d++) {
    sizes[d] = shape->dims[d].size;
    in_a_row[d] = per_row(shape->dims[d]).size;
    bool is_plain = !is_dynamic(shape->dims[d]) || shape->dims[d].formula->op == SIZE_ROWS;
    has_formula |= !is_plain;
    PUSH(ir->arena, formulas, is_plain ? LLVMConstNull(ir->pointer) : describe_formula(ir, shape->dims[d]));
    PUSH(ir->arena, texts, is_plain ? LLVMConstNull(ir->pointer) : abi_text(ir, dim_text(ir->arena, shape->dims[d])));
  }
  return RECORD(ir, tensor, FIELD(name, abi_text(ir, name)), INTEGER(type, abi_type(type)), INTEGER(rank, shape->rank),
                FIELD(shape, for_each_dim(ir, sizes)), FIELD(per_row, for_each_dim(ir, in_a_row)),
                FIELD(formulas, has_formula ? abi_pointers(ir, formulas) : NULL),
                FIELD(formula_texts, has_formula ? abi_pointers(ir, texts) : NULL));
}

static LLVMValueRef describe_variable(Ir *ir, const Variable *variable) {
  ValueList tied_keys = {0};
  FOR_EACH (key, variable->tied_keys)
    PUSH(ir->arena, tied_keys, abi_text(ir, key));
  PUSH(ir->arena, tied_keys, LLVMConstNull(ir->pointer));
  return RECORD(ir, variable, FIELD(tensor, describe_tensor(ir, variable->name, variable->type, &variable->shape)),
                INTEGER(role, abi_role(variable)), INTEGER(is_optional, variable->is_optional),
                INTEGER(is_fixed, variable->is_fixed), INTEGER(storage, abi_storage(variable->storage)),
                FIELD(follows, variable->follows ? abi_text(ir, variable->follows->name) : NULL),
                FIELD(tied_keys, variable->tied_keys.count ? abi_pointers(ir, tied_keys) : NULL));
}

static LLVMValueRef describe_optimizer(Ir *ir, const Optimizer *optimizer) {
  return RECORD(ir, optimizer, FIELD(name, abi_text(ir, optimizer->name)),
                FIELD(algorithm, abi_text(ir, optimizer->algorithm)));
}

static LLVMValueRef describe_rule(Ir *ir, const Argument *input, const IndexRule *rule) {
  return RECORD(ir, index_rule, INTEGER(input, input->index), INTEGER(has_ignored, rule->has_ignored),
                INTEGER(limit, rule->limit), FIELD(limit_formula, formula_if_dynamic(ir, limit_of(rule))),
                INTEGER(ignored, rule->ignored), FIELD(start, for_each_dim(ir, rule->start)),
                FIELD(count, for_each_dim(ir, rule->count)));
}

static LLVMValueRef describe_scaler(Ir *ir, const Scaler *scaler) {
  const Variable *const *members = scaler->variables;
  return RECORD(ir, scaler, FIELD(name, abi_text(ir, scaler->name)), INTEGER(scale, members[SCALER_SCALE]->index),
                INTEGER(good_steps, members[SCALER_GOOD_STEPS]->index),
                INTEGER(skipped_steps, members[SCALER_SKIPPED_STEPS]->index),
                INTEGER(underflows, members[SCALER_UNDERFLOWS]->index), INTEGER(steps, scaler->steps->index),
                FIELD(initial_scale, LLVMConstReal(ir->f32, scaler->scaling.initial)),
                FIELD(least_scale, LLVMConstReal(ir->f32, scaler->scaling.least)),
                INTEGER(dynamic, scaler->scaling.dynamic), INTEGER(calls, scaler->calls));
}

static LLVMValueRef describe_tally(Ir *ir, const Graph *graph, const Tally *tally) {
  static const int rules[] = {
      [COMBINE_MEAN] = NNCC_ABI_MEAN, [COMBINE_SUM] = NNCC_ABI_SUM,     [COMBINE_MAX] = NNCC_ABI_MAX,
      [COMBINE_MIN] = NNCC_ABI_MIN,   [COMBINE_RATIO] = NNCC_ABI_RATIO, [COMBINE_CO_MOMENT] = NNCC_ABI_CO_MOMENT};
  return RECORD(ir, tally, INTEGER(rule, rules[tally->rule]),
                INTEGER(output, tally->output->index - graph->inputs.count), INTEGER(terms, tally->terms.size),
                FIELD(terms_formula, formula_if_dynamic(ir, tally->terms)));
}

static LLVMValueRef describe_score(Ir *ir, const Program *program, const Graph *graph, const Score *score) {
  ValueList tallies = {0};
  FOR_EACH (tally, score->tallies)
    PUSH(ir->arena, tallies, describe_tally(ir, graph, &tally));
  return RECORD(ir, score, INTEGER(output, score->output->index - graph->inputs.count),
                INTEGER(tally_count, tallies.count), FIELD(tallies, abi_pointers(ir, tallies)),
                INTEGER(formula, score->function == NONE ? NONE : count_public_functions(program) + score->function),
                INTEGER(is_estimate, score->is_estimate));
}

static LLVMValueRef describe_function(Ir *ir, const Program *program, const Routine *routine) {
  const Graph *graph = routine->graph;
  ValueList arguments = {0}, rules = {0}, faults = {0}, scalers = {0}, scores = {0}, sizes = {0};
  FOR_EACH (size, graph->sizes->dynamic)
    PUSH(ir->arena, sizes,
         RECORD(ir, size, FIELD(name, abi_text(ir, size->name)), INTEGER(least, size->least),
                INTEGER(most, size->most)));
  FOR_EACH (input, graph->inputs) {
    PUSH(ir->arena, arguments, describe_tensor(ir, input->name, input->type, &input->shape));
    FOR_EACH (rule, input->index_rules)
      PUSH(ir->arena, rules, describe_rule(ir, input, &rule));
  }
  FOR_EACH (output, graph->outputs)
    PUSH(ir->arena, arguments, describe_tensor(ir, output->name, output->type, &output->shape));
  FOR_EACH (message, graph->fault_messages)
    PUSH(ir->arena, faults, abi_text(ir, message));
  FOR_EACH (scaler, graph->scalers)
    PUSH(ir->arena, scalers, describe_scaler(ir, scaler));
  FOR_EACH (score, graph->scores)
    PUSH(ir->arena, scores, describe_score(ir, program, graph, &score));
  return RECORD(ir, function, FIELD(name, abi_text(ir, graph->name)), INTEGER(max_rows, graph->max_rows),
                INTEGER(flops, count_routine_flops(routine)), INTEGER(input_count, graph->inputs.count),
                INTEGER(output_count, count_public_outputs(graph)), INTEGER(rule_count, rules.count),
                INTEGER(fault_count, faults.count), FIELD(arguments, abi_pointers(ir, arguments)),
                FIELD(rules, abi_pointers(ir, rules)), FIELD(faults, abi_pointers(ir, faults)),
                INTEGER(scaler_count, scalers.count), FIELD(scalers, abi_pointers(ir, scalers)),
                INTEGER(internal_output_count, graph->internal_outputs), INTEGER(score_count, scores.count),
                FIELD(scores, abi_pointers(ir, scores)), INTEGER(dynamic_count, sizes.count),
                FIELD(dynamic, abi_pointers(ir, sizes)), INTEGER(is_collective, graph->is_collective));
}

static LLVMValueRef describe_placement(Ir *ir, const Schedule *schedule, const Variable *variable, bool is_copied) {
  const Buffer *buffer = schedule->variables[variable->index];
  return RECORD(ir, placement, INTEGER(offset, buffer->offset), FIELD(strides, for_each_dim(ir, buffer->strides)),
                INTEGER(is_copied, is_copied), FIELD(constant, buffer->table ? table_global(ir, buffer, 0) : NULL),
                FIELD(scales, variable->scales ? describe_placement(ir, schedule, variable->scales, false) : NULL));
}

// Of all that decides the results.
static uint64_t fingerprint(const Schedule *schedule) {
  char *text = NULL;
  size_t bytes = 0;
  FILE *out = open_memstream(&text, &bytes);
  if (!out)
    fatal("out of memory");
  print_program(out, schedule->program);
  print_schedule(out, schedule);
  fclose(out);
  uint64_t hash = hash_bytes(HASH_START, text, bytes);
  free(text);
  FOR_EACH (buffer, schedule->buffers)
    if (buffer->table)
      hash = hash_bytes(hash, buffer->table, (size_t)buffer->bytes);
  return hash;
}

static LLVMValueRef describe_variant(Ir *ir, const Target *target, const Program *program, const Variant *variant) {
  const Schedule *schedule = variant->schedule;
  ValueList placements = {0};
  bool *is_copied = NEW_ARRAY(ir->arena, bool, program->variables.count);
  FOR_EACH (variable, program->variables)
    if (variable->copy_of)
      is_copied[variable->copy_of->index] = true;
  for (int i = 0, count = count_public_variables(program); i < count; i++)
    PUSH(ir->arena, placements, describe_placement(ir, schedule, program->variables.items[i], is_copied[i]));
  FieldList fields = {0};
  PUSH(ir->arena, fields, FIELD(cpu, abi_text(ir, schedule->processor->name)));
  PUSH(ir->arena, fields, INTEGER(state_bytes, schedule->state_bytes));
  PUSH(ir->arena, fields, INTEGER(scratch_bytes, variant->scratch_bytes));
  PUSH(ir->arena, fields, FIELD(placements, abi_pointers(ir, placements)));
  if (program->evaluating)
    PUSH(ir->arena, fields, FIELD(evaluating, describe_placement(ir, schedule, program->evaluating, false)));
  if (program->shard) {
    PUSH(ir->arena, fields, FIELD(shard, describe_placement(ir, schedule, program->shard, false)));
    PUSH(ir->arena, fields, INTEGER(fingerprint, (int64_t)fingerprint(schedule)));
  }
  target->describe(ir, variant, &fields);
  PUSH(ir->arena, fields, (Field){0});
  return abi_record(ir, "variant", fields.items);
}

static LLVMValueRef describe_program(Ir *ir, const Program *program, const Schedule *best, const char *name,
                                     ValueList variants) {
  ValueList variables = {0}, functions = {0}, optimizers = {0}, ignored_keys = {0};
  FOR_EACH (variable, program->variables)
    if (!variable->is_internal)
      PUSH(ir->arena, variables, describe_variable(ir, variable));
  for (int i = 0; i < program->functions.count; i++)
    PUSH(ir->arena, functions, describe_function(ir, program, best->routines.items[i]));
  FOR_EACH (optimizer, program->optimizers)
    PUSH(ir->arena, optimizers, describe_optimizer(ir, optimizer));
  FOR_EACH (glob, program->ignored_keys)
    PUSH(ir->arena, ignored_keys, abi_text(ir, glob));
  return RECORD(ir, program, INTEGER(magic, NNCC_ABI_MAGIC), INTEGER(version, NNCC_ABI_VERSION),
                INTEGER(variable_count, variables.count), INTEGER(function_count, functions.count),
                INTEGER(variant_count, variants.count), INTEGER(seed_variable, program->seed->index),
                FIELD(name, abi_text(ir, name)), FIELD(variables, abi_pointers(ir, variables)),
                FIELD(functions, abi_pointers(ir, functions)), FIELD(variants, abi_pointers(ir, variants)),
                INTEGER(internal_function_count, functions.count - count_public_functions(program)),
                INTEGER(optimizer_count, optimizers.count), INTEGER(ignored_key_count, ignored_keys.count),
                FIELD(optimizers, abi_pointers(ir, optimizers)), FIELD(ignored_keys, abi_pointers(ir, ignored_keys)));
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

static LLVMValueRef gather_parameters(Ir *ir, LLVMValueRef function, LLVMTypeRef type, int first, int count) {
  LLVMValueRef array = ir_local(ir, LLVMArrayType2(type, (uint64_t)count));
  for (int i = 0; i < count; i++)
    LLVMBuildStore(ir->builder, LLVMGetParam(function, (unsigned)(first + i)),
                   ir_offset_bytes(ir, array, i * (int64_t)LLVMABISizeOfType(ir->layout, type)));
  return array;
}

// nncc_status (nncc_model *model, [int64_t rows], int64_t sizes..., inputs..., outputs...)
static LLVMValueRef emit_wrapper(Ir *ir, const Graph *graph, LLVMValueRef description, int index) {
  bool takes_rows = graph->max_rows > 0;
  int size_count = graph->sizes->dynamic.count, first_buffer = 1 + takes_rows + size_count,
      buffer_count = graph->inputs.count + count_public_outputs(graph);
  LLVMTypeRef *types = NEW_ARRAY(ir->arena, LLVMTypeRef, first_buffer + buffer_count);
  for (int i = 0; i < first_buffer + buffer_count; i++)
    types[i] = i > 0 && i < first_buffer ? ir->i64 : ir->pointer;
  LLVMValueRef function = ir_begin_function(ir, "", ir->i32, first_buffer + buffer_count, types);

  LLVMValueRef model = LLVMGetParam(function, 0), rows = takes_rows ? LLVMGetParam(function, 1) : ir_i64(ir, 0);
  return_if_null(ir, function, model);
  LLVMValueRef buffers = gather_parameters(ir, function, ir->pointer, first_buffer, buffer_count);
  LLVMValueRef sizes = gather_parameters(ir, function, ir->i64, 1 + takes_rows, size_count);
  LLVMValueRef arguments[] = {model, description, ir_i32(ir, index), rows, buffers, sizes};
  LLVMTypeRef parameters[] = {ir->pointer, ir->pointer, ir->i32, ir->i64, ir->pointer, ir->pointer};
  LLVMTypeRef call_type = LLVMFunctionType(ir->i32, parameters, COUNT_OF(parameters), false);
  LLVMValueRef call = ir_load_field(ir, ir->pointer, model, ABI_OFFSET(ir, model_head, call));
  LLVMBuildRet(ir->builder, LLVMBuildCall2(ir->builder, call_type, call, arguments, COUNT_OF(arguments), ""));
  return function;
}

void emit_descriptor(Ir *ir, const Target *target, const Program *program, const char *prefix, bool shared,
                     int variant_count, const Variant *variants) {
  ValueList described = {0};
  for (int i = 0; i < variant_count; i++)
    PUSH(ir->arena, described, describe_variant(ir, target, program, &variants[i]));
  LLVMValueRef description = describe_program(ir, program, variants[0].schedule, prefix, described);
  export_as(ir, description, arena_format(ir->arena, "%s_program", prefix));
  if (shared)
    export_as(ir, abi_constant(ir, description), NNCC_ABI_ENTRY);
  for (int i = 0, count = count_public_functions(program); i < count; i++) {
    const Graph *graph = program->functions.items[i];
    export_as(ir, emit_wrapper(ir, graph, description, i), arena_format(ir->arena, "%s_%s", prefix, graph->name));
  }
}

static void mark_if_exported(LLVMValueRef global) {
  if (LLVMGetLinkage(global) == LLVMExternalLinkage && !LLVMIsDeclaration(global))
    LLVMSetDLLStorageClass(global, LLVMDLLExportStorageClass);
}

void mark_exports(Ir *ir) {
  for (LLVMValueRef function = LLVMGetFirstFunction(ir->module); function; function = LLVMGetNextFunction(function))
    mark_if_exported(function);
  for (LLVMValueRef data = LLVMGetFirstGlobal(ir->module); data; data = LLVMGetNextGlobal(data))
    mark_if_exported(data);
}
