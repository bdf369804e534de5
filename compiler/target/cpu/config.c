// Chooses each kernel's configuration, in this order: the parallel split, OpenBLAS or generated loops, split-K, the
// register tile, cache blocks and packing, and whether to pipeline the epilogue.
//
//   before:  a product, vectors along n
//   after:   ..., tiles of 6 by 4 with rows along m, k in blocks of 512, b packed, threads along n
#include "target/cpu/config.h"

#include "codegen/sort.h"
#include "schedule/split_k.h"
#include "schedule/step_loops.h"
#include "schedule/summary.h"
#include "target/cpu/blocking.h"
#include "target/cpu/cpu.h"
#include "target/cpu/loop_order.h"
#include "target/cpu/nest_kernel.h"
#include "target/cpu/one_row.h"
#include "target/cpu/parallel_split.h"
#include "target/cpu/partial_sums.h"
#include "target/cpu/streaming.h"
#include "target/cpu/windows.h"

#include <math.h>

static bool blocks_the_sum(const Kernel *kernel, const KernelConfig *config) {
  FOR_EACH_BIT (axis, inner_axes(kernel))
    if (config->block[axis])
      return true;
  return false;
}

// Pipelining pays for an epilogue like Adam's: square roots and divisions run on the divider, in parallel with the next
// tile's multiply-adds. With few registers, it would spill the sums.
static bool should_pipeline(const Processor *processor, const Kernel *kernel, const KernelConfig *config) {
  enum {
    MIN_TERMS_PER_ROW = 3, // of the sum, to overlap with each row of the epilogue
    MIN_TILES = 4,         // the last tile's epilogue overlaps with nothing
  };
  const Tile *tile = &config->tile;
  int order[MAX_AXES], count = order_summed_axes(kernel, order);
  if (tile->rows == 1 || kernel->plan.vector_axis == NONE || kernel->derived_count || config->partial ||
      config->split_k_length || config->is_cold || !count)
    return false;
  bool divides = false;
  FOR_EACH (value, kernel->values)
    divides |= value->kind == VALUE_COMPUTE && value->node->op == OP_SQRT;
  int64_t tiles = count_points(kernel, bit(tile->row_axis) | bit(kernel->plan.vector_axis)) /
                  (tile->rows * tile_width(processor, kernel, tile));
  bool has_spare_registers = !has_few_registers(processor) && !cpu_of(processor)->multiplies_by_lane;
  bool pays = has_spare_registers && divides && tiles >= MIN_TILES &&
              axis_size(kernel, order[0]) >= (int64_t)MIN_TERMS_PER_ROW * tile->rows;
  return choose_whether(processor->chooser, knob_decision(KNOB_PIPELINE_EPILOGUE, config->product), pays);
}

// A small tile's loop spends too much on itself. But with no sum to spare, LLVM's order of the copies would stall.
static bool should_unroll(const Processor *processor, const Kernel *kernel, const KernelConfig *config) {
  enum { MIN_TERMS = 64, MIN_CYCLES = 1 << 18 };
  int innermost = innermost_axis(kernel, inner_axes(kernel), NONE);
  if (cpu_of(processor)->multiplies_by_lane) // so that a vector of terms is loaded at once
    return !takes_dot_products(kernel->plan) && choose_whether(processor->chooser, UNTUNED, !config->is_cold);
  bool is_over_pixels = sums_pixels(kernel) && !config->tile.terms; // even a short row of them gains
  bool pays = has_few_registers(processor) && !config->is_cold && kernel->plan.cost >= MIN_CYCLES &&
              config->tile.rows * config->tile.columns > core_of(processor)->fmas_in_flight &&
              (is_over_pixels || block_length(kernel, config, innermost) >= MIN_TERMS);
  return (!kernel->derived_count || is_over_pixels) && !takes_dot_products(kernel->plan) &&
         choose_whether(processor->chooser, UNTUNED, pays);
}

static const char *with_axis(Arena *arena, const char *text, const char *words, int axis) {
  return axis == NONE ? text : arena_format(arena, "%s, %s along %c", text, words, axis_letter(axis));
}

static const char *describe_plan(Arena *arena, Plan plan) {
  const char *text = with_axis(arena, "", "vectors", plan.vector_axis);
  text = with_axis(arena, text, "operands", takes_dot_products(plan) ? plan.operand_axis : NONE);
  text = with_axis(arena, text, "pairs", last_bit(paired_axes(plan)));
  return with_axis(arena, text, "operand transposed", last_bit(transposed_axes(plan)));
}

const char *describe_config(Arena *arena, const Kernel *kernel) {
  const KernelConfig *config = config_of(kernel);
  const char *text = describe_plan(arena, kernel->plan);
  if (config->attention)
    text = arena_format(arena, "%s, blocks of %d queries and %d keys", text, config->attention->queries,
                        config->attention->keys);
  if (config->winograd.patches)
    text = arena_format(arena, "%s, Winograd in blocks of %d patches", text, (int)config->winograd.patches);
  if (config->tile.rows)
    text = arena_format(arena, "%s, tiles of %d by %d", text, config->tile.rows, config->tile.columns);
  if (config->tile.rows > 1)
    text = arena_format(arena, "%s with rows along %c", text, axis_letter(config->tile.row_axis));
  if (config->tile.terms)
    text = arena_format(arena, "%s, sliding by %d", text, config->tile.terms);
  FOR_EACH_BIT (axis, loop_axes(kernel))
    if (config->block[axis])
      text = arena_format(arena, "%s, %c in blocks of %d", text, axis_letter(axis), (int)config->block[axis]);
  for (int side = LEFT; side <= RIGHT; side++)
    if (config->panels[side])
      text = arena_format(arena, "%s, v%d packed", text, kernel->anchor->operands[side]->id);
  if (config->stream.weight)
    text = arena_format(arena, "%s, weight streamed", text);
  if (config->one_row)
    text = arena_format(arena, "%s, %s for one row", text,
                        config_of(config->one_row)->stream.weight ? "weight streamed" : "a version");
  if (config->few_rows > 1)
    text = arena_format(arena, "%s or each of %d", text, config->few_rows);
  if (config->pipelines_epilogue)
    text = arena_format(arena, "%s, epilogue pipelined", text);
  text = with_axis(arena, text, "strips", last_bit(kernel->strip.axis));
  if (kernel->strip.lines)
    text = arena_format(arena, "%s of %d", text, (int)kernel->strip.lines);
  if (kernel->strip.channels)
    text = arena_format(arena, "%s and %d channels", text, (int)kernel->strip.channels);
  text = with_axis(arena, text, "threads", config->split_axis);
  if (config->fixed_parts)
    text =
        arena_format(arena, "%s%s in %d parts", text, config->split_k_length ? ", split-K" : "", config->fixed_parts);
  return text;
}

typedef struct {
  const Processor *processor;
  Schedule *schedule;
  Routine *routine;
  int *products; // how many have been numbered for -tune so far
  const Node *numbered_loop;
  bool has_uncached_weights;
  double cold_cycles; // a kernel that takes fewer is cold
  StepList steps;
} Configurer;

static bool has_frozen_weight(const Kernel *kernel) {
  Value *const *operands = kernel->anchor->operands;
  return operands[LEFT]->access->buffer->is_frozen_weight || operands[RIGHT]->access->buffer->is_frozen_weight;
}

static const Kernel *configure_one_row(const Configurer *c, Kernel *kernel, const KernelConfig *full) {
  Arena *arena = c->schedule->arena;
  Kernel *one_row = full->is_cold || full->split_k_length || full->stream.weight
                        ? NULL
                        : specialize_for_one_row(c->processor, arena, kernel, full);
  if (!one_row || !choose_whether(c->processor->chooser, UNTUNED, true))
    return NULL;
  KernelConfig *config = NEW(arena, KernelConfig);
  bool keeps_split = full->split_axis == NONE || full->fixed_parts;
  *config = (KernelConfig){.split_axis = keeps_split ? full->split_axis : one_row->plan.vector_axis,
                           .fixed_parts = full->fixed_parts,
                           .product = NO_PRODUCT,
                           .tile = cheapest_tile(c->processor, one_row, one_row->plan, NONE)};
  one_row->decisions = config;
  if (config->fixed_parts && !has_bit(loop_axes(one_row), config->split_axis))
    config->split_axis = one_row->plan.vector_axis;
  if (choose_whether(c->processor->chooser, UNTUNED, c->has_uncached_weights || has_frozen_weight(kernel)))
    choose_streaming(c->processor, one_row, config);
  choose_blocks(c->processor, arena, one_row, config);
  if (blocks_the_sum(one_row, config)) {
    config->partial = add_partial_sums(c->schedule, c->routine, one_row, "running sums of one row");
    PUSH(arena, kernel->writes, config->partial);
  }
  return one_row;
}

static void configure_product(const Configurer *c, Kernel *kernel, KernelConfig *config) {
  config->tile = choose_tile(c->processor, kernel, config->split_axis, config->product);
  if (choose_whether(c->processor->chooser, UNTUNED, c->has_uncached_weights))
    choose_streaming(c->processor, kernel, config);
  choose_blocks(c->processor, c->schedule->arena, kernel, config);
  if (blocks_the_sum(kernel, config))
    config->partial = config->split_k_length
                          ? kernel->writes.items[0]
                          : add_partial_sums(c->schedule, c->routine, kernel, "running sums between cache blocks");
  config->pipelines_epilogue = should_pipeline(c->processor, kernel, config);
  config->unrolls_sum = should_unroll(c->processor, kernel, config);
  config->one_row = configure_one_row(c, kernel, config);
  if (!config->one_row)
    return;
  config->few_rows = count_few_rows(c->processor, kernel, config->one_row);
  config->workspace_bytes = max_of(config->workspace_bytes, config_of(config->one_row)->workspace_bytes);
}

// The cost model's number comes first. The others are for the random tests.
static int choose_fixed_parts(const Processor *processor, const Kernel *kernel, int split_axis) {
  const int counts[] = {(int)max_of(count_fixed_parts(processor, kernel, split_axis), 2), 2, 3, 4};
  return counts[choose_in_order(processor->chooser, UNTUNED, COUNT_OF(counts))];
}

// Each of the next two completes the configuration. It returns the final reduction if it splits a sum, or else NULL.

static Kernel *configure_loops(const Configurer *c, Kernel *kernel, KernelConfig *config) {
  config->winograd = choose_winograd(c->processor, kernel);
  if (config->winograd.patches && config->split_axis != NONE && !kernel->strip.axis)
    config->split_axis = winograd_split_axis(c->processor, kernel, &config->winograd);
  int axis = config->split_axis;
  Kernel *final = NULL;
  if (has_bit(kernel->inner, axis)) {
    int64_t step = summed_step(c->processor, kernel, axis);
    config->fixed_parts = choose_fixed_parts(c->processor, kernel, axis);
    config->split_k_length = step * divide_up(divide_up(axis_size(kernel, axis), step), config->fixed_parts);
    final = split_product(c->schedule, c->routine, kernel, config->fixed_parts);
  } else if (axis != NONE && has_total(kernel) && !has_bit(kernel->kept_by_totals, axis)) {
    config->fixed_parts = count_fixed_parts(c->processor, kernel, axis);
    final = split_totals(c->schedule, c->routine, kernel, config->fixed_parts);
  }
  if (config->winograd.patches) {
    config->workspace_bytes = config->winograd.bytes;
    kernel->saved_terms = count_product_terms(kernel->anchor->node) - count_winograd_terms(kernel, &config->winograd);
  } else if (kernel->form == FORM_PRODUCT) {
    configure_product(c, kernel, config);
  }
  if (kernel->kept_by_totals)
    config->workspace_bytes = count_cache_bytes(c->processor, kernel);
  if (kernel->form == FORM_SORT)
    config->workspace_bytes = round_up(kept_dim(kernel).size * record_bytes(kernel), BUFFER_ALIGNMENT);
  if (kernel->form == FORM_ATTENTION) {
    AttentionBlocks blocks = choose_attention_blocks(c->processor, kernel);
    config->attention = arena_copy(c->schedule->arena, &blocks, sizeof(blocks));
    config->workspace_bytes = blocks.bytes;
  }
  return final;
}

static Kernel *configure_sgemm(const Configurer *c, Kernel *kernel, KernelConfig *config) {
  if (config->split_axis != NONE)
    config->fixed_parts = split_sgemm(kernel, config->sgemm, &config->split_axis);
  Kernel *final = config->fixed_parts && has_total(kernel)
                      ? split_totals(c->schedule, c->routine, kernel, config->fixed_parts)
                      : NULL;
  if (!config->sgemm->c->buffer)
    config->sgemm->c = config->partial =
        add_partial_sums(c->schedule, c->routine, kernel, "sums from OpenBLAS, for the epilogue");
  return final;
}

static bool wants_library(const Processor *processor, int product) {
  if (processor->gemm != GEMM_AUTO)
    return processor->gemm == GEMM_LIBRARY;
  return choose_whether(processor->chooser, knob_decision(KNOB_LIBRARY, product), false);
}

// -tune times each line of a profile that multiplies, so the products of a loop share one number.
static int number_product(Configurer *c, const Kernel *kernel) {
  const Node *loop = kernel->loop ? loop_directly_inside(NULL, kernel->loop) : NULL;
  *c->products += !loop || loop != c->numbered_loop;
  c->numbered_loop = loop;
  return *c->products - 1;
}

static double cycles_in_call(const Kernel *kernel) { return kernel->plan.cost * count_runs(kernel); }

// LLVM's time follows the length of the code. In a large model, most kernels hardly show in a step. In flash, all
// code is to be short.
static double find_cold_cycles(const Schedule *schedule, const Routine *routine) {
  static const double cold_share = 2e-4;
  double cycles = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    cycles += cycles_in_call(kernel);
  return is_function(schedule, routine) && !cpu_of(schedule->processor)->system->has_flash ? cold_share * cycles
                                                                                           : INFINITY;
}

static const Library mpi = {.name = "MPI"};

static void add_step(Configurer *c, Step step, int split_axis) {
  Kernel *kernel = step.kernel;
  Arena *arena = c->schedule->arena;
  KernelConfig *config = NEW(arena, KernelConfig);
  *config = (KernelConfig){.split_axis = split_axis, .product = NO_PRODUCT};
  config->is_treated_as_large = choose_whether(c->processor->chooser, UNTUNED, false);
  config->is_cold = choose_whether(c->processor->chooser, UNTUNED, cycles_in_call(kernel) < c->cold_cycles);
  kernel->decisions = config;
  if (kernel->form == FORM_EXCHANGE) {
    PUSH(arena, c->steps, call_step(kernel, &mpi));
    return;
  }
  if (count_kernel_flops(kernel) > 0 && is_function(c->schedule, c->routine)) {
    config->product = number_product(c, kernel);
    if (kernel->form == FORM_PRODUCT && !kernel->strip.axis && wants_library(c->processor, config->product))
      config->sgemm = match_sgemm(c->processor, arena, kernel);
  }
  Kernel *final = (config->sgemm ? configure_sgemm : configure_loops)(c, kernel, config);
  PUSH(arena, c->steps, config->sgemm ? call_step(kernel, &openblas) : step);
  if (final)
    add_step(c, kernel_step(final), split_axis_alone(c->processor, final));
}

void choose_configs(Schedule *schedule) {
  int products = 0;
  FOR_EACH (routine, schedule->routines) {
    Configurer c = {schedule->processor,
                    schedule,
                    routine,
                    .products = &products,
                    .has_uncached_weights = has_uncached_weights(schedule->processor, routine),
                    .cold_cycles = find_cold_cycles(schedule, routine)};
    const int *split_axis = choose_split_axes(schedule, routine);
    FOR_EACH (step, routine->steps)
      add_step(&c, step, *split_axis++);
    routine->steps = c.steps;
  }
}
