#include "codegen/x86/tactics.h"

#include "passes/shares.h"

static bool cuts_the_sum(const Kernel *kernel, const Tactic *tactic) {
  FOR_EACH_BIT (axis, inner_axes(kernel))
    if (tactic->block[axis])
      return true;
  return false;
}

// A buffer with an element for each result, and whole vectors along the vector axis.
static Access *add_partial_sums(const Target *target, Schedule *schedule, Routine *routine, Kernel *kernel) {
  int vector_axis = kernel->plan.vector_axis;
  Buffer *buffer = add_buffer(schedule, SPACE_SCRATCH, TYPE_F32, &(Shape){0},
                              arena_format(schedule->arena, "%%%d.partial", kernel->anchor->node->id));
  buffer->reason = "sums wait here between blocks";
  Access access = still_access();
  access.buffer = buffer;
  FOR_EACH_BIT (axis, outer_axes(kernel)) {
    access.dim[axis] = (int8_t)buffer->shape.rank;
    access.step[axis] = 1;
    buffer->shape.dims[buffer->shape.rank++] = kernel->axes[axis];
  }
  int64_t length = axis_size(kernel, vector_axis), span = round_up(length, lanes_for(target, length));
  access.room = buffer->minor_room = span;
  buffer->minor_dim = vector_axis == NONE ? NONE : access.dim[vector_axis];
  for (int axis = kernel->axis_count - 1; axis >= 0; axis--)
    if (access.dim[axis] != NONE) {
      access.stride[axis] = buffer->strides[access.dim[axis]] = axis == vector_axis ? 1 : span;
      span *= axis == vector_axis ? 1 : kernel->axes[axis].size;
    }
  buffer->bytes = span * type_bytes(TYPE_F32);
  PUSH(schedule->arena, routine->scratch, buffer);
  PUSH(schedule->arena, kernel->writes, arena_copy(schedule->arena, &access, sizeof(access)));
  return kernel->writes.items[kernel->writes.count - 1];
}

// Divisions and square roots have a unit of their own, which can work beside the multiply-adds.
static bool should_defer(const Target *target, const Kernel *kernel, const Tactic *tactic, uint64_t *caprice) {
  enum { MIN_TERMS_PER_ROW = 3, MIN_TILES = 4 };
  const Tile *tile = &tactic->tile;
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  if (tile->rows == 1 || kernel->plan.vector_axis == NONE || kernel->derived_count || cuts_the_sum(kernel, tactic) ||
      !count)
    return false;
  if (caprice)
    return whim(caprice, 2);
  bool divides = false;
  FOR_EACH (value, kernel->values)
    divides |= value->kind == VALUE_COMPUTE && value->node->op == OP_SQRT;
  int64_t tiles = count_points(kernel, bit(tile->row_axis) | bit(kernel->plan.vector_axis)) /
                  (tile->rows * tile_width(target, kernel, tile));
  return divides && tiles >= MIN_TILES && axis_size(kernel, order[0]) >= (int64_t)MIN_TERMS_PER_ROW * tile->rows;
}

static const char *describe(Arena *arena, const Kernel *kernel, const Tactic *tactic) {
  const char *text = "";
  if (kernel->form == FORM_PRODUCT)
    text = arena_format(arena, ", tiles of %d by %d", tactic->tile.rows, tactic->tile.columns);
  FOR_EACH_BIT (axis, loop_axes(kernel))
    if (tactic->block[axis])
      text = arena_format(arena, "%s, %c in blocks of %d", text, axis_letter(axis), (int)tactic->block[axis]);
  for (int side = LEFT; side <= RIGHT; side++)
    if (tactic->panels[side])
      text = arena_format(arena, "%s, v%d packed", text, kernel->anchor->operands[side]->id);
  if (tactic->defers_epilogue)
    text = arena_format(arena, "%s, epilogue deferred", text);
  if (tactic->split_axis != NONE)
    text = arena_format(arena, "%s, threads along %c", text, axis_letter(tactic->split_axis));
  return text;
}

static int count_slices(const Kernel *kernel, int split_axis) {
  enum { SLICE_CYCLES = 10000, MAX_SLICES = 64 };
  int slices = 2;
  while (slices < MAX_SLICES && slices < kernel->axes[split_axis].size &&
         kernel->plan.cost > 2.0 * slices * SLICE_CYCLES)
    slices *= 2;
  return slices;
}

static void add_kernel(Schedule *schedule, KernelList *kernels, Kernel *kernel, Tactic tactic) {
  kernel->tactic = arena_copy(schedule->arena, &tactic, sizeof(tactic));
  kernel->tactic_text = describe(schedule->arena, kernel, &tactic);
  schedule->workspace_bytes = max_of(schedule->workspace_bytes, tactic.workspace_bytes);
  PUSH(schedule->arena, *kernels, kernel);
}

void choose_tactics(const Target *target, Schedule *schedule) {
  uint64_t state = target->caprice, *caprice = state ? &state : NULL;
  FOR_EACH (routine, schedule->routines) {
    const int *split_axis = choose_split_axes(target, schedule, routine, caprice);
    KernelList kernels = {0};
    FOR_EACH (kernel, routine->kernels) {
      Tactic tactic = {.split_axis = *split_axis++};
      if (kernel->form == FORM_PRODUCT) {
        tactic.tile = choose_tile(target, kernel, kernel->plan, tactic.split_axis, caprice);
        choose_blocks(target, schedule->arena, kernel, &tactic, caprice);
        tactic.defers_epilogue = should_defer(target, kernel, &tactic, caprice);
      }
      tactic.slices = tactic.split_axis != NONE && has_total(kernel) ? count_slices(kernel, tactic.split_axis) : 0;
      Kernel *finisher = tactic.slices ? split_totals(schedule, routine, kernel, tactic.slices) : NULL;
      if (cuts_the_sum(kernel, &tactic))
        tactic.partial = add_partial_sums(target, schedule, routine, kernel);
      add_kernel(schedule, &kernels, kernel, tactic);
      if (finisher)
        add_kernel(schedule, &kernels, finisher, (Tactic){.split_axis = NONE});
    }
    routine->kernels = kernels;
  }
}
