// Parallelisation: chooses for each kernel the axis that threads divide among them, or none.
//
//   before:  y[m, n] = sum over k of x[m, k] * w[k, n];   w[k, n] -= rate * g[k, n]
//   after:   thread 0 runs both kernels for the first half of n, and thread 1 for the second
//
// A fork and join takes time, and so does each cache line that one core writes and another reads. So a kernel's best
// axis depends on its neighbours': above, each half of w stays in one core's cache. The search is coordinate descent.
// Each kernel starts with the axis that is best for it alone, and then each in turn takes the best given the others.
#include "target/cpu/parallel_split.h"

#include "schedule/split_k.h"
#include "target/cpu/bands.h"
#include "target/cpu/cost.h"
#include "target/cpu/loop_order.h"

#include <math.h>

enum {
  MAX_ROUNDS = 3, // of the search, over all kernels
  MAX_LINKS = 32, // of one kernel; keeps the search linear

  FORK_JOIN_CYCLES = 6000,                 // to hand a kernel to the pool, and wait for it
  MIN_TILED_CYCLES = 2 * FORK_JOIN_CYCLES, // a shorter product is priced without regard to its tile
  CYCLES_FOR_A_THREAD = 100000,            // the work that is worth one more thread
  MANY_THREADS = 16,                       // the most that are planned for
  MOVED_LINE_CYCLES = 20,                  // the reader's miss, and the writer's when it takes the line back
  FALSE_SHARING_FACTOR = 4,                // on that, if a thread's run of elements is shorter than a line
  MAX_CACHED_BYTES = 4 << 20,              // of one buffer; the rest comes from memory, whichever core reads it

  // Split-K.
  MIN_PARTS = 2,
  MAX_PARTS = 16,
  MAX_PARTIAL_SUM_BYTES = 16 << 20, // of all the parts together
  MIN_PART_CYCLES = 20000,          // the least work in a part, where only totals such as a loss are split
  PART_OVERHEAD_VECTORS = 16,       // starting a part costs as much as this many vectors of partial sums
  PARTIAL_SUM_CYCLES = 3,           // to store a vector of partial sums, and add it up later
};

// The fraction of a product's time that split-K may add when it runs on one thread.
static const double SPLIT_K_BUDGET = 0.015;

// How much it counts that an axis is too coarse for more than MODELLED_THREADS.
static const double COARSENESS_WEIGHT = 0.5;

// The fraction of a buffer that two kernels move between two cores, for each way in which their splits can disagree.
static const double MOVED_TO_EVERY_THREAD = 1;   // one thread writes it all, and every thread reads it all
static const double MOVED_IF_ONE_IS_SPLIT = 0.5; // only one of the two kernels divides it
static const double MOVED_ACROSS_SPLITS = 0.25;  // it is divided in both, along different axes

typedef struct Job Job;

// A buffer that passes from one kernel to another.
typedef struct {
  const Job *writer, *reader; // no writer for an argument
  const Access *written, *read;
} Link;

// A kernel in the search.
struct Job {
  const Kernel *kernel;
  int line_bytes;
  Bits axes;               // that threads could divide
  double cycles[MAX_AXES]; // with each of those as the split axis
  double alone;            // the cycles on one thread
  int axis;                // the choice so far, or NONE
  LIST(Link) links;
};

static Bits parallel_axes(const Kernel *kernel) {
  if (kernel->strip.axis)
    return kernel->strip.axis;
  if (kernel->kept_by_totals && !can_split_nest(kernel))
    return outer_axes(kernel) & kernel->kept_by_totals;
  if (kernel->form == FORM_SCATTER) // no two threads may add to one element
    return outer_axes(kernel) & access_axes(kernel->stores.items[0].access);
  return kernel->form == FORM_PRODUCT ? loop_axes(kernel) : outer_axes(kernel);
}

static double count_result_vectors(const Processor *processor, const Kernel *kernel) {
  return count_vectors(processor, kernel, outer_axes(kernel), kernel->plan.vector_axis);
}

int round_part_count(double most) {
  int parts = MIN_PARTS;
  while (parts < MAX_PARTS && 2 * parts <= most)
    parts *= 2;
  return parts;
}

// Whether each part of the axis would read, and perhaps pack, the whole of a large operand again.
static bool repeats_an_operand(const Processor *processor, const Kernel *kernel, int axis) {
  for (int side = LEFT; kernel->form == FORM_PRODUCT && side <= RIGHT; side++) {
    const Access *operand = kernel->anchor->operands[side]->access;
    if (!has_bit(operand_axes(kernel, operand) | window_axes(kernel), axis) &&
        operand->buffer->bytes > core_of(processor)->l1_bytes)
      return true;
  }
  return false;
}

// The minimum number of parts only has to pay for storing the partial sums. More must also pay for fetching them from
// other cores.
int count_fixed_parts(const Processor *processor, const Kernel *kernel, int split_axis) {
  if (!has_bit(kernel->inner, split_axis)) {
    int64_t steps =
        axis_size(kernel, split_axis) / (repeats_an_operand(processor, kernel, split_axis) ? SHORTEST_PART : 1);
    return round_part_count(fmin((double)steps, kernel->plan.cost / MIN_PART_CYCLES));
  }
  double vectors = count_result_vectors(processor, kernel);
  double room = MAX_PARTIAL_SUM_BYTES / (vectors * processor->lanes * type_bytes(TYPE_F32));
  int64_t steps = axis_size(kernel, split_axis) / summed_step(processor, kernel, split_axis);
  double affordable = SPLIT_K_BUDGET * kernel->plan.cost / (vectors + PART_OVERHEAD_VECTORS);
  double most = fmin((double)steps, room);
  return most < MIN_PARTS || affordable < MIN_PARTS * PARTIAL_SUM_CYCLES
             ? 1
             : round_part_count(fmin(most, affordable / MOVED_LINE_CYCLES));
}

static int64_t bytes_along(const Kernel *kernel, const Access *access, Bits axes) {
  return count_points(kernel, access_axes(access) & axes) * type_bytes(access->buffer->type);
}

// A cache line that two threads write to bounces between their cores.
static double false_sharing_cycles(const Job *job, int axis) {
  const Kernel *kernel = job->kernel;
  double cycles = 0;
  FOR_EACH (access, kernel->writes) {
    double run =
        (double)(access->stride[axis] * kernel->axes[axis].size * type_bytes(access->buffer->type)) / MODELLED_THREADS;
    double lines = (double)bytes_along(kernel, access, ~0U) / job->line_bytes;
    if (run > 0)
      cycles += lines * MOVED_LINE_CYCLES * fmin(1, job->line_bytes / run) *
                (run < job->line_bytes ? FALSE_SHARING_FACTOR : 1);
  }
  return cycles;
}

// The fraction of the kernel's time that the busiest thread takes. It has a penalty if the axis is too coarse for as
// many threads as the kernel could keep busy.
static double busiest_fraction(const Job *job, int64_t size, int64_t step, int64_t most_parts) {
  int threads = (int)fmax(MODELLED_THREADS, fmin(job->alone / CYCLES_FOR_A_THREAD, MANY_THREADS));
  double excess = largest_chunk(size, step, (int)min_of(threads, most_parts)) - 1.0 / threads;
  return largest_chunk(size, step, MODELLED_THREADS) + COARSENESS_WEIGHT * excess;
}

// Split-K. One thread then runs the final reduction and the whole epilogue, and fetches the partial sums of the other.
static void price_summed_axis(const Processor *processor, Job *job, int axis) {
  const Kernel *kernel = job->kernel;
  int parts = count_fixed_parts(processor, kernel, axis);
  if (parts == 1)
    job->axes &= ~bit(axis);
  double epilogue = level_cycles(processor, kernel, kernel->plan, LEVEL_ELEMENT) / MODELLED_THREADS;
  double fraction = busiest_fraction(job, kernel->axes[axis].size, summed_step(processor, kernel, axis), parts);
  job->cycles[axis] = FORK_JOIN_CYCLES + job->alone * fraction +
                      count_result_vectors(processor, kernel) *
                          (epilogue + parts * (PARTIAL_SUM_CYCLES + MOVED_LINE_CYCLES * MOVED_IF_ONE_IS_SPLIT));
}

static void price_axes(const Processor *processor, Job *job) {
  const Kernel *kernel = job->kernel;
  job->line_bytes = core_of(processor)->line_bytes;
  job->alone = kernel->plan.cost;
  job->axes = parallel_axes(kernel);
  FOR_EACH_BIT (axis, job->axes & kernel->inner)
    price_summed_axis(processor, job, axis);
  FOR_EACH_BIT (axis, job->axes & ~kernel->inner) {
    bool has_lanes = axis == kernel->plan.vector_axis || axis == kernel->plan.operand_axis;
    int64_t size = kernel->axes[axis].size, step = has_lanes ? lanes_for(processor, size) : 1;
    size *= count_channel_blocks(kernel);
    double cycles = job->alone;
    if (kernel->form == FORM_PRODUCT && cycles > MIN_TILED_CYCLES) {
      Tile tile = cheapest_tile(processor, kernel, kernel->plan, axis);
      step = axis == tile.row_axis ? tile.rows : has_lanes ? tile_width(processor, kernel, &tile) : 1;
    }
    if (size <= step)
      job->axes &= ~bit(axis);
    cycles *= busiest_fraction(job, size, step, MANY_THREADS);
    job->cycles[axis] = FORK_JOIN_CYCLES + cycles + false_sharing_cycles(job, axis);
    if (kernel->kept_by_totals && !has_bit(kernel->kept_by_totals, axis)) // each part has a partial sum of each result
      job->cycles[axis] += (double)count_points(kernel, kernel->kept_by_totals) * PARTIAL_SUM_CYCLES *
                           count_fixed_parts(processor, kernel, axis);
  }
}

// The extent of memory, in elements, that is divided among the threads. Two accesses with the same extent give each
// thread the same elements. It is 0 if one thread touches everything, and NONE if every thread does.
static int64_t divided_span(const Job *job, const Access *access) {
  const Kernel *kernel = job->kernel;
  int axis = job->axis;
  if (axis == NONE || (has_bit(kernel->inner, axis) && !is_product_operand(kernel, access)))
    return 0;
  for (int i = 0; i < kernel->derived_count; i++) {
    const DerivedAxis *derived = &kernel->derived[i];
    if (axis == image_axis(derived) && !access->stride[axis])
      axis = derived->axis; // the input image is divided in the same way, except for a halo
  }
  return access->stride[axis] ? access->stride[axis] * kernel->axes[axis].size : NONE;
}

static double moved_fraction(int64_t written_span, int64_t read_span) {
  if (written_span == read_span)
    return 0;
  if (read_span == NONE)
    return written_span ? MOVED_IF_ONE_IS_SPLIT : MOVED_TO_EVERY_THREAD;
  return written_span && read_span ? MOVED_ACROSS_SPLITS : MOVED_IF_ONE_IS_SPLIT;
}

static double link_cycles(Link link) {
  int64_t written = link.writer ? divided_span(link.writer, link.written) : 0,
          read = divided_span(link.reader, link.read);
  int64_t bytes = min_of(bytes_along(link.reader->kernel, link.read, ~0U), link.read->buffer->bytes);
  return moved_fraction(written, read) * (double)min_of(bytes, MAX_CACHED_BYTES) / link.reader->line_bytes *
         MOVED_LINE_CYCLES;
}

static double cycles_with(Job *job, int axis) {
  job->axis = axis;
  double cycles = axis == NONE ? job->alone : job->cycles[axis];
  FOR_EACH (link, job->links)
    cycles += link_cycles(link);
  return cycles;
}

static void take_best_axis(Job *job) {
  int best = NONE;
  double least = cycles_with(job, NONE);
  FOR_EACH_BIT (axis, job->axes) {
    double cycles = cycles_with(job, axis);
    if (cycles < least) {
      least = cycles;
      best = axis;
    }
  }
  job->axis = best;
}

int split_axis_alone(const Processor *processor, const Kernel *kernel) {
  Job job = {.kernel = kernel};
  price_axes(processor, &job);
  take_best_axis(&job);
  return job.axis;
}

typedef struct {
  Job *job;
  const Access *access;
} Write;

// Links each read to the last write before it. The first of two passes finds the writes of the previous call, from
// which variables come. Arguments are written by the calling thread.
static void link_jobs(Arena *arena, Job *jobs, int count, int buffer_count) {
  Write *latest = NEW_ARRAY(arena, Write, buffer_count);
  for (int k = 0; k < 2 * count; k++) {
    Job *job = &jobs[k % count];
    for (int i = 0; k >= count && i < job->kernel->reads.count; i++) {
      const Access *read = job->kernel->reads.items[i];
      Write write = latest[read->buffer->id];
      if (read->buffer->space == SPACE_ARGUMENT && job->links.count < MAX_LINKS)
        PUSH(arena, job->links, (Link){NULL, job, read, read});
      if (!write.job || write.job == job || job->links.count >= MAX_LINKS)
        continue;
      Link link = {write.job, job, write.access, read};
      PUSH(arena, job->links, link);
      if (write.job->links.count < MAX_LINKS)
        PUSH(arena, write.job->links, link);
    }
    FOR_EACH (access, job->kernel->writes)
      latest[access->buffer->id] = (Write){job, access};
  }
}

// The search's axis comes first, as the cost model's choice. The others are for the random tests.
static int choose_axis(Chooser *chooser, const Job *job) {
  int axes[MAX_AXES + 1] = {job->axis}, count = 1;
  for (int axis = NONE; axis < job->kernel->axis_count; axis++)
    if (axis != job->axis && (axis == NONE || has_bit(parallel_axes(job->kernel), axis)))
      axes[count++] = axis;
  return axes[choose_in_order(chooser, UNTUNED, count)];
}

int *choose_split_axes(const Schedule *schedule, const Routine *routine) {
  const Processor *processor = schedule->processor;
  Arena *arena = arena_create();
  int count = routine->steps.count, *axes = NEW_ARRAY(schedule->arena, int, count);
  Job *jobs = NEW_ARRAY(arena, Job, count);
  for (int k = 0; k < count; k++) {
    jobs[k].kernel = routine->steps.items[k].kernel;
    price_axes(processor, &jobs[k]);
    take_best_axis(&jobs[k]);
  }
  link_jobs(arena, jobs, count, schedule->buffers.count);
  for (int visit = 0; visit < MAX_ROUNDS * count; visit++)
    take_best_axis(&jobs[visit % count]);
  for (int k = 0; k < count; k++)
    axes[k] = cpu_of(processor)->system->has_threads ? choose_axis(processor->chooser, &jobs[k]) : NONE;
  arena_destroy(arena);
  return axes;
}
