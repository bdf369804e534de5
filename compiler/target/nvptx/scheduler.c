// What the passes ask of a GPU. Layouts are chosen so that neighbouring threads touch neighbouring elements, but no
// buffer is worth a launch to transpose: a kernel's mapping adapts to the strides that it gets.
#include "schedule/horizontal_fusion.h"
#include "schedule/split_k.h"
#include "schedule/step_loops.h"
#include "target/nvptx/attention_tiling.h"
#include "target/nvptx/cost.h"
#include "target/nvptx/cublas.h"
#include "target/nvptx/nccl.h"
#include "target/nvptx/sort.h"

#include <inttypes.h>
#include <math.h>

enum {
  OPERATIONS_PER_CYCLE = 64, // of one block: half of a multiprocessor's peak
  STATE_BYTES_PER_CYCLE = 32,
  PERSISTENT_KERNEL_CYCLES = 200, // however little it does
  PERSISTENT_STATE_BYTES = 48 * 1024,
  MAX_PERSISTENT_KERNELS = 256, // their code should stay in the cache
  MAX_TABLE_BYTES = 1 << 27,
  MOST_TUNED_SLOWDOWN = 16, // if one block seems so much slower than launches, -tune does not try it
};

// Indices are 32 bits wide, and those of a last tile run a little past their axes.
static const int64_t MAX_INDEX = INT32_MAX - (1 << 24);

// Layouts

static const double WASTE_CYCLES = 0.1;       // for an element, if all of its sector were wasted
static const double TIE_BREAK_CYCLES = 0.001; // for an element and each axis from the last: on a tie, stay row-major

// The share of each sector that goes to waste if rows of this length are the most that is contiguous.
static double waste_along(int64_t size) {
  int64_t lanes = SECTOR_BYTES / sizeof(float);
  return 1 - (double)size / (double)round_up(size, size < VECTOR_LANES ? lanes : VECTOR_LANES);
}

static void add_plan(const Kernel *kernel, int vector_axis, int operand_axis, Arena *arena, PlanList *plans) {
  double elements = (double)count_points(kernel, kernel->form == FORM_LOOP ? loop_axes(kernel) : outer_axes(kernel));
  double waste =
      WASTE_CYCLES * (waste_along(axis_size(kernel, vector_axis)) + waste_along(axis_size(kernel, operand_axis)));
  double from_last = TIE_BREAK_CYCLES * (MAX_AXES - vector_axis);
  PUSH(arena, *plans,
       (Plan){.vector_axis = vector_axis, .operand_axis = operand_axis, .cost = elements * (waste + from_last)});
}

static void list_plans(const Processor *processor, const Kernel *kernel, Arena *arena, PlanList *plans) {
  (void)processor;
  if (kernel->form == FORM_ATTENTION || kernel->form == FORM_SORT || kernel->form == FORM_EXCHANGE) {
    PUSH(arena, *plans, (Plan){.vector_axis = NONE, .operand_axis = NONE});
    return;
  }
  Bits vector_axes = kernel->form == FORM_LOOP ? loop_axes(kernel) : item_axes(kernel) & ~window_axes(kernel);
  Bits summed_axes = kernel->form == FORM_PRODUCT ? inner_axes(kernel) & ~window_axes(kernel) : 0;
  for (int axis = NONE; axis < kernel->axis_count; axis++) {
    if (axis == NONE ? vector_axes != 0 : !has_bit(vector_axes, axis))
      continue;
    add_plan(kernel, axis, axis, arena, plans);
    FOR_EACH_BIT (summed, summed_axes)
      add_plan(kernel, axis, summed, arena, plans);
  }
}

static double misfit_cost(const Processor *processor, const Buffer *buffer, int from_dim, int to_dim) {
  (void)processor, (void)from_dim, (void)to_dim;
  return (double)element_count(&buffer->shape);
}

// For a persistent kernel, pad rows to an odd number of vectors, so that the elements of a column fall in different
// banks of shared memory. Otherwise start each long row of 16-bit floats at a multiple of 16 bytes, as cp.async needs.
static int64_t row_pitch(const Schedule *schedule, const Buffer *buffer, int64_t elements) {
  enum { PIECE = PIECE_BYTES / sizeof(uint16_t), LONG_ROW = 4 * PIECE };
  const bool *is_used_by_persistent = schedule->decisions;
  if (is_used_by_persistent[buffer->id])
    return elements % (2L * VECTOR_LANES) == 0 ? elements + VECTOR_LANES : elements;
  return is_narrow(buffer->type) && elements > LONG_ROW ? round_up(elements, PIECE) : elements;
}

// Persistent kernels

static double count_operations(const Kernel *kernel) {
  double operations = 0;
  FOR_EACH (value, kernel->values) {
    bool is_summed = value->kind == VALUE_PRODUCT;
    Bits axes = is_summed ? loop_axes(kernel) : value_axes(kernel, value);
    if (!value->access || !is_product_operand(kernel, value->access))
      operations += (double)count_points(kernel, axes) * (double)max_of(op_cost(value->node->op), 1);
  }
  return operations;
}

static double bytes_of_state(const AccessList *accesses, const Kernel *kernel) {
  double bytes = 0;
  FOR_EACH (access, *accesses)
    if (access->buffer->space == SPACE_STATE)
      bytes += (double)(count_points(kernel, access_axes(access)) * type_bytes(access->buffer->type));
  return bytes;
}

// One block has a small share of a card's arithmetic, but goes from one horizontal group to the next in a few cycles.
// This is its time over that of the launches.
static double one_block_slowdown(const Gpu *gpu, const Routine *routine) {
  double cycles = 0, traffic = 0, groups = 0;
  FOR_EACH_HORIZONTAL_GROUP (group, routine)
    groups += count_runs(group.items->kernel);
  FOR_EACH_KERNEL (kernel, routine->steps) {
    cycles += count_runs(kernel) * (PERSISTENT_KERNEL_CYCLES + count_operations(kernel) / OPERATIONS_PER_CYCLE);
    traffic += bytes_of_state(&kernel->reads, kernel) + bytes_of_state(&kernel->writes, kernel);
  }
  if (traffic > PERSISTENT_STATE_BYTES)
    cycles += (traffic - PERSISTENT_STATE_BYTES) / STATE_BYTES_PER_CYCLE;
  return routine->steps.count <= MAX_PERSISTENT_KERNELS ? cycles / ((groups + 1.0) * gpu->launch_cycles) : INFINITY;
}

// Attention needs shared memory for its tiles, and several blocks for its roles. NCCL has kernels of its own.
static bool can_be_persistent(const Schedule *schedule, const Routine *routine) {
  FOR_EACH (step, routine->steps)
    if (step.kernel->form == FORM_ATTENTION || step.kernel->form == FORM_EXCHANGE)
      return false;
  return is_function(schedule, routine);
}

static void mark_buffers(bool *marks, const AccessList *accesses) {
  FOR_EACH (access, *accesses)
    marks[access->buffer->id] = true;
}

// The schedule's `decisions` say, by the buffer's id, whether a persistent routine uses it.
static void choose_persistent_routines(Schedule *schedule) {
  bool *is_used_by_persistent = NEW_ARRAY(schedule->arena, bool, schedule->buffers.count);
  schedule->decisions = is_used_by_persistent;
  FOR_EACH (routine, schedule->routines) {
    fuse_horizontally(schedule, routine);
    double slowdown = one_block_slowdown(gpu_of(schedule->processor), routine);
    int site = slowdown <= MOST_TUNED_SLOWDOWN ? function_site(schedule, routine) : NO_PRODUCT;
    RoutineMapping mapping = {
        can_be_persistent(schedule, routine) &&
        choose_whether(schedule->processor->chooser, knob_decision(GPU_KNOB_PERSISTENT, site), slowdown <= 1)};
    routine->decisions = arena_copy(schedule->arena, &mapping, sizeof(mapping));
    for (int k = 0; mapping.persistent && k < routine->steps.count; k++) {
      mark_buffers(is_used_by_persistent, step_reads(routine->steps.items[k]));
      mark_buffers(is_used_by_persistent, step_writes(routine->steps.items[k]));
    }
  }
}

// Mappings

static int64_t largest_buffer(const AccessList *accesses) {
  int64_t elements = 0;
  FOR_EACH (access, *accesses)
    elements = max_of(elements, access->buffer->bytes / type_bytes(access->buffer->type));
  return elements;
}

static void check_size(const Kernel *kernel) {
  int64_t terms =
      kernel->form == FORM_ATTENTION ? 1 : count_points(kernel, inner_axes(kernel)); // it never numbers them
  int64_t most = max_of(count_points(kernel, outer_axes(kernel)), terms);
  most = max_of(most, max_of(largest_buffer(&kernel->reads), largest_buffer(&kernel->writes)));
  if (most > MAX_INDEX)
    fatal_at(kernel->stores.items[0].value->node->source,
             "this takes %" PRId64 " elements with padding, and -target nvptx allows %" PRId64, most, MAX_INDEX);
}

// A byte of a table takes up to five in PTX, and an artifact must hold the PTX of three GPUs within 2 GiB.
static void check_tables(const Schedule *schedule) {
  int64_t bytes = 0;
  FOR_EACH (routine, schedule->routines)
    FOR_EACH (node, routine->graph->nodes) {
      bytes += node->op == OP_TABLE ? element_count(&node->shape) * type_bytes(node->type) : 0;
      if (bytes > MAX_TABLE_BYTES)
        fatal_at(node->source,
                 "the model's constants take %" PRId64
                 " bytes, and -target nvptx allows %d; load large data into a variable",
                 bytes, MAX_TABLE_BYTES);
    }
}

// Blocks cannot wait for one another, and floating-point atomics would add in an order of their own. So blocks that
// make one sum use split-K. The partial sums are dense, with a thread's neighbouring results side by side.
static Split plan_split(const Kernel *kernel, const Mapping *mapping) {
  Split split = {.parts = mapping->splits, .form = PARTS_ON_AXIS, .layout = still_access(), .elements = 1};
  int axis = mapping->strips[STRIP_COLUMNS].axis;
  for (Bits left = outer_axes(kernel); left; left &= ~bit(axis)) {
    axis = has_bit(left, axis) ? axis : nearest_axis(kernel, left);
    split.layout.stride[axis] = split.elements;
    split.elements *= kernel->axes[axis].size;
  }
  return split;
}

// A call's mapping has no blocks. Its cycles, those of the card's peak, are only for a profile.
static Step cublas_step(const Schedule *schedule, Kernel *kernel, int site) {
  const Gpu *gpu = gpu_of(schedule->processor);
  double rate = is_half(factor_type(kernel)) ? gpu->tensor_rate : SCHEDULERS * WARP;
  Mapping mapping = {.site = site,
                     .cycles = (double)count_points(kernel, loop_axes(kernel)) / (rate * gpu->multiprocessors)};
  kernel->decisions = arena_copy(schedule->arena, &mapping, sizeof(mapping));
  kernel->plan.cost = mapping.cycles;
  return call_step(kernel, &cublas);
}

// Adds the kernel to the routine, and after it any epilogue or final reduction that it needs.
static void add_mapped(Schedule *schedule, Routine *routine, Kernel *kernel, Placement placement, int site,
                       bool is_final) {
  if (kernel->form == FORM_EXCHANGE) {
    kernel->decisions = arena_copy(schedule->arena, &(Mapping){.site = site}, sizeof(Mapping));
    PUSH(schedule->arena, routine->steps, call_step(kernel, &nccl));
    return;
  }
  if (placement == MANY_BLOCKS && schedule->processor->gemm == GEMM_LIBRARY && is_function(schedule, routine) &&
      suits_cublas(schedule->processor, kernel)) {
    Kernel *epilogue = split_off_epilogue(schedule, routine, kernel);
    PUSH(schedule->arena, routine->steps, cublas_step(schedule, kernel, site));
    if (epilogue)
      add_mapped(schedule, routine, epilogue, placement, site, true);
    return;
  }
  int tuned = is_final ? NO_PRODUCT : site;
  Mapping mapping = kernel->form == FORM_ATTENTION ? map_attention(schedule->arena, schedule->processor, kernel, tuned)
                                                   : map_kernel(schedule->processor, kernel, placement, tuned);
  mapping.site = site;
  kernel->decisions = arena_copy(schedule->arena, &mapping, sizeof(mapping));
  kernel->plan.cost = mapping.cycles;
  PUSH(schedule->arena, routine->steps, kernel_step(kernel));
  if (kernel->form == FORM_SORT)
    add_sort_runs(schedule, routine, kernel);
  if (mapping.splits > 1)
    add_mapped(schedule, routine, split_sums(schedule, routine, kernel, plan_split(kernel, &mapping)), MANY_BLOCKS,
               site, true);
  else if (mapping.blocks > 1 && has_store_at(kernel, LEVEL_TOTAL))
    add_mapped(schedule, routine, split_totals(schedule, routine, kernel, mapping.blocks), ONE_BLOCK, site, true);
}

static void map_kernels(Schedule *schedule) {
  check_tables(schedule);
  Map sites = {0};
  FOR_EACH (routine, schedule->routines) {
    StepList unmapped = routine->steps;
    routine->steps = (StepList){0};
    FOR_EACH_KERNEL (kernel, unmapped) {
      check_size(kernel);
      add_mapped(schedule, routine, kernel, is_persistent(routine) ? PERSISTENT_BLOCK : MANY_BLOCKS,
                 find_site(schedule, routine, kernel, &sites), false);
    }
    fuse_horizontally(schedule, routine);
  }
}

static const char *describe_mapping(Arena *arena, const Kernel *kernel) {
  return mapping_of(kernel)->blocks ? arena_format(arena, ", %s", mapping_text(arena, mapping_of(kernel)))
                                    : ""; // a call has none
}

const Scheduler gpu_scheduler = {.aligns_vectors = true,
                                 .list_plans = list_plans,
                                 .transpose_cost = misfit_cost,
                                 .row_pitch = row_pitch,
                                 .before_layout = choose_persistent_routines,
                                 .after_layout = map_kernels,
                                 .describe = describe_mapping};
