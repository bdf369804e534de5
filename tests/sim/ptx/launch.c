// Runs a grid: checks the launch, prepares the memory and registers of each thread block, and releases its barriers.
#include "forms.h"
#include "races.h"

#include <fenv.h>
#include <stdarg.h>
#include <stdlib.h>

#define DEFAULT_INSTRUCTION_LIMIT (UINT64_C(1) << 34)

void ptx_fault(const Warp *warp, const Instruction *instruction, int lane, PtxStatus status, const char *format, ...) {
  Machine *machine = warp->machine;
  const uint32_t *block = machine->block_index, *thread = warp->registers + REGISTER_TID * LANES + lane;
  PtxError *error = machine->error;
  int length = snprintf(error->message, sizeof error->message,
                        "%.100s, line %d, block (%u,%u,%u), thread (%u,%u,%u): ", machine->kernel->info.name,
                        instruction->line, block[0], block[1], block[2], thread[0], thread[LANES], thread[2 * LANES]);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message + length, sizeof error->message - length, format, arguments);
  va_end(arguments);
  error->status = status;
  longjmp(machine->failure, 1);
}

__attribute__((format(printf, 2, 3))) static _Noreturn void refuse_launch(Machine *machine, const char *format, ...) {
  PtxError *error = machine->error;
  int length = snprintf(error->message, sizeof error->message, "%.100s: ", machine->kernel->info.name);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message + length, sizeof error->message - length, format, arguments);
  va_end(arguments);
  error->status = PTX_INVALID_LAUNCH;
  longjmp(machine->failure, 1);
}

static void check_launch(Machine *machine) {
  const PtxKernelInfo *info = &machine->kernel->info;
  const PtxLaunch *launch = machine->launch;
  const uint32_t *grid = launch->grid, *block = launch->block, *required = info->required_block;
  double threads = (double)block[0] * block[1] * block[2];
  if (!grid[0] || !grid[1] || !grid[2])
    refuse_launch(machine, "a grid of (%u,%u,%u) is empty", grid[0], grid[1], grid[2]);
  if (threads < 1 || threads > MAX_THREADS)
    refuse_launch(machine, "a block has 1 to %d threads, not %.0f", MAX_THREADS, threads);
  if (info->max_threads && threads > info->max_threads)
    refuse_launch(machine, "a block of %.0f threads exceeds its .maxntid of %u", threads, info->max_threads);
  if (required[0] && memcmp(block, required, sizeof launch->block) != 0)
    refuse_launch(machine, "a block of (%u,%u,%u) is not its .reqntid of (%u,%u,%u)", block[0], block[1], block[2],
                  required[0], required[1], required[2]);
  if (launch->parameter_bytes != info->parameter_bytes)
    refuse_launch(machine, "its parameters take %zu bytes, not %zu", info->parameter_bytes, launch->parameter_bytes);
  if (launch->dynamic_shared_bytes > LARGEST_VARIABLE)
    refuse_launch(machine, "no card has %zu bytes of shared memory", launch->dynamic_shared_bytes);
  machine->thread_count = (int)threads;
  machine->warp_count = (machine->thread_count + LANES - 1) / LANES;
}

static size_t bytes_in_block(const Machine *machine, const Region *variable) {
  return variable->size * (variable->space == SPACE_LOCAL ? machine->thread_count : 1);
}

static void prepare_variables(Machine *machine) {
  PtxKernel *kernel = machine->kernel;
  if (kernel->dynamic_slot)
    kernel->variables.items[kernel->dynamic_slot - 1].size = machine->launch->dynamic_shared_bytes;
  for (int i = 0; i < kernel->variables.count; i++) {
    Region *variable = &kernel->variables.items[i];
    size_t bytes = bytes_in_block(machine, variable);
    if (variable->capacity <= bytes) {
      ptx_close_region(variable);
      if (!ptx_open_region(variable, bytes))
        refuse_launch(machine, "the host has no memory for %s", variable->name);
    }
    if (variable->space == SPACE_PARAM) {
      memcpy(variable->data, (const char *)machine->launch->parameters + kernel->parameters.items[i].offset, bytes);
      memset(variable->initialised, 1, bytes);
    }
  }
}

static void fill_row(uint32_t *row, uint32_t value) {
  for (int lane = 0; lane < LANES; lane++)
    row[lane] = value;
}

static void set_fixed_registers(const Warp *warp, const PtxLaunch *launch) {
  uint32_t(*rows)[LANES] = (uint32_t(*)[LANES])warp->registers;
  for (int axis = 0; axis < 3; axis++) {
    fill_row(rows[REGISTER_NTID + axis], launch->block[axis]);
    fill_row(rows[REGISTER_NCTAID + axis], launch->grid[axis]);
  }
  fill_row(rows[REGISTER_WARPID], warp->first_thread / LANES);
  fill_row(rows[REGISTER_DYNAMIC_SMEM_SIZE], launch->dynamic_shared_bytes);
  for (uint32_t lane = 0; lane < LANES; lane++) {
    uint32_t thread = warp->first_thread + lane, own = 1U << lane;
    rows[REGISTER_TID][lane] = thread % launch->block[0];
    rows[REGISTER_TID + 1][lane] = thread / launch->block[0] % launch->block[1];
    rows[REGISTER_TID + 2][lane] = thread / launch->block[0] / launch->block[1];
    rows[REGISTER_LANEID][lane] = lane;
    rows[REGISTER_LANEMASK_EQ][lane] = own;
    rows[REGISTER_LANEMASK_LT][lane] = own - 1;
    rows[REGISTER_LANEMASK_LE][lane] = own | (own - 1);
    rows[REGISTER_LANEMASK_GT][lane] = ~(own | (own - 1));
    rows[REGISTER_LANEMASK_GE][lane] = ~(own - 1);
  }
}

static void prepare_warps(Machine *machine) {
  PtxKernel *kernel = machine->kernel;
  size_t words = (size_t)kernel->row_count * LANES;
  if (kernel->warp_capacity < machine->warp_count) {
    size_t bytes = machine->warp_count * (sizeof(Warp) + words * sizeof(uint32_t)); // their registers follow them
    Warp *warps = aligned_alloc(_Alignof(Warp), bytes);
    if (!warps)
      refuse_launch(machine, "the host has no memory for its registers");
    free(kernel->warps);
    kernel->warps = memset(warps, 0, bytes);
    kernel->warp_capacity = machine->warp_count;
  }
  for (int i = 0; i < machine->warp_count; i++) {
    Warp *warp = &kernel->warps[i];
    int threads_left = machine->thread_count - i * LANES;
    warp->machine = machine;
    warp->registers = (uint32_t *)(kernel->warps + kernel->warp_capacity) + i * words;
    warp->constants = kernel->constants;
    warp->first_thread = i * LANES;
    memset(&warp->copies, 0, sizeof warp->copies); // they were in the last launch's arena
    warp->present = threads_left < LANES ? (1U << threads_left) - 1 : ALL_LANES;
    set_fixed_registers(warp, machine->launch);
  }
}

static void start_block(Machine *machine) {
  const PtxKernel *kernel = machine->kernel;
  uint64_t limit = machine->launch->instruction_limit ? machine->launch->instruction_limit : DEFAULT_INSTRUCTION_LIMIT;
  if (__builtin_add_overflow(machine->counts.warp_instructions, limit, &machine->last_instruction))
    machine->last_instruction = UINT64_MAX;
  machine->block_start = machine->last_barrier = tick(machine->device);
  machine->last_fence = 0;
  machine->has_acquired = false;
  for (int i = kernel->parameters.count; i < kernel->variables.count; i++)
    memset(kernel->variables.items[i].initialised, 0, bytes_in_block(machine, &kernel->variables.items[i]));
  for (Warp *warp = kernel->warps; warp < kernel->warps + machine->warp_count; warp++) {
    for (int axis = 0; axis < 3; axis++)
      fill_row(warp->registers + (REGISTER_CTAID + axis) * LANES, machine->block_index[axis]);
    FOR_EACH (undefined, kernel->undefined_rows)
      fill_row(warp->registers + undefined.row, undefined.filling);
    ptx_start_warp(warp);
  }
}

static void reduce_at_barrier(const Machine *machine, const Instruction *instruction) {
  Warp *warps = machine->kernel->warps, *end = warps + machine->warp_count;
  int threads = 0, votes = 0;
  for (const Warp *warp = warps; warp < end; warp++) {
    threads += __builtin_popcount(warp->at_barrier);
    votes += __builtin_popcount(warp->at_barrier & true_lanes(operand_row(warp, instruction, 2)));
  }
  int result = instruction->variant == VOTE_ALL   ? votes == threads
               : instruction->variant == VOTE_ANY ? votes > 0
                                                  : votes;
  for (Warp *warp = warps; warp < end; warp++) {
    ptx_activate(warp, warp->at_barrier);
    write_uniform(warp, instruction->operands[0], result);
  }
}

static void run_block(Machine *machine) {
  Warp *warps = machine->kernel->warps, *end = warps + machine->warp_count;
  start_block(machine);
  for (;;) {
    machine->barrier = NULL;
    for (Warp *warp = warps; warp < end; warp++)
      ptx_run_warp(warp);
    if (!machine->barrier)
      return;
    if (machine->barrier->last->result_count)
      reduce_at_barrier(machine, machine->barrier->last);
    machine->counts.barriers++;
    machine->last_barrier = tick(machine->device);
    for (Warp *warp = warps; warp < end; warp++) {
      machine->has_acquired |= (warp->acquired & warp->at_barrier) != 0;
      ptx_pass_barrier(warp);
    }
  }
}

static PtxStatus run_grid(Machine *machine) {
  if (setjmp(machine->failure))
    return machine->error->status;
  check_launch(machine);
  prepare_variables(machine);
  prepare_warps(machine);
  machine->launch_start = tick(machine->device);
  const uint32_t *grid = machine->launch->grid;
  uint32_t *index = machine->block_index;
  for (index[2] = 0; index[2] < grid[2]; index[2]++)
    for (index[1] = 0; index[1] < grid[1]; index[1]++)
      for (index[0] = 0; index[0] < grid[0]; index[0]++)
        run_block(machine);
  if (machine->launch->overlaps && !machine->has_waited)
    refuse_launch(machine, "it may overlap the launch before, and ends without griddepcontrol.wait");
  return PTX_OK;
}

PtxStatus ptx_launch(PtxKernel *kernel, const PtxLaunch *launch, PtxCounts *counts, PtxError *error) {
  Machine machine = {.kernel = kernel, .device = kernel->module->device, .launch = launch, .error = error};
  fenv_t environment;
  fegetenv(&environment);
  fesetenv(FE_DFL_ENV);
  PtxStatus status = run_grid(&machine);
  fesetenv(&environment);
  for (int i = 0; status != PTX_OK && i < kernel->variables.count; i++) // they may await copies that will never finish
    ptx_close_region(&kernel->variables.items[i]);
  if (machine.arena)
    arena_destroy(machine.arena);
  ptx_add_counts(&kernel->counts, &machine.counts);
  if (counts)
    *counts = machine.counts;
  return status;
}
