// Decides which kernels are shared among threads, and along which axis. Handing over takes time, and so does each
// cache line that one core writes and another reads. So a kernel's choice depends on its neighbours': a weight should
// be updated by the thread that multiplies by it. Costs are mainly those of two threads.
#include "codegen/x86/tactics.h"

#include <math.h>

enum {
  HAND_OVER_CYCLES = 6000,
  LINE_BYTES = 64,
  MOVED_LINE_CYCLES = 20, // the reader's miss, and the writer's when it takes the line back
  MAX_ROUNDS = 3,
  MAX_LINKS = 32, // of one kernel; keeps the search linear
  MANY_THREADS = 16,
  CYCLES_FOR_A_THREAD = 100000,
  MAX_SLICES = 16,
  TOTAL_SLICE_CYCLES = 20000,
  SLICE_VECTORS = 16, // what entering a slice is worth
  SHARE_CYCLES = 3,   // storing a vector of one slice's sums, and adding it up later
};

// What slicing a product's sum may cost a single thread.
static const double SLICING_BUDGET = 0.015;

typedef struct Worker Worker;

// A buffer that passes from one kernel to another.
typedef struct {
  const Worker *writer, *reader; // no writer for an argument
  const Access *written, *read;
} Link;

struct Worker {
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

static double count_result_vectors(const Target *target, const Kernel *kernel) {
  int64_t along = axis_size(kernel, kernel->plan.vector_axis), vectors = divide_up(along, target->lanes);
  return (double)(vectors * count_points(kernel, outer_axes(kernel) & ~bit(kernel->plan.vector_axis)));
}

static int slices_within(int64_t spans, double most) {
  int slices = 2;
  while (slices < MAX_SLICES && 2L * slices <= spans && 2 * slices <= most)
    slices *= 2;
  return slices;
}

// A power of two; 1 if a product cannot afford more. Beyond two, the slices of other cores have to be fetched as well.
int count_slices(const Target *target, const Kernel *kernel, int split_axis) {
  if (!has_bit(kernel->inner, split_axis))
    return slices_within(axis_size(kernel, split_axis), kernel->plan.cost / TOTAL_SLICE_CYCLES);
  int64_t spans = axis_size(kernel, split_axis) / summed_step(target, kernel, split_axis);
  double affordable = SLICING_BUDGET * kernel->plan.cost / (count_result_vectors(target, kernel) + SLICE_VECTORS);
  return spans < 2 || affordable < 2 * SHARE_CYCLES ? 1 : slices_within(spans, affordable / MOVED_LINE_CYCLES);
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
static double busiest_share(const Worker *worker, int64_t size, int64_t step, int64_t most_parts) {
  int threads = (int)fmax(2, fmin(worker->alone / CYCLES_FOR_A_THREAD, MANY_THREADS));
  return largest_share(size, step, 2) +
         (largest_share(size, step, (int)min_of(threads, most_parts)) - 1.0 / threads) / 2;
}

// One thread then adds up the slices, of which half come from the other.
static void price_summed_axis(const Target *target, Worker *worker, int axis) {
  const Kernel *kernel = worker->kernel;
  int slices = count_slices(target, kernel, axis);
  if (slices == 1)
    worker->axes &= ~bit(axis);
  double epilogue = level_cycles(target, kernel, kernel->plan, LEVEL_ELEMENT) / 2;
  double share = busiest_share(worker, kernel->axes[axis].size, summed_step(target, kernel, axis), slices);
  worker->cycles[axis] =
      HAND_OVER_CYCLES + worker->alone * share +
      count_result_vectors(target, kernel) * (epilogue + slices * (SHARE_CYCLES + MOVED_LINE_CYCLES / 2.0));
}

static void price_axes(const Target *target, Worker *worker) {
  const Kernel *kernel = worker->kernel;
  worker->alone = kernel->plan.cost;
  worker->axes = shareable_axes(kernel);
  FOR_EACH_BIT (axis, worker->axes & kernel->inner)
    price_summed_axis(target, worker, axis);
  FOR_EACH_BIT (axis, worker->axes & ~kernel->inner) {
    bool has_lanes = axis == kernel->plan.vector_axis || axis == kernel->plan.operand_axis;
    int64_t size = kernel->axes[axis].size, step = has_lanes ? lanes_for(target, size) : 1;
    double cycles = worker->alone;
    if (kernel->form == FORM_PRODUCT && cycles > 2 * HAND_OVER_CYCLES) {
      Tile tile = choose_tile(target, kernel, kernel->plan, axis, NULL);
      step = axis == tile.row_axis ? tile.rows : has_lanes ? tile_width(target, kernel, &tile) : 1;
    }
    if (size <= step)
      worker->axes &= ~bit(axis);
    cycles *= busiest_share(worker, size, step, MANY_THREADS);
    worker->cycles[axis] = HAND_OVER_CYCLES + cycles + cycles_of_short_runs(kernel, axis);
  }
}

// The elements of memory that the threads' shares are dealt from: equal for two accesses that share alike. It is 0 for
// a kernel on one thread, and NONE if every thread touches everything.
static int64_t shared_span(const Worker *worker, const Access *access) {
  const Kernel *kernel = worker->kernel;
  int axis = worker->axis;
  if (axis == NONE || (has_bit(kernel->inner, axis) && !is_product_operand(kernel, access)))
    return 0;
  for (int i = 0; i < kernel->derived_count; i++) {
    const DerivedAxis *derived = &kernel->derived[i];
    if (axis == (derived->tap == derived->kept ? derived->summed : derived->kept) && !access->stride[axis])
      axis = derived->axis; // the image moves along with it, but for a fringe
  }
  return access->stride[axis] ? access->stride[axis] * kernel->axes[axis].size : NONE;
}

static double link_cycles(Link link) {
  int64_t written = link.writer ? shared_span(link.writer, link.written) : 0,
          read = shared_span(link.reader, link.read);
  double moved = written == read ? 0 : read == NONE ? (written ? 0.5 : 1) : written && read ? 0.25 : 0.5;
  int64_t bytes = min_of(bytes_along(link.reader->kernel, link.read, ~0U), link.read->buffer->bytes);
  return moved * (double)bytes / LINE_BYTES * MOVED_LINE_CYCLES;
}

static double cycles_with(Worker *worker, int axis) {
  worker->axis = axis;
  double cycles = axis == NONE ? worker->alone : worker->cycles[axis];
  FOR_EACH (link, worker->links)
    cycles += link_cycles(link);
  return cycles;
}

static void improve(Worker *worker) {
  int best = NONE;
  double least = cycles_with(worker, NONE);
  FOR_EACH_BIT (axis, worker->axes) {
    double cycles = cycles_with(worker, axis);
    if (cycles < least) {
      least = cycles;
      best = axis;
    }
  }
  worker->axis = best;
}

int split_axis_alone(const Target *target, const Kernel *kernel) {
  Worker worker = {.kernel = kernel};
  price_axes(target, &worker);
  improve(&worker);
  return worker.axis;
}

typedef struct {
  Worker *worker;
  const Access *access;
} Write;

// The caller's own thread fills the arguments. A variable comes from the last kernel that wrote it, in the call before.
static void link_workers(Arena *arena, Worker *workers, int count, int buffer_count) {
  Write *latest = NEW_ARRAY(arena, Write, buffer_count);
  for (int k = 0; k < 2 * count; k++) {
    Worker *worker = &workers[k % count];
    for (int i = 0; k >= count && i < worker->kernel->reads.count; i++) {
      const Access *read = worker->kernel->reads.items[i];
      Write write = latest[read->buffer->id];
      if (read->buffer->space == SPACE_ARGUMENT && worker->links.count < MAX_LINKS)
        PUSH(arena, worker->links, (Link){NULL, worker, read, read});
      if (!write.worker || write.worker == worker || worker->links.count >= MAX_LINKS)
        continue;
      Link link = {write.worker, worker, write.access, read};
      PUSH(arena, worker->links, link);
      if (write.worker->links.count < MAX_LINKS)
        PUSH(arena, write.worker->links, link);
    }
    FOR_EACH (access, worker->kernel->writes)
      latest[access->buffer->id] = (Write){worker, access};
  }
}

static int any_of(Bits axes, uint64_t *caprice) {
  for (int64_t skipped = whim(caprice, __builtin_popcount(axes) + 1); skipped > 0; skipped--)
    axes &= axes - 1;
  return axes ? __builtin_ctz(axes) : NONE;
}

int *choose_split_axes(const Target *target, const Schedule *schedule, const Routine *routine, uint64_t *caprice) {
  Arena *arena = arena_create();
  int count = routine->kernels.count, *axes = NEW_ARRAY(schedule->arena, int, count);
  Worker *workers = NEW_ARRAY(arena, Worker, count);
  for (int k = 0; k < count; k++) {
    workers[k].kernel = routine->kernels.items[k];
    price_axes(target, &workers[k]);
    improve(&workers[k]);
  }
  link_workers(arena, workers, count, schedule->buffers.count);
  for (int turn = 0; turn < MAX_ROUNDS * count; turn++)
    improve(&workers[turn % count]);
  for (int k = 0; k < count; k++)
    axes[k] = caprice ? any_of(shareable_axes(workers[k].kernel), caprice) : workers[k].axis;
  arena_destroy(arena);
  return axes;
}
