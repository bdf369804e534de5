// The members' arrays go into one mirror, and each chunk of their steps into another:
//
//   [watches][each member's order][each member's slot][each member's log and table]
//
// One copy takes the first three over, and one brings the last two back. A member's order is just the rows of the
// chunk, so members may be at different places in their epochs. The log holds the snapshots of the loss scalers, which
// the kernel takes itself, as copies in the stream would be needed for every member.
#include "group_steps.h"

#include "core/step.h"
#include "cuda/group.h"
#include "cuda/run_layout.h"
#include "dataset.h"
#include "steps.h"

#include <string.h>

enum { MOST_PINNED_BYTES = 32 << 20 }; // in each mirror; more data goes array by array, and more steps in more chunks
enum { SNAPSHOT_WORDS = sizeof(ScalerSnapshot) / sizeof(uint32_t) };

typedef struct {
  Group *group;
  RunKind kind;
  const Run *any_run; // for what all members have in common
  Packing data;
  int multiprocessors;
} GroupRun;

// Offsets into the mirror, and the bytes that one member has in each part.
typedef struct {
  int64_t steps; // the most that a member takes
  size_t orders, slots, results, end;
  size_t order_bytes, slot_bytes, log_bytes, result_bytes;
} ChunkLayout;

nncc_status check_group_arrays(Group *group, const void *context) {
  const void *const *passed = NULL;
  FOR_EACH_ACTIVE (place, group) {
    const Job *job = &run_of(group, place, *(const RunKind *)context)->job;
    if (passed &&
        memcmp((const void *)passed, (const void *)job->inputs, job->plan->function->input_count * sizeof *passed) == 0)
      continue;
    settle(group, place, check_arrays(gpu_of(group->models[place]), job));
    passed = member_of(group, place)->is_active ? job->inputs : passed;
  }
  return NNCC_OK;
}

// Before a chunk

static int64_t steps_wanted(const Run *run) {
  int64_t steps = steps_until_report(run);
  // A snapshot before the last `stall_limit` steps shows a stall that began earlier.
  return run->monitor_count > 0 && steps > run->stall_limit ? steps - run->stall_limit : steps;
}

static ChunkLayout lay_out_chunk(const GroupRun *runs) {
  const Job *job = &runs->any_run->job;
  int64_t blocks = count_active(runs->group), wanted = 0;
  FOR_EACH_ACTIVE (place, runs->group)
    wanted = MAX(wanted, steps_wanted(run_of(runs->group, place, runs->kind)));
  size_t order_bytes = job->options.shuffle ? job->options.batch_size * sizeof(uint32_t) : 0; // of a step
  int64_t waves = (blocks - 1) / runs->multiprocessors + 1;
  int64_t cycles = leader_of(runs->group)->code.functions[runs->group->function].abi->cycles;
  int64_t fitting = MOST_PINNED_BYTES / blocks / (int64_t)(order_bytes + table_row_bytes(job->plan) + 1);
  int64_t most = MIN(MIN(fitting, MOST_CHUNK_STEPS), MOST_CYCLES_IN_A_LAUNCH / cycles / waves);

  ChunkLayout chunk = {.steps = MIN(wanted, MAX(most, 1)), .slot_bytes = slot_bytes(job->plan)};
  size_t snapshot_bytes = runs->any_run->monitor_count * sizeof(ScalerSnapshot);
  chunk.order_bytes = padded(chunk.steps * order_bytes);
  chunk.log_bytes = padded(2 * snapshot_bytes);
  chunk.result_bytes = chunk.log_bytes + padded(chunk.steps * table_row_bytes(job->plan));
  chunk.orders = padded(snapshot_bytes / sizeof(uint32_t) * sizeof(uint64_t));
  chunk.slots = chunk.orders + blocks * chunk.order_bytes;
  chunk.results = chunk.slots + blocks * chunk.slot_bytes;
  chunk.end = chunk.results + blocks * chunk.result_bytes;
  return chunk;
}

static void watch_variable(uint64_t *watches, const nncc_model *model, int variable, size_t field, size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(uint32_t))
    watches[(field + at) / sizeof(uint32_t)] = model->variant->placements[variable]->offset + at;
}

// So that the words that the kernel copies form a ScalerSnapshot for each scaler.
static void list_watches(uint64_t *watches, const nncc_model *model, const Run *run) {
  for (int w = 0; w < run->monitor_count; w++, watches += SNAPSHOT_WORDS) {
    const nncc_abi_scaler *scaler = run->monitors[w].scaler;
    for (size_t word = 0; word < SNAPSHOT_WORDS; word++) // the padding too
      watch_variable(watches, model, scaler->scale, word * sizeof(uint32_t), sizeof(float));
    watch_variable(watches, model, scaler->skipped_steps, offsetof(ScalerSnapshot, skipped_steps), sizeof(int64_t));
    watch_variable(watches, model, scaler->steps, offsetof(ScalerSnapshot, updates), sizeof(int64_t));
  }
}

// The rows of the next steps. The shuffler begins each epoch that they reach.
static void list_rows(uint32_t *order, nncc_model *model, const Run *run, int64_t steps) {
  const Job *job = &run->job;
  Shuffler *shuffler = &model->fit->shuffler;
  for (int64_t row = next_row(run); steps > 0; row = 0) {
    if (row == 0)
      shuffle_epochs(shuffler, model->seed, job->rows, 1);
    int64_t in_epoch = MIN(steps, steps_from_row(job, row));
    int64_t rows = MIN(in_epoch * job->options.batch_size, job->rows - row);
    memcpy(order, shuffler->order + row, rows * sizeof *order);
    order += rows;
    steps -= in_epoch;
  }
}

static void fill_slot(const GroupRun *runs, const ChunkLayout *chunk, int place, size_t block) {
  nncc_model *model = runs->group->models[place];
  const Run *run = run_of(runs->group, place, runs->kind);
  const Job *job = &run->job;
  const Mirror *mirror = &leader_of(runs->group)->group_steps;
  const Gpu *gpu = gpu_of(model);
  char *slot = mirror->pinned + chunk->slots + block * chunk->slot_bytes;
  size_t order = chunk->orders + block * chunk->order_bytes;
  CUdeviceptr log = mirror->device + chunk->results + block * chunk->result_bytes, cell = log + chunk->log_bytes;
  *(nncc_abi_instance *)slot = (nncc_abi_instance){
      .state = gpu->state,
      .scratch = gpu->scratch,
      .flag = !job->learns && model->variant->evaluating ? gpu->state + model->variant->evaluating->offset : 0,
      .watches = mirror->device,
      .log = log,
      .watch_count = (int64_t)run->monitor_count * SNAPSHOT_WORDS,
  };
  nncc_abi_run *abi = run_in_slot(slot);
  *abi = (nncc_abi_run){
      .batch_rows = job->options.batch_size,
      .total_rows = job->rows,
      .row = next_row(run),
      .order = job->options.shuffle ? mirror->device + order : 0,
      .end_step = (int32_t)MIN(chunk->steps, steps_wanted(run)),
      .check = job->options.callback != NULL, // which may have changed the indices
  };
  memcpy(abi->dynamic, job->sizes.dynamic, sizeof abi->dynamic);
  for (int a = 0; a < job->plan->argument_count; a++) {
    const Argument *argument = &job->plan->arguments[a];
    ports_of(abi)[a] = argument->is_scored ? (nncc_abi_port){cell, (int64_t)table_row_bytes(job->plan)}
                                           : (nncc_abi_port){.address = packed_address(&runs->data, model, a)};
    cell += table_cell_bytes(argument);
  }
  if (job->options.shuffle)
    list_rows((uint32_t *)(mirror->pinned + order), model, run, abi->end_step);
}

// After a chunk

// The rows of an output from `first` to the last that is done.
static nncc_status collect_output(const GroupRun *runs, const nncc_model *model, const Run *run, int a, int64_t first) {
  Slabs layout = slabs_at(&run->job.plan->arguments[a], &run->job.sizes);
  const Mirror *mirror = runs->data.mirror;
  size_t start = packed_offset(&runs->data, model, a), bytes = (run->progress.rows - first) * layout.row_bytes;
  for (int64_t slab = 0; slab < layout.slabs; slab++) {
    size_t at = (slab * run->job.rows + first) * layout.row_bytes;
    char *to = (char *)gpu_of(model)->on_host[a] + at;
    if (mirror->pinned)
      memcpy(to, mirror->pinned + start + at, bytes);
    else
      TRY(download(&leader_of(runs->group)->queue, to, mirror->device + start + at, bytes));
  }
  return NNCC_OK;
}

// How many epochs so many steps begin, from the run's present place.
static int64_t count_epochs(const Run *run, int64_t steps) {
  int64_t rest = next_row(run) > 0 ? steps_from_row(&run->job, next_row(run)) : 0;
  return steps > rest ? (steps - rest - 1) / steps_from_row(&run->job, 0) + 1 : 0;
}

static nncc_status complete_chunk(const GroupRun *runs, const ChunkLayout *chunk, int place, size_t block) {
  nncc_model *model = runs->group->models[place];
  Run *run = run_of(runs->group, place, runs->kind);
  const Plan *plan = run->job.plan;
  char *pinned = leader_of(runs->group)->group_steps.pinned;
  char *log = pinned + chunk->results + block * chunk->result_bytes;
  nncc_abi_run *abi = run_in_slot(pinned + chunk->slots + block * chunk->slot_bytes);
  if (run->job.options.shuffle) // epochs after a fault were never begun
    model->fit->shuffler.epochs -= count_epochs(run, abi->end_step) - count_epochs(run, abi->step);
  int64_t first = next_row(run);
  count_steps(run, log + chunk->log_bytes, &(Segments){1, &abi->end_step, (ScalerSnapshot *)log}, abi);
  for (int a = plan->function->input_count; abi->step > 0 && a < plan->argument_count; a++)
    if (gpu_of(model)->on_host[a])
      TRY(collect_output(runs, model, run, a, first));
  if (abi->status == NNCC_ABI_REFUSED)
    return report_refused_step(model, run);
  return abi->status ? report_fault(plan, abi->status) : NNCC_OK;
}

// Chunks

// With a callback, a run that has just reached its report would want the steps up to the next.
static bool has_reached_report(const Run *run) {
  const nncc_run_options *options = &run->job.options;
  bool ends_period = options->callback_steps > 0 && run->progress.steps % options->callback_steps == 0;
  return !goes_on(run) || (options->callback && (next_row(run) == 0 || ends_period));
}

static nncc_status take_chunk(const GroupRun *runs) {
  Group *group = runs->group;
  Gpu *leader = leader_of(group);
  Queue *queue = &leader->queue;
  Mirror *mirror = &leader->group_steps;
  ChunkLayout chunk = lay_out_chunk(runs);
  TRY(reserve_mirror(leader, mirror, chunk.end, true));
  list_watches((uint64_t *)mirror->pinned, group->models[0], runs->any_run);
  size_t block = 0;
  FOR_EACH_ACTIVE (place, group)
    fill_slot(runs, &chunk, place, block++);
  TRY(upload(queue, mirror->device, mirror->pinned, chunk.results));
  TRY(launch_blocks(group, group->function, mirror->device + chunk.slots));
  TRY(download(queue, mirror->pinned + chunk.slots, mirror->device + chunk.slots, chunk.end - chunk.slots));
  const Packing *data = &runs->data;
  if (data->mirror->pinned)
    TRY(download(queue, data->mirror->pinned + data->outputs_at, data->mirror->device + data->outputs_at,
                 data->output_bytes));
  TRY(finish_work(queue));

  block = 0;
  FOR_EACH_ACTIVE (place, group)
    settle_run(group, place, runs->kind, complete_chunk(runs, &chunk, place, block++));
  TRY(finish_work(queue)); // if the outputs are too large for pinned memory
  FOR_EACH_ACTIVE (place, group) {
    const Run *run = run_of(group, place, runs->kind);
    member_of(group, place)->is_active = !has_reached_report(run) && !find_stall(run);
  }
  return NNCC_OK;
}

static nncc_status take_chunks(GroupRun *runs) {
  Gpu *leader = leader_of(runs->group);
  Packing *data = &runs->data;
  TRY(CUDA(cuDeviceGetAttribute, &runs->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, leader->device));
  plan_packing(runs->group, data);
  size_t bytes = data->input_bytes + data->output_bytes;
  TRY(reserve_mirror(leader, data->mirror, bytes, bytes <= MOST_PINNED_BYTES));
  TRY(pack_inputs(runs->group, data));
  if (data->mirror->pinned)
    TRY(upload(&leader->queue, data->mirror->device, data->mirror->pinned, data->input_bytes));
  while (count_active(runs->group) > 0)
    TRY(take_chunk(runs));
  return NNCC_OK;
}

// The arrays go up anew each time, as a callback may have changed them, or used the mirror for a run of its own.
nncc_status take_group_steps(Group *group, const void *context) {
  Gpu *leader = leader_of(group);
  GroupRun runs = {.group = group, .kind = *(const RunKind *)context};
  FOR_EACH_ACTIVE (place, group) {
    runs.any_run = run_of(group, place, runs.kind);
    member_of(group, place)->inputs = runs.any_run->job.inputs;
    member_of(group, place)->outputs = runs.any_run->job.outputs;
  }
  if (!runs.any_run)
    return NNCC_OK;
  runs.data = (Packing){.function = group->function, .sizes = &runs.any_run->job.sizes, .mirror = &leader->group_data};
  nncc_status status = take_chunks(&runs);
  if (!leader->group_data.pinned && (!leader->queue.is_busy || drain(&leader->queue))) // too large to keep
    free_mirror(&leader->group_data);
  return status;
}
