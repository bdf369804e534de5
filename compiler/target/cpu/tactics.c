#include "target/cpu/tactics.h"

#include "schedule/shares.h"

static bool cuts_the_sum(const Kernel *kernel, const Tactic *tactic) {
  FOR_EACH_BIT (axis, inner_axes(kernel))
    if (tactic->block[axis])
      return true;
  return false;
}

// Divisions and square roots have a unit of their own, which can work beside the multiply-adds.
static bool should_defer(const Target *target, const Kernel *kernel, const Tactic *tactic, uint64_t *caprice) {
  enum { MIN_TERMS_PER_ROW = 3, MIN_TILES = 4 };
  const Tile *tile = &tactic->tile;
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  if (tile->rows == 1 || kernel->plan.vector_axis == NONE || kernel->derived_count || tactic->partial ||
      tactic->slice_length || !count)
    return false;
  if (caprice)
    return whim(caprice, 2);
  bool divides = false;
  FOR_EACH (value, kernel->values)
    divides |= value->kind == VALUE_COMPUTE && value->node->op == OP_SQRT;
  int64_t tiles = count_points(kernel, bit(tile->row_axis) | bit(kernel->plan.vector_axis)) /
                  (tile->rows * tile_width(target, kernel, tile));
  bool pays = divides && tiles >= MIN_TILES && axis_size(kernel, order[0]) >= (int64_t)MIN_TERMS_PER_ROW * tile->rows;
  return tactic->tweak.knobs[KNOB_DEFER_EPILOGUE] ? !pays : pays;
}

static const char *describe(Arena *arena, const Kernel *kernel, const Tactic *tactic) {
  const char *text = "";
  if (tactic->sgemm)
    text = ", by OpenBLAS";
  else if (kernel->form == FORM_PRODUCT)
    text = arena_format(arena, ", tiles of %d by %d", tactic->tile.rows, tactic->tile.columns);
  if (tactic->tile.rows > 1)
    text = arena_format(arena, "%s with rows along %c", text, axis_letter(tactic->tile.row_axis));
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
  if (tactic->slices)
    text = arena_format(arena, "%s in %d slices", text, tactic->slices);
  return text;
}

typedef struct {
  const Target *target;
  Schedule *schedule;
  Routine *routine;
  uint64_t *caprice;
  int *products; // how many the functions have had so far
  KernelList kernels;
} Tactician;

static void choose_product_tactic(const Tactician *t, Kernel *kernel, Tactic *tactic) {
  tactic->tile = choose_tile(t->target, kernel, kernel->plan, tactic->split_axis, t->caprice);
  if (t->target->tuning)
    tactic->tile = tweak_tile(t->target, kernel, tactic->split_axis, tactic->tile, tactic->tweak);
  choose_blocks(t->target, t->schedule->arena, kernel, tactic, t->caprice);
  if (cuts_the_sum(kernel, tactic))
    tactic->partial =
        tactic->slice_length ? kernel->writes.items[0] : add_partial_sums(t->target, t->schedule, t->routine, kernel);
  tactic->defers_epilogue = should_defer(t->target, kernel, tactic, t->caprice);
}

// Gives the finisher of its totals, if it needs one.
static Kernel *leave_to_openblas(const Tactician *t, Kernel *kernel, Tactic *tactic) {
  t->schedule->calls_openblas = kernel->calls_openblas = true;
  if (tactic->split_axis != NONE)
    tactic->slices = slice_sgemm(kernel, tactic->sgemm, &tactic->split_axis);
  Kernel *finisher =
      tactic->slices && has_total(kernel) ? split_totals(t->schedule, t->routine, kernel, tactic->slices) : NULL;
  if (!tactic->sgemm->c->buffer)
    tactic->sgemm->c = tactic->partial = add_partial_sums(t->target, t->schedule, t->routine, kernel);
  return finisher;
}

static void add_kernel(Tactician *t, Kernel *kernel, int split_axis) {
  Schedule *schedule = t->schedule;
  Tactic *tactic = NEW(schedule->arena, Tactic);
  tactic->split_axis = split_axis;
  Kernel *finisher = NULL;
  if (kernel->form == FORM_PRODUCT && is_function(schedule, t->routine)) {
    tactic->tweak = tweak_of(t->target->tuning, (*t->products)++);
    if (t->target->calls_openblas || tactic->tweak.knobs[KNOB_OPENBLAS])
      tactic->sgemm = match_sgemm(t->target, schedule->arena, kernel);
  }
  if (tactic->sgemm) {
    finisher = leave_to_openblas(t, kernel, tactic);
  } else if (has_bit(kernel->inner, split_axis)) {
    int64_t step = summed_step(t->target, kernel, split_axis);
    tactic->slices = t->caprice ? 2 + (int)whim(t->caprice, 3) : count_slices(t->target, kernel, split_axis);
    tactic->slice_length = step * divide_up(divide_up(axis_size(kernel, split_axis), step), tactic->slices);
    finisher = split_product(t->target, schedule, t->routine, kernel, tactic->slices);
  } else if (split_axis != NONE && has_total(kernel)) {
    tactic->slices = count_slices(t->target, kernel, split_axis);
    finisher = split_totals(schedule, t->routine, kernel, tactic->slices);
  }
  if (kernel->form == FORM_PRODUCT && !tactic->sgemm)
    choose_product_tactic(t, kernel, tactic);
  kernel->tactic = tactic;
  kernel->tactic_text = describe(schedule->arena, kernel, tactic);
  schedule->workspace_bytes = max_of(schedule->workspace_bytes, tactic->workspace_bytes);
  PUSH(schedule->arena, t->kernels, kernel);
  if (finisher)
    add_kernel(t, finisher, split_axis_alone(t->target, finisher));
}

void choose_tactics(const Target *target, Schedule *schedule) {
  uint64_t caprice = target->caprice;
  int products = 0;
  FOR_EACH (routine, schedule->routines) {
    Tactician t = {target, schedule, routine, .caprice = target->caprice ? &caprice : NULL, .products = &products};
    const int *split_axis = choose_split_axes(target, schedule, routine, t.caprice);
    FOR_EACH (kernel, routine->kernels)
      add_kernel(&t, kernel, *split_axis++);
    routine->kernels = t.kernels;
  }
}
