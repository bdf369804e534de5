// Launch fusion. Each horizontal group needs a launch, unless a hand-off between blocks is cheaper than one:
//
//   before:  copy-in; a (4 blocks), b (2 blocks); c (8 blocks), which reads both; d (1 block); copy-out
//   after:   launch { copy-in; when that is done: a beside b }
//            launch { c; in the block that ends last: d, copy-out }
#include "target/nvptx/launch_plan.h"

#include "schedule/step_loops.h"
#include "target/nvptx/copy_in_out.h"
#include "target/nvptx/shared_code.h"

enum {
  MAX_COPYING_BLOCKS = 1024,
  USUAL_BLOCKS_AT_ONCE = 2,  // leaves each thread 128 registers
  MAX_UNSHARED_KERNELS = 64, // a function of so few is not deduplicated, which spares it a load from the table
  MAX_TAIL_KERNELS = 4,      // longer tails would leave few launches with the same code
  HANDOFF_TRIPS = 4,         // to the L2 cache, that a block spends on fences and counters
  COPYING_TRIPS = 2,         // for a thread to copy a piece
};

static int64_t count_copying_blocks(const ArgumentList *arguments) {
  return min_of(divide_up(count_pieces(arguments), BLOCK_THREADS), MAX_COPYING_BLOCKS);
}

int64_t count_starting_blocks(const Routine *routine) { return count_copying_blocks(&routine->graph->inputs) + 1; }

int64_t count_finishing_blocks(const Routine *routine) {
  return max_of(count_copying_blocks(&routine->graph->outputs), 1);
}

int64_t count_working_blocks(const Routine *routine, const LaunchWork *work) {
  int64_t blocks = work->finish == FINISH_BESIDE ? count_finishing_blocks(routine) : 0;
  FOR_EACH (bundle, work->bundles)
    blocks += count_bundle_blocks(&bundle);
  return blocks;
}

static bool needs_all_registers(BundleList bundles) {
  FOR_EACH (bundle, bundles)
    if (mapping_of(bundle.kernel)->needs_all_registers)
      return true;
  return false;
}

int count_blocks_at_once(const LaunchWork *work) {
  return needs_all_registers(work->bundles) || needs_all_registers(work->tail) ? 1 : USUAL_BLOCKS_AT_ONCE;
}

typedef struct {
  Module *module;
  LaunchPlan *plan;
  bool deduplicates;
  bool has_new_output; // from the last launch
  bool is_at_border;   // a loop has begun or ended since, so nothing can join that launch
} Planner;

static LaunchWork *last_launch(const Planner *planner) {
  return &planner->plan->launches.items[planner->plan->launches.count - 1];
}

static void add_launch(Planner *planner, LaunchWork work) {
  PUSH(planner->module->ir->arena, planner->plan->launches, work);
  planner->has_new_output = planner->is_at_border = false;
}

// Each wave of blocks pays for the hand-off anew.
static bool beats_a_launch(const Planner *planner, const LaunchWork *work, int64_t blocks, double extra_cycles) {
  const Gpu *gpu = planner->module->gpu;
  int64_t waves = divide_up(blocks, (int64_t)gpu->multiprocessors * count_blocks_at_once(work));
  double cycles = (double)waves * HANDOFF_TRIPS * gpu->global_latency + extra_cycles;
  return choose_whether(planner->module->schedule->processor->chooser, UNTUNED, cycles < gpu->launch_cycles);
}

static bool tail_pays(const Planner *planner, double extra_cycles) {
  const LaunchWork *last = last_launch(planner);
  int64_t blocks = count_working_blocks(planner->plan->routine, last);
  return blocks > 0 && !planner->is_at_border &&
         beats_a_launch(planner, last, last->tail.count ? 0 : blocks, extra_cycles);
}

// In a tail the kernels run in turn, where a launch of their own would take as long as the slowest.
static bool joins_tail(const Planner *planner, HorizontalGroup group) {
  double total = 0, slowest = 0;
  FOR_EACH_KERNEL (kernel, group) {
    const Mapping *mapping = mapping_of(kernel);
    if (mapping->blocks > 1 || mapping->needs_all_registers)
      return false;
    total += mapping->cycles;
    slowest = mapping->cycles > slowest ? mapping->cycles : slowest;
  }
  return last_launch(planner)->tail.count + group.count <= MAX_TAIL_KERNELS && tail_pays(planner, total - slowest);
}

static void add_bundles(Planner *planner, BundleList bundles) {
  const Routine *routine = planner->plan->routine;
  LaunchWork work = {.bundles = bundles}, *last = last_launch(planner);
  if (last->starts && !last->bundles.count && !planner->is_at_border &&
      beats_a_launch(planner, &work, count_starting_blocks(routine) + count_working_blocks(routine, &work), 0))
    last->bundles = bundles;
  else
    add_launch(planner, work);
}

static bool makes_output(const Kernel *kernel) {
  FOR_EACH (access, kernel->writes)
    if (access->buffer->space == SPACE_ARGUMENT)
      return true;
  return false;
}

static void add_kernels(Planner *planner, HorizontalGroup group) {
  bool is_tail = joins_tail(planner, group);
  BundleList bundles = bundle_kernels(planner->module, planner->plan->routine, planner->plan->addresses, group,
                                      planner->deduplicates && !is_tail);
  for (int i = 0; is_tail && i < bundles.count; i++)
    PUSH(planner->module->ir->arena, last_launch(planner)->tail, bundles.items[i]);
  for (int first = 0; !is_tail && first < bundles.count; first += MAX_BUNDLES)
    add_bundles(planner,
                (BundleList){.items = bundles.items + first, .count = (int)min_of(bundles.count - first, MAX_BUNDLES)});
  FOR_EACH_KERNEL (kernel, group)
    planner->has_new_output |= makes_output(kernel);
}

static void add_group(Planner *planner, HorizontalGroup group) {
  StepList kernels = {0};
  FOR_EACH (step, group)
    if (step.kind == STEP_KERNEL)
      PUSH(planner->module->ir->arena, kernels, step);
  if (kernels.count)
    add_kernels(planner, (HorizontalGroup){.items = kernels.items, .count = kernels.count});
  FOR_EACH (step, group)
    if (step.kind == STEP_CALL)
      add_launch(planner, (LaunchWork){.call = step.kernel});
}

// The groups of a loop's body, which starts at that step; or of the routine.
static void add_groups(Planner *planner, int start, const Node *loop) {
  LaunchPlan *plan = planner->plan;
  FOR_EACH_SPAN (span, &plan->routine->steps, start, loop)
    if (span.loop) {
      int place = plan->repeats.count;
      PUSH(planner->module->ir->arena, plan->repeats, (LaunchLoop){.first = plan->launches.count, .loop = span.loop});
      planner->is_at_border = true;
      add_groups(planner, span.first, span.loop);
      plan->repeats.items[place].end = plan->launches.count;
      planner->is_at_border = true;
    } else if (!plan->routine->steps.items[span.first].fused_with_previous) {
      add_group(planner, horizontal_group_at(plan->routine, span.first));
    }
}

static void add_finish(Planner *planner) {
  double turns = (double)count_finishing_blocks(planner->plan->routine);
  if (planner->has_new_output &&
      tail_pays(planner, (turns - 1) * COPYING_TRIPS * planner->module->gpu->global_latency)) {
    last_launch(planner)->finish = FINISH_IN_TAIL;
    return;
  }
  if (planner->has_new_output || planner->is_at_border || last_launch(planner)->call)
    add_launch(planner, (LaunchWork){0});
  last_launch(planner)->finish = FINISH_BESIDE;
}

const LaunchPlan *plan_launches(Module *module, const Routine *routine, const Addresses *addresses) {
  Planner planner = {.module = module,
                     .plan = NEW(module->ir->arena, LaunchPlan),
                     .deduplicates =
                         routine->steps.count > MAX_UNSHARED_KERNELS || !is_function(module->schedule, routine)};
  *planner.plan = (LaunchPlan){.routine = routine, .addresses = addresses};
  add_launch(&planner, (LaunchWork){.starts = true});
  add_groups(&planner, 0, NULL);
  add_finish(&planner);
  for (int i = 0; i < planner.plan->launches.count; i++)
    share_code(module, routine, &planner.plan->launches.items[i], planner.deduplicates);
  return planner.plan;
}
