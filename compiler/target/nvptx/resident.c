// A routine as one block that takes step after step, with a barrier between waves. As much as fits stays in shared
// memory meanwhile: the parameters first, as products read them most, then scratch, then the optimizers' state.
#include "schedule/horizontal_fusion.h"
#include "target/nvptx/launch.h"

enum { CARRYING_CYCLES = 2000 }; // of a step, however small its arguments

typedef enum { UNUSED, READ, WRITTEN } Usage;

typedef struct {
  const Schedule *schedule;
  Addresses *addresses;
  Usage *usage; // of each variable
  int64_t run;  // the offset of its copy
  int64_t bytes;
} Residence;

// Shared memory

static void note_usage(const Residence *residence, const AccessList *accesses, Usage usage) {
  FOR_EACH (access, *accesses)
    if (access->buffer->space == SPACE_STATE && residence->usage[access->buffer->variable] < usage)
      residence->usage[access->buffer->variable] = usage;
}

static void admit_variables(Residence *residence, int64_t limit, bool with_moments) {
  FOR_EACH (variable, residence->schedule->program->variables) {
    int64_t bytes = footprint(residence->schedule->variables[variable->index]);
    int64_t *offset = &residence->addresses->variables[variable->index];
    bool is_moment = variable->role == ROLE_OPTIMIZER && bytes > BUFFER_ALIGNMENT;
    if (residence->usage[variable->index] != UNUSED && is_moment == with_moments && residence->bytes + bytes <= limit) {
      *offset = residence->bytes;
      residence->bytes += bytes;
    }
  }
}

// The end of scratch holds the arguments and the smallest buffers, which suffer most from a long wait.
static void admit_scratch(Residence *residence, int64_t limit) {
  Addresses *addresses = residence->addresses;
  int64_t bytes = min_of(addresses->scratch_bytes, limit - residence->bytes);
  addresses->shared_from = addresses->scratch_bytes - bytes;
  addresses->shared_window = residence->bytes;
  residence->bytes += bytes;
}

static Residence plan_residence(const Module *module, const Routine *routine, Addresses *addresses) {
  Arena *arena = module->ir->arena;
  int count = module->schedule->program->variables.count;
  Residence residence = {module->schedule, addresses, NEW_ARRAY(arena, Usage, count), check_bytes(RESIDENT_THREADS), 0};
  FOR_EACH_KERNEL (kernel, routine->steps) {
    residence.run = max_of(residence.run, workspace_bytes(kernel, mapping_of(kernel)));
    note_usage(&residence, &kernel->reads, READ);
    note_usage(&residence, &kernel->writes, WRITTEN);
  }
  residence.bytes = round_up(residence.run + bytes_with_ports(module->ir, routine->graph), BUFFER_ALIGNMENT);
  addresses->variables = NEW_ARRAY(arena, int64_t, count);
  for (int i = 0; i < count; i++)
    addresses->variables[i] = NONE;
  admit_variables(&residence, module->gpu->shared_bytes, false);
  admit_scratch(&residence, module->gpu->shared_bytes);
  admit_variables(&residence, module->gpu->shared_bytes, true);
  return residence;
}

typedef enum { IN, OUT } Direction;

// Those that are used go in, and those that are written come out. Neighbours go as one.
static void carry_variables(const Launch *launch, const Residence *residence, Carriers *carriers, Direction direction) {
  Usage least = direction == IN ? READ : WRITTEN;
  Ir *ir = launch->ir;
  const int64_t *offsets = residence->addresses->variables;
  int count = residence->schedule->program->variables.count;
  for (int first = 0, end = 0; first < count; first = (int)max_of(end, first + 1)) {
    int64_t bytes = 0;
    for (end = first; end < count && residence->usage[end] >= least && offsets[end] != NONE &&
                      offsets[end] == offsets[first] + bytes;
         end++)
      bytes += footprint(residence->schedule->variables[end]);
    if (!bytes)
      continue;
    LLVMValueRef home = ir_offset_bytes(ir, launch->state, residence->schedule->variables[first]->offset);
    LLVMValueRef copy = ir_offset_bytes(ir, shared_memory(ir), offsets[first]);
    carry_bytes(ir, carriers, direction == IN ? copy : home, direction == IN ? home : copy, bytes);
  }
}

// Steps

static Carriers whole_block(Ir *ir) { return (Carriers){thread_number(ir, RESIDENT_THREADS), RESIDENT_THREADS, 0}; }

// Kernels that need no barrier go first, each on the warps after those of the one before, and so run side by side.
static void emit_wave(Launch launch, HorizontalGroup wave, LLVMValueRef rows) {
  Ir *ir = launch.ir;
  launch.state = fresh_pointer(ir, launch.state);
  launch.scratch = fresh_pointer(ir, launch.scratch);
  int taken = 0;
  for (int with_barrier = 0; with_barrier < 2; with_barrier++)
    FOR_EACH_KERNEL (kernel, wave) {
      if (needs_barrier(kernel, mapping_of(kernel)) != with_barrier)
        continue;
      LLVMValueRef thread = index_plus(ir, thread_number(ir, RESIDENT_THREADS), RESIDENT_THREADS - taken);
      emit_resident_kernel(&launch, kernel, rows, index_modulo(ir, thread, RESIDENT_THREADS));
      taken = (taken + mapping_of(kernel)->threads) % RESIDENT_THREADS;
    }
  wait_for_block(ir);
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

static void emit_step(const Launch *launch, const Progress *progress) {
  Ir *ir = launch->ir;
  RunStep step = current_step(ir, progress);
  step.rows = count_rows(launch, &step);
  Carriers carriers = whole_block(ir);
  carry_inputs(launch, &step, &carriers);
  LLVMValueRef verdict = check_inputs(launch, &step);
  LLVMBuildStore(ir->builder, verdict, progress->status);
  wait_for_block(ir);

  Branch accepted = begin_if(ir, LLVMBuildIsNull(ir->builder, verdict, ""));
  FOR_EACH_HORIZONTAL_GROUP (wave, launch->routine)
    emit_wave(*launch, wave, step.rows);
  carriers.number = whole_block(ir).number;
  carry_outputs(launch, &step, &carriers);
  set_progress(ir, progress, next_step(launch, &step), read_fault(launch));
  end_if(ir, accepted);
}

Sequence emit_resident(const Module *module, const Routine *routine, Addresses *addresses) {
  Ir *ir = module->ir;
  Residence residence = plan_residence(module, routine, addresses);
  const char *name = arena_format(ir->arena, "%s_0", routine->graph->name);
  Launch outside = begin_launch(module, routine, addresses, name, 1), launch = outside;

  // The run may lie in the host's memory, so it is read just once.
  launch.run = ir_offset_bytes(ir, shared_memory(ir), residence.run);
  Carriers carriers = whole_block(ir);
  carry_bytes(ir, &carriers, launch.run, outside.run, bytes_with_ports(ir, routine->graph));
  carry_variables(&launch, &residence, &carriers, IN);
  wait_for_block(ir);

  Progress progress = {ir_local(ir, ir->i32), ir_local(ir, ir->i64), ir_local(ir, ir->i64), ir_local(ir, ir->i32)};
  set_progress(ir, &progress, read_step(&launch), LOAD_RUN_FIELD(&launch, ir->i32, status));
  Loop steps = begin_loop(ir, ir_read_local(ir, progress.number), LOAD_RUN_FIELD(&launch, ir->i32, end_step), 1);
  Branch is_well = begin_if(ir, LLVMBuildIsNull(ir->builder, ir_read_local(ir, progress.status), ""));
  emit_step(&launch, &progress);
  end_if(ir, is_well);
  end_loop(ir, &steps);

  carriers = whole_block(ir);
  carry_variables(&launch, &residence, &carriers, OUT);
  Branch is_first = begin_if(ir, index_below(ir, carriers.number, 1));
  RunStep last = current_step(ir, &progress);
  write_step(&outside, &last, ir_read_local(ir, progress.status));
  end_if(ir, is_first);
  LLVMBuildRetVoid(ir->builder);

  Sequence sequence = {.loops = true, .cycles = addresses->scratch_bytes / PIECE_BYTES + CARRYING_CYCLES};
  FOR_EACH_KERNEL (kernel, routine->steps)
    sequence.cycles += (int64_t)mapping_of(kernel)->cycles;
  PUSH(ir->arena, sequence.launches, (nncc_abi_launch){name, 1, RESIDENT_THREADS, (int32_t)residence.bytes, 0});
  return sequence;
}
