#include "target/cpu/tactics.h"

#include "schedule/split_k.h"
#include "target/cpu/cpu.h"

static bool cuts_the_sum(const Kernel *kernel, const Tactic *tactic) {
  FOR_EACH_BIT (axis, inner_axes(kernel))
    if (tactic->block[axis])
      return true;
  return false;
}

// Divisions and square roots have a unit of their own, which can work beside the multiply-adds.
static bool should_defer(const Processor *processor, const Kernel *kernel, const Tactic *tactic) {
  enum { MIN_TERMS_PER_ROW = 3, MIN_TILES = 4 };
  const Tile *tile = &tactic->tile;
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  if (tile->rows == 1 || kernel->plan.vector_axis == NONE || kernel->derived_count || tactic->partial ||
      tactic->slice_length || !count)
    return false;
  bool divides = false;
  FOR_EACH (value, kernel->values)
    divides |= value->kind == VALUE_COMPUTE && value->node->op == OP_SQRT;
  int64_t tiles = count_points(kernel, bit(tile->row_axis) | bit(kernel->plan.vector_axis)) /
                  (tile->rows * tile_width(processor, kernel, tile));
  bool pays = divides && tiles >= MIN_TILES && axis_size(kernel, order[0]) >= (int64_t)MIN_TERMS_PER_ROW * tile->rows;
  return choose_whether(processor->chooser, knob_decision(KNOB_DEFER_EPILOGUE, tactic->product), pays);
}

static const char *with_axis(Arena *arena, const char *text, const char *words, int axis) {
  return axis == NONE ? text : arena_format(arena, "%s, %s along %c", text, words, axis_letter(axis));
}

static const char *describe_plan(Arena *arena, Plan plan) {
  const char *text = with_axis(arena, "", "vectors", plan.vector_axis);
  text = with_axis(arena, text, "operands", takes_dot_products(plan) ? plan.operand_axis : NONE);
  text = with_axis(arena, text, "pairs", last_bit(paired_axes(plan)));
  return with_axis(arena, text, "turned from", last_bit(turned_axes(plan)));
}

const char *describe_tactic(Arena *arena, const Kernel *kernel) {
  const Tactic *tactic = tactic_of(kernel);
  const char *text = describe_plan(arena, kernel->plan);
  if (tactic->tile.rows)
    text = arena_format(arena, "%s, tiles of %d by %d", text, tactic->tile.rows, tactic->tile.columns);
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
  text = with_axis(arena, text, "threads", tactic->split_axis);
  if (tactic->slices)
    text = arena_format(arena, "%s in %d slices", text, tactic->slices);
  return text;
}

typedef struct {
  const Processor *processor;
  Schedule *schedule;
  Routine *routine;
  int *products; // how many the functions have had so far
  StepList steps;
} Tactician;

static void choose_product_tactic(const Tactician *t, Kernel *kernel, Tactic *tactic) {
  tactic->tile = choose_tile(t->processor, kernel, tactic->split_axis, tactic->product);
  choose_blocks(t->processor, t->schedule->arena, kernel, tactic);
  if (cuts_the_sum(kernel, tactic))
    tactic->partial = tactic->slice_length
                          ? kernel->writes.items[0]
                          : add_partial_sums(t->schedule, t->routine, kernel, "sums wait here between blocks");
  tactic->defers_epilogue = should_defer(t->processor, kernel, tactic);
}

static int choose_slices(const Processor *processor, const Kernel *kernel, int split_axis) {
  const int counts[] = {(int)max_of(count_slices(processor, kernel, split_axis), 2), 2, 3, 4};
  return counts[choose_in_order(processor->chooser, UNTUNED, COUNT_OF(counts))];
}

// Each of the next two completes the tactic, and gives the final reduction if it splits a sum.

static Kernel *plan_loops(const Tactician *t, Kernel *kernel, Tactic *tactic) {
  int axis = tactic->split_axis;
  Kernel *final = NULL;
  if (has_bit(kernel->inner, axis)) {
    int64_t step = summed_step(t->processor, kernel, axis);
    tactic->slices = choose_slices(t->processor, kernel, axis);
    tactic->slice_length = step * divide_up(divide_up(axis_size(kernel, axis), step), tactic->slices);
    final = split_product(t->schedule, t->routine, kernel, tactic->slices);
  } else if (axis != NONE && has_total(kernel)) {
    tactic->slices = count_slices(t->processor, kernel, axis);
    final = split_totals(t->schedule, t->routine, kernel, tactic->slices);
  }
  if (kernel->form == FORM_PRODUCT)
    choose_product_tactic(t, kernel, tactic);
  return final;
}

static Kernel *plan_sgemm(const Tactician *t, Kernel *kernel, Tactic *tactic) {
  if (tactic->split_axis != NONE)
    tactic->slices = slice_sgemm(kernel, tactic->sgemm, &tactic->split_axis);
  Kernel *final =
      tactic->slices && has_total(kernel) ? split_totals(t->schedule, t->routine, kernel, tactic->slices) : NULL;
  if (!tactic->sgemm->c->buffer)
    tactic->sgemm->c = tactic->partial =
        add_partial_sums(t->schedule, t->routine, kernel, "sums wait here for the epilogue");
  return final;
}

static bool wants_library(const Processor *processor, int product) {
  if (processor->gemm != GEMM_AUTO)
    return processor->gemm == GEMM_LIBRARY;
  return choose_whether(processor->chooser, knob_decision(KNOB_LIBRARY, product), false);
}

static void add_step(Tactician *t, Kernel *kernel, int split_axis) {
  Arena *arena = t->schedule->arena;
  Tactic *tactic = NEW(arena, Tactic);
  *tactic = (Tactic){.split_axis = split_axis, .product = NO_PRODUCT};
  tactic->is_treated_as_large = choose_whether(t->processor->chooser, UNTUNED, false);
  kernel->decisions = tactic;
  if (kernel->form == FORM_PRODUCT && is_function(t->schedule, t->routine)) {
    tactic->product = (*t->products)++;
    if (wants_library(t->processor, tactic->product))
      tactic->sgemm = match_sgemm(t->processor, arena, kernel);
  }
  Kernel *final = (tactic->sgemm ? plan_sgemm : plan_loops)(t, kernel, tactic);
  PUSH(arena, t->steps, tactic->sgemm ? call_step(kernel, &openblas) : kernel_step(kernel));
  if (final)
    add_step(t, final, split_axis_alone(t->processor, final));
}

void choose_tactics(Schedule *schedule) {
  int products = 0;
  FOR_EACH (routine, schedule->routines) {
    Tactician t = {schedule->processor, schedule, routine, .products = &products};
    const int *split_axis = choose_split_axes(schedule, routine);
    FOR_EACH_KERNEL (kernel, routine->steps)
      add_step(&t, kernel, *split_axis++);
    routine->steps = t.steps;
  }
}
