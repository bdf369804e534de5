// Decides which kernels are shared among threads, and along which axis. Handing over takes time, and so does each
// cache line that one core writes and another reads. So a kernel's choice depends on its neighbours': a weight should
// be updated by the thread that multiplies by it. Costs are mainly those of two threads.
#include "target/cpu/tactics.h"

#include <math.h>

enum {
  HAND_OVER_CYCLES = 6000,
  MOVED_LINE_CYCLES = 20, // the reader's miss, and the writer's when it takes the line back
  MAX_ROUNDS = 3,
  MAX_LINKS = 32, // of one kernel; keeps the search linear
  MANY_THREADS = 16,
  CYCLES_FOR_A_THREAD = 100000,
  MAX_SLICES = 16,
  MOST_SLICED_BYTES = 16 << 20, // of all the slices' sums together
  MOST_CACHED_BYTES = 4 << 20,  // of one buffer; the rest comes from memory, whoever reads it
  TOTAL_SLICE_CYCLES = 20000,
  SLICE_VECTORS = 16, // what entering a slice is worth
  SHARE_CYCLES = 3,   // storing a vector of one slice's sums, and adding it up later
};

// What slicing a product's sum may cost a single thread.
static const double SLICING_BUDGET = 0.015;

typedef struct Job Job;

// A buffer that passes from one kernel to another.
typedef struct {
  const Job *writer, *reader; // no writer for an argument
  const Access *written, *read;
} Link;

struct Job {
  const Kernel *kernel;
  Bits axes;               // that threads could share
  double cycles[MAX_AXES]; // if they do
  double alone;
  int axis;
  LIST(Link) links;
};

static Bits shareable_axes(const Kernel *kernel) {
  if (kernel->form == FORM_SCATTER) // no two threads may add to one element
    return outer_axes(kernel) & access_axes(kernel->stores.items[0].access);
  return kernel->form == FORM_PRODUCT ? loop_axes(kernel) : outer_axes(kernel);
}

static double count_result_vectors(const Processor *processor, const Kernel *kernel) {
  return count_vectors(processor, kernel, outer_axes(kernel), kernel->plan.vector_axis);
}

int slices_within(double most) {
  int slices = 2;
  while (slices < MAX_SLICES && 2 * slices <= most)
    slices *= 2;
  return slices;
}

// Whether each slice of the axis would read, and perhaps pack, all of a large operand anew.
static bool repeats_an_operand(const Kernel *kernel, int axis) {
  for (int side = LEFT; kernel->form == FORM_PRODUCT && side <= RIGHT; side++) {
    const Access *operand = kernel->anchor->operands[side]->access;
    if (!has_bit(operand_axes(kernel, operand) | window_axes(kernel), axis) && operand->buffer->bytes > L1_BYTES)
      return true;
  }
  return false;
}

// A power of two; 1 if a product cannot afford more. Beyond two, the slices of other cores have to be fetched as well.
int count_slices(const Processor *processor, const Kernel *kernel, int split_axis) {
  if (!has_bit(kernel->inner, split_axis)) {
    int64_t spans = axis_size(kernel, split_axis) / (repeats_an_operand(kernel, split_axis) ? SHORTEST_SLICE : 1);
    return slices_within(fmin((double)spans, kernel->plan.cost / TOTAL_SLICE_CYCLES));
  }
  double vectors = count_result_vectors(processor, kernel);
  double room = MOST_SLICED_BYTES / (vectors * processor->lanes * type_bytes(TYPE_F32));
  int64_t spans = axis_size(kernel, split_axis) / summed_step(processor, kernel, split_axis);
  double affordable = SLICING_BUDGET * kernel->plan.cost / (vectors + SLICE_VECTORS);
  double most = fmin((double)spans, room);
  return most < 2 || affordable < 2 * SHARE_CYCLES ? 1 : slices_within(fmin(most, affordable / MOVED_LINE_CYCLES));
}

static int64_t bytes_along(const Kernel *kernel, const Access *access, Bits axes) {
  return count_points(kernel, access_axes(access) & axes) * type_bytes(access->buffer->type);
}

// A line that two threads write to goes back and forth.
static double cycles_of_short_runs(const Kernel *kernel, int axis) {
  double cycles = 0;
  FOR_EACH (access, kernel->writes) {
    double run = (double)(access->stride[axis] * kernel->axes[axis].size * type_bytes(access->buffer->type)) / 2;
    double lines = (double)bytes_along(kernel, access, ~0U) / LINE_BYTES;
    if (run > 0)
      cycles += lines * MOVED_LINE_CYCLES * fmin(1, LINE_BYTES / run) * (run < LINE_BYTES ? 4 : 1);
  }
  return cycles;
}

// The busier of two threads' part of the time, plus half of what a coarse axis would waste of as many threads as the
// kernel could keep busy.
static double busiest_share(const Job *job, int64_t size, int64_t step, int64_t most_parts) {
  int threads = (int)fmax(2, fmin(job->alone / CYCLES_FOR_A_THREAD, MANY_THREADS));
  return largest_share(size, step, 2) +
         (largest_share(size, step, (int)min_of(threads, most_parts)) - 1.0 / threads) / 2;
}

// One thread then adds up the slices, of which half come from the other.
static void price_summed_axis(const Processor *processor, Job *job, int axis) {
  const Kernel *kernel = job->kernel;
  int slices = count_slices(processor, kernel, axis);
  if (slices == 1)
    job->axes &= ~bit(axis);
  double epilogue = level_cycles(processor, kernel, kernel->plan, LEVEL_ELEMENT) / 2;
  double share = busiest_share(job, kernel->axes[axis].size, summed_step(processor, kernel, axis), slices);
  job->cycles[axis] =
      HAND_OVER_CYCLES + job->alone * share +
      count_result_vectors(processor, kernel) * (epilogue + slices * (SHARE_CYCLES + MOVED_LINE_CYCLES / 2.0));
}

static void price_axes(const Processor *processor, Job *job) {
  const Kernel *kernel = job->kernel;
  job->alone = kernel->plan.cost;
  job->axes = shareable_axes(kernel);
  FOR_EACH_BIT (axis, job->axes & kernel->inner)
    price_summed_axis(processor, job, axis);
  FOR_EACH_BIT (axis, job->axes & ~kernel->inner) {
    bool has_lanes = axis == kernel->plan.vector_axis || axis == kernel->plan.operand_axis;
    int64_t size = kernel->axes[axis].size, step = has_lanes ? lanes_for(processor, size) : 1;
    double cycles = job->alone;
    if (kernel->form == FORM_PRODUCT && cycles > 2 * HAND_OVER_CYCLES) {
      Tile tile = cheapest_tile(processor, kernel, kernel->plan, axis);
      step = axis == tile.row_axis ? tile.rows : has_lanes ? tile_width(processor, kernel, &tile) : 1;
    }
    if (size <= step)
      job->axes &= ~bit(axis);
    cycles *= busiest_share(job, size, step, MANY_THREADS);
    job->cycles[axis] = HAND_OVER_CYCLES + cycles + cycles_of_short_runs(kernel, axis);
  }
}

// The elements of memory that the threads' shares are dealt from: equal for two accesses that share alike. It is 0 for
// a kernel on one thread, and NONE if every thread touches everything.
static int64_t shared_span(const Job *job, const Access *access) {
  const Kernel *kernel = job->kernel;
  int axis = job->axis;
  if (axis == NONE || (has_bit(kernel->inner, axis) && !is_product_operand(kernel, access)))
    return 0;
  for (int i = 0; i < kernel->derived_count; i++) {
    const DerivedAxis *derived = &kernel->derived[i];
    if (axis == image_axis(derived) && !access->stride[axis])
      axis = derived->axis; // the image moves along with it, but for a fringe
  }
  return access->stride[axis] ? access->stride[axis] * kernel->axes[axis].size : NONE;
}

static double link_cycles(Link link) {
  int64_t written = link.writer ? shared_span(link.writer, link.written) : 0,
          read = shared_span(link.reader, link.read);
  double moved = written == read ? 0 : read == NONE ? (written ? 0.5 : 1) : written && read ? 0.25 : 0.5;
  int64_t bytes = min_of(bytes_along(link.reader->kernel, link.read, ~0U), link.read->buffer->bytes);
  return moved * (double)min_of(bytes, MOST_CACHED_BYTES) / LINE_BYTES * MOVED_LINE_CYCLES;
}

static double cycles_with(Job *job, int axis) {
  job->axis = axis;
  double cycles = axis == NONE ? job->alone : job->cycles[axis];
  FOR_EACH (link, job->links)
    cycles += link_cycles(link);
  return cycles;
}

static void improve(Job *job) {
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
  improve(&job);
  return job.axis;
}

typedef struct {
  Job *job;
  const Access *access;
} Write;

// The caller's own thread fills the arguments. A variable comes from the last kernel that wrote it, in the call before.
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

// The search's axis is the cheapest, as only the search knows what the neighbours will do.
static int choose_axis(Chooser *chooser, const Job *job) {
  int axes[MAX_AXES + 1] = {job->axis}, count = 1;
  for (int axis = NONE; axis < job->kernel->axis_count; axis++)
    if (axis != job->axis && (axis == NONE || has_bit(shareable_axes(job->kernel), axis)))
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
    improve(&jobs[k]);
  }
  link_jobs(arena, jobs, count, schedule->buffers.count);
  for (int turn = 0; turn < MAX_ROUNDS * count; turn++)
    improve(&jobs[turn % count]);
  for (int k = 0; k < count; k++)
    axes[k] = choose_axis(processor->chooser, &jobs[k]);
  arena_destroy(arena);
  return axes;
}
