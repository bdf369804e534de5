// Persistent kernel: one block runs a whole routine, step after step, so that a small model pays for one launch.
//
//   before:  for each step: launch a; launch b; launch c
//   after:   launch { load state; for each step: a; barrier; b; barrier; c; barrier; store state }
//
// As much as fits stays in shared memory meanwhile: the parameters first, as products read them most, then scratch,
// then the optimizers' state. A launch of several blocks runs an instance in each (nncc_abi_instance).
#include "schedule/horizontal_fusion.h"
#include "schedule/step_loops.h"
#include "target/nvptx/code_size.h"
#include "target/nvptx/copy_in_out.h"

enum { COPYING_CYCLES = 2000 }; // of a step, however small its arguments

typedef enum { UNUSED, READ, WRITTEN } Usage;

typedef struct {
  const Schedule *schedule;
  Addresses *addresses;
  Usage *usage;  // of each variable
  int64_t bases; // the offset of the instance's two addresses,
  int64_t run;   // and of the copy of its run
  int64_t bytes;
} SharedPlan;

// Shared memory

static void note_usage(const SharedPlan *plan, const AccessList *accesses, Usage usage) {
  FOR_EACH (access, *accesses)
    if (access->buffer->space == SPACE_STATE && plan->usage[access->buffer->variable] < usage)
      plan->usage[access->buffer->variable] = usage;
}

static void admit_variables(SharedPlan *plan, int64_t limit, bool with_moments) {
  FOR_EACH (variable, plan->schedule->program->variables) {
    int64_t bytes = footprint(plan->schedule->variables[variable->index]);
    int64_t *offset = &plan->addresses->variables[variable->index];
    bool is_moment = variable->role == ROLE_OPTIMIZER && bytes > BUFFER_ALIGNMENT;
    if (plan->usage[variable->index] != UNUSED && is_moment == with_moments && plan->bytes + bytes <= limit) {
      *offset = plan->bytes;
      plan->bytes += bytes;
    }
  }
}

// The end of scratch holds the arguments and the smallest buffers, which suffer most from a long wait.
static void admit_scratch(SharedPlan *plan, int64_t limit) {
  Addresses *addresses = plan->addresses;
  int64_t bytes = min_of(addresses->scratch_bytes, limit - plan->bytes);
  addresses->shared_from = addresses->scratch_bytes - bytes;
  addresses->shared_window = plan->bytes;
  plan->bytes += bytes;
}

static SharedPlan plan_shared_memory(const Module *module, const Routine *routine, Addresses *addresses) {
  Arena *arena = module->ir->arena;
  int count = module->schedule->program->variables.count;
  SharedPlan plan = {
      module->schedule, addresses, NEW_ARRAY(arena, Usage, count), check_bytes(PERSISTENT_THREADS), 0, 0};
  FOR_EACH_KERNEL (kernel, routine->steps) {
    plan.bases = max_of(plan.bases, workspace_bytes(kernel, mapping_of(kernel)));
    note_usage(&plan, &kernel->reads, READ);
    note_usage(&plan, &kernel->writes, WRITTEN);
  }
  plan.run = plan.bases + 2 * (int64_t)sizeof(uint64_t);
  plan.bytes = round_up(plan.run + bytes_with_ports(module->ir, routine->graph), BUFFER_ALIGNMENT);
  addresses->variables = NEW_ARRAY(arena, int64_t, count);
  for (int i = 0; i < count; i++)
    addresses->variables[i] = NONE;
  admit_variables(&plan, module->gpu->shared_bytes, false);
  admit_scratch(&plan, module->gpu->shared_bytes);
  admit_variables(&plan, module->gpu->shared_bytes, true);
  return plan;
}

typedef enum { IN, OUT } Direction;

// Those that are used go in, and those that are written come out. Neighbours go as one.
static void copy_variables(const Launch *launch, const SharedPlan *plan, Copiers *copiers, Direction direction) {
  Usage least = direction == IN ? READ : WRITTEN;
  Ir *ir = launch->ir;
  const int64_t *offsets = plan->addresses->variables;
  int count = plan->schedule->program->variables.count;
  for (int first = 0, end = 0; first < count; first = (int)max_of(end, first + 1)) {
    int64_t bytes = 0;
    for (end = first;
         end < count && plan->usage[end] >= least && offsets[end] != NONE && offsets[end] == offsets[first] + bytes;
         end++)
      bytes += footprint(plan->schedule->variables[end]);
    if (!bytes)
      continue;
    LLVMValueRef home = ir_offset_bytes(ir, launch->state, plan->schedule->variables[first]->offset);
    LLVMValueRef copy = ir_offset_bytes(ir, shared_memory(ir), offsets[first]);
    copy_bytes(ir, copiers, direction == IN ? copy : home, direction == IN ? home : copy, bytes);
  }
}

// Instances

#define INSTANCE_FIELD(ir, record, type, field) ir_load_field(ir, type, record, ABI_OFFSET(ir, instance, field))

static LLVMValueRef is_one_of_many(const Launch *launch) {
  return LLVMBuildIsNotNull(launch->ir->builder, launch->argument, "");
}

// This block's nncc_abi_instance, if it is one of many.
static LLVMValueRef instance_record(const Launch *parameters) {
  Ir *ir = parameters->ir;
  LLVMValueRef offset = LLVMBuildMul(ir->builder, ir_resize(ir, block_number(ir), ir->i64),
                                     ir_resize(ir, parameters->argument, ir->i64), "");
  return LLVMBuildGEP2(ir->builder, ir->i8, fresh_pointer(ir, parameters->run), &offset, 1, "");
}

static LLVMValueRef instance_run(const Launch *parameters) {
  Ir *ir = parameters->ir;
  LLVMValueRef after = ir_offset_bytes(ir, instance_record(parameters), (int64_t)ABI_SIZE(ir, instance));
  return LLVMBuildSelect(ir->builder, is_one_of_many(parameters), after, parameters->run, "");
}

static void set_flag(Ir *ir, LLVMValueRef record, LLVMTypeRef pointer, int value) {
  LLVMValueRef flag = INSTANCE_FIELD(ir, record, pointer, flag);
  Branch has_flag = begin_if(ir, LLVMBuildIsNotNull(ir->builder, flag, ""));
  LLVMBuildStore(ir->builder, LLVMConstInt(ir->i8, value, false), flag);
  end_if(ir, has_flag);
}

// Thread 0 puts the addresses of the state and the scratch in shared memory, where they take no registers from the
// steps. It also raises the flag.
static void publish_instance(const Launch *parameters, LLVMValueRef bases) {
  Ir *ir = parameters->ir;
  LLVMTypeRef pointer = LLVMTypeOf(parameters->state);
  LLVMValueRef scratch = ir_offset_bytes(ir, bases, sizeof(uint64_t));
  Branch is_first = begin_if(ir, index_below(ir, thread_number(ir, PERSISTENT_THREADS), 1));
  LLVMBuildStore(ir->builder, parameters->state, bases);
  LLVMBuildStore(ir->builder, parameters->scratch, scratch);
  Branch many = begin_if(ir, is_one_of_many(parameters));
  LLVMValueRef record = instance_record(parameters);
  LLVMBuildStore(ir->builder, INSTANCE_FIELD(ir, record, pointer, state), bases);
  LLVMBuildStore(ir->builder, INSTANCE_FIELD(ir, record, pointer, scratch), scratch);
  set_flag(ir, record, pointer, 1);
  end_if(ir, many);
  end_if(ir, is_first);
}

static Launch with_bases(Launch launch, LLVMValueRef bases) {
  launch.state = ir_load_field(launch.ir, LLVMTypeOf(launch.state), bases, 0);
  launch.scratch = ir_load_field(launch.ir, LLVMTypeOf(launch.scratch), bases, sizeof(uint64_t));
  return launch;
}

// Copies the watched words of the state to the first or the second half of the log.
static void log_watches(Ir *ir, LLVMValueRef record, LLVMValueRef state, int half) {
  LLVMTypeRef pointer = LLVMTypeOf(state);
  LLVMValueRef count = ir_resize(ir, INSTANCE_FIELD(ir, record, ir->i64, watch_count), ir->i32);
  Loop words = begin_loop(ir, thread_number(ir, PERSISTENT_THREADS), count, PERSISTENT_THREADS);
  LLVMValueRef watch =
      LLVMBuildGEP2(ir->builder, ir->i64, INSTANCE_FIELD(ir, record, pointer, watches), &words.index, 1, "");
  LLVMValueRef offset = ir_load_field(ir, ir->i64, watch, 0);
  LLVMValueRef entry = index_add(ir, words.index, index_times(ir, count, half));
  copy_piece(ir, LLVMBuildGEP2(ir->builder, ir->i32, INSTANCE_FIELD(ir, record, pointer, log), &entry, 1, ""),
             LLVMBuildGEP2(ir->builder, ir->i8, state, &offset, 1, ""), sizeof(uint32_t));
  end_loop(ir, &words);
}

// Steps

static Copiers whole_block(Ir *ir) { return (Copiers){thread_number(ir, PERSISTENT_THREADS), PERSISTENT_THREADS, 0}; }

static void emit_kernel(const Launch *launch, Kernel kernel, Unrolling unrolling, LLVMValueRef rows,
                        LLVMValueRef thread) {
  Mapping mapping = *mapping_of(&kernel);
  mapping.unroll = (int)min_of(mapping.unroll, unrolling.most_copies);
  kernel.decisions = &mapping;
  Emitter e = create_emitter(launch->ir, launch->module->schedule->processor, &kernel);
  e.rows = rows;
  load_dynamic_sizes(launch, e.dynamic);
  for (int i = 0; i < e.buffers.count; i++)
    e.pointers[i] = ir_offset_bytes(launch->ir, buffer_address(launch, e.buffers.items[i]), e.origins[i]);
  emit_gpu_kernel(&e, launch->threads, thread, NULL);
  destroy_emitter(&e);
}

// Kernels that need no barrier go first, each on the warps after those of the one before, and so run side by side.
static void emit_horizontal_group(Launch launch, HorizontalGroup group, Unrolling unrolling, LLVMValueRef rows) {
  Ir *ir = launch.ir;
  int taken = 0;
  for (int with_barrier = 0; with_barrier < 2; with_barrier++)
    FOR_EACH_KERNEL (kernel, group) {
      if (needs_barrier(kernel, mapping_of(kernel)) != with_barrier)
        continue;
      LLVMValueRef thread = index_plus(ir, thread_number(ir, PERSISTENT_THREADS), PERSISTENT_THREADS - taken);
      emit_kernel(&launch, *kernel, unrolling, rows, index_modulo(ir, thread, PERSISTENT_THREADS));
      taken = (taken + mapping_of(kernel)->threads) % PERSISTENT_THREADS;
    }
  wait_for_block(ir);
}

static void emit_on_trial(const Launch *launch, Unrolling unrolling) {
  FOR_EACH_HORIZONTAL_GROUP (group, launch->routine)
    emit_horizontal_group(*launch, group, unrolling, launch->argument);
}

// Every thread keeps the run's progress for itself, in these locals.
typedef struct {
  LLVMValueRef number, row, order, status;
} Progress;

static RunStep current_step(Ir *ir, const Progress *progress) {
  return (RunStep){.number = ir_read_local(ir, progress->number),
                   .row = ir_read_local(ir, progress->row),
                   .order = ir_read_local(ir, progress->order)};
}

static void set_progress(Ir *ir, const Progress *progress, RunStep step, LLVMValueRef status) {
  LLVMBuildStore(ir->builder, step.number, progress->number);
  LLVMBuildStore(ir->builder, step.row, progress->row);
  LLVMBuildStore(ir->builder, step.order, progress->order);
  LLVMBuildStore(ir->builder, status, progress->status);
}

// The groups of a loop's body, which starts at that step; or of the routine.
static void emit_groups(const Launch *launch, LLVMValueRef bases, Unrolling unrolling, LLVMValueRef rows, int start,
                        const Node *loop) {
  Ir *ir = launch->ir;
  const Routine *routine = launch->routine;
  FOR_EACH_SPAN (span, &routine->steps, start, loop)
    if (span.loop) {
      LLVMValueRef dynamic[MAX_DYNAMIC];
      load_dynamic_sizes(launch, dynamic);
      Loop iterations = begin_loop(ir, ir_index(ir, 0), emit_size(ir, span.loop->as.loop.count, rows, dynamic), 1);
      emit_groups(launch, bases, unrolling, rows, span.first, span.loop);
      end_loop(ir, &iterations);
    } else if (!routine->steps.items[span.first].fused_with_previous) {
      emit_horizontal_group(with_bases(*launch, bases), horizontal_group_at(routine, span.first), unrolling, rows);
    }
}

static void emit_step(const Launch *launch, LLVMValueRef bases, Unrolling unrolling, const Progress *progress) {
  Ir *ir = launch->ir;
  Launch before = with_bases(*launch, bases);
  RunStep step = current_step(ir, progress);
  step.rows = count_rows(launch, &step);
  Copiers copiers = whole_block(ir);
  copy_in(&before, &step, &copiers);
  LLVMValueRef verdict = check_inputs(&before, &step);
  LLVMBuildStore(ir->builder, verdict, progress->status);
  wait_for_block(ir);

  Branch accepted = begin_if(ir, LLVMBuildIsNull(ir->builder, verdict, ""));
  emit_groups(launch, bases, unrolling, step.rows, 0, NULL);
  copiers.number = whole_block(ir).number;
  Launch after = with_bases(*launch, bases);
  copy_out(&after, &step, &copiers);
  set_progress(ir, progress, next_step(launch, &step), read_fault(&after));
  end_if(ir, accepted);
}

static void load_instance(const Launch *parameters, const Launch *launch, const SharedPlan *plan, LLVMValueRef bases) {
  Ir *ir = launch->ir;
  publish_instance(parameters, bases);
  wait_for_block(ir);
  Launch own = with_bases(*launch, bases);
  Copiers copiers = whole_block(ir);
  copy_bytes(ir, &copiers, launch->run, instance_run(parameters), bytes_with_ports(ir, launch->routine->graph));
  copy_variables(&own, plan, &copiers, IN);
  Branch many = begin_if(ir, is_one_of_many(parameters));
  log_watches(ir, instance_record(parameters), own.state, 0);
  end_if(ir, many);
  wait_for_block(ir);
}

static void store_instance(const Launch *parameters, const Launch *own, const SharedPlan *plan,
                           const Progress *progress) {
  Ir *ir = own->ir;
  Copiers copiers = whole_block(ir);
  copy_variables(own, plan, &copiers, OUT);
  Branch many = begin_if(ir, is_one_of_many(parameters));
  wait_for_block(ir);
  log_watches(ir, instance_record(parameters), own->state, 1);
  end_if(ir, many);

  Branch is_first = begin_if(ir, index_below(ir, copiers.number, 1));
  Launch outside = *parameters;
  outside.run = instance_run(parameters);
  RunStep last = current_step(ir, progress);
  write_step(&outside, &last, ir_read_local(ir, progress->status));
  many = begin_if(ir, is_one_of_many(parameters));
  set_flag(ir, instance_record(parameters), LLVMTypeOf(own->state), 0);
  end_if(ir, many);
  end_if(ir, is_first);
}

Sequence emit_persistent(const Module *module, const Routine *routine, Addresses *addresses) {
  Ir *ir = module->ir;
  SharedPlan plan = plan_shared_memory(module, routine, addresses);
  Unrolling unrolling = choose_unrolling(module, routine, addresses, emit_on_trial);
  const char *name = arena_format(ir->arena, "%s_0", routine->graph->name);
  Launch parameters = begin_launch(module, routine, addresses, name, 1), launch = parameters;
  LLVMValueRef bases = ir_offset_bytes(ir, shared_memory(ir), plan.bases);
  launch.run =
      ir_offset_bytes(ir, shared_memory(ir), plan.run); // it may lie in the host's memory, so is read just once
  load_instance(&parameters, &launch, &plan, bases);

  Progress progress = {ir_local(ir, ir->i32), ir_local(ir, ir->i64), ir_local(ir, ir->i64), ir_local(ir, ir->i32)};
  set_progress(ir, &progress, read_step(&launch), LOAD_RUN_FIELD(&launch, ir->i32, status));
  Loop steps = begin_loop(ir, ir_read_local(ir, progress.number), LOAD_RUN_FIELD(&launch, ir->i32, end_step), 1);
  Branch is_well = begin_if(ir, LLVMBuildIsNull(ir->builder, ir_read_local(ir, progress.status), ""));
  emit_step(&launch, bases, unrolling, &progress);
  end_if(ir, is_well);
  end_loop(ir, &steps);

  launch = with_bases(launch, bases);
  store_instance(&parameters, &launch, &plan, &progress);
  LLVMBuildRetVoid(ir->builder);
  if (!unrolling.by_assembler)
    keep_loops_rolled(ir, LLVMGetParamParent(parameters.run));

  Sequence sequence = {.loops = true, .cycles = addresses->scratch_bytes / PIECE_BYTES + COPYING_CYCLES};
  FOR_EACH_KERNEL (kernel, routine->steps)
    sequence.cycles += (int64_t)(mapping_of(kernel)->cycles * count_runs(kernel));
  PUSH(ir->arena, sequence.launches,
       (nncc_abi_launch){name, 1, PERSISTENT_THREADS, (int32_t)plan.bytes, .argument = 0});
  return sequence;
}
