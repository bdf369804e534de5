// The steps of a run on several ranks. Each has the whole arrays and the same order, and reads only its share of each
// batch: with batches of 4, rank 1 has rows 4 to 7 of the first 8 or more.
#include "fit/fit.h"
#include "common/arithmetic.h"
#include "common/crc.h"
#include "core/inputs.h"
#include "cuda/gpu.h"
#include "fit/gather.h"
#include "platform/float_mode.h"
#include "world.h"

#include <string.h>

// A larger array is compared by samples, as it may be mapped from a file.
enum { MOST_COMPARED_BYTES = 32 << 20, SAMPLES = 64, SAMPLE_BYTES = 1024 };

static Stance stance_in(const nncc_model *model, const Job *job, Act act, nncc_status status) {
  return (Stance){act, (int32_t)(job->plan - model->plans), status, 0, 0, 0};
}

static size_t array_bytes(const Job *job, int argument) {
  return bytes_at(&job->plan->arguments[argument], &job->sizes);
}

// Shares

typedef struct {
  int64_t first; // in the epoch
  CallSizes sizes;
} Share;

static Share share_of(const nncc_model *model, const Job *job, int64_t first) {
  int64_t each = job->options.batch_size / model->info.ranks;
  Share share = {first + model->info.rank * each, job->sizes};
  share.sizes.rows = MAX(MIN(job->rows - share.first, each), 0);
  return share;
}

// An array is read in place if that is possible.
static const void *take_share(const World *world, const Job *job, int input, const Share *share,
                              const uint32_t *order) {
  const char *array = job->inputs[input];
  Slabs slabs = slabs_at(&job->plan->arguments[input], &job->sizes);
  int64_t rows = share->sizes.rows;
  if (!slabs.slabs || !rows)
    return array;
  if (slabs.slabs == 1 && !order)
    return array + share->first * slabs.row_bytes;
  char *room = world->staging + staging_offset(job->plan, input);
  for (int64_t slab = 0; slab < slabs.slabs; slab++, array += job->rows * slabs.row_bytes)
    if (order)
      gather_rows(room + slab * rows * slabs.row_bytes, array, slabs.row_bytes, order + share->first, rows);
    else
      memcpy(room + slab * rows * slabs.row_bytes, array + share->first * slabs.row_bytes, rows * slabs.row_bytes);
  return room;
}

static void store_share(const World *world, const Job *job, int argument, const Share *share) {
  Slabs slabs = slabs_at(&job->plan->arguments[argument], &job->sizes);
  const char *from = world->staging + staging_offset(job->plan, argument);
  size_t bytes = share->sizes.rows * slabs.row_bytes;
  for (int64_t slab = 0; bytes && slab < slabs.slabs; slab++)
    memcpy((char *)array_of(job, argument) + (slab * job->rows + share->first) * slabs.row_bytes, from + slab * bytes,
           bytes);
}

// Before the run

static uint32_t hash_array(const char *array, size_t bytes) {
  if (bytes <= MOST_COMPARED_BYTES)
    return extend_crc(0, array, bytes);
  uint32_t hash = 0;
  for (size_t sample = 0; sample < SAMPLES; sample++)
    hash = extend_crc(hash, array + (bytes - SAMPLE_BYTES) / (SAMPLES - 1) * sample, SAMPLE_BYTES);
  return hash;
}

static nncc_status compare_options(const nncc_model *model, const Run *run) {
  static const char *const names[] = {"number of rows",
                                      "batch size",
                                      "number of epochs",
                                      "choice of shuffling",
                                      "choice of training",
                                      "step to resume from",
                                      "number of shuffled epochs so far"};
  const Job *job = &run->job;
  const uint64_t values[] = {
      job->rows,   job->options.batch_size, job->options.epochs,        job->options.shuffle != 0,
      job->learns, run->progress.steps,     model->fit->shuffler.epochs};
  int place = 0;
  TRY(compare_with_first(world_of(model), values, sizeof values / sizeof *values, &place));
  return place < 0
             ? NNCC_OK
             : FAIL(NNCC_ERROR_RANKS, "%s: the %s differs from rank 0's", job->plan->function->name, names[place]);
}

static nncc_status compare_arrays(World *world, const Job *job) {
  const Plan *plan = job->plan;
  int inputs = plan->function->input_count, place = 0;
  for (int a = 0; a < plan->argument_count; a++)
    world->hashes[a] = a < inputs ? hash_array(job->inputs[a], array_bytes(job, a)) : array_of(job, a) != NULL;
  TRY(compare_with_first(world, world->hashes, plan->argument_count, &place));
  if (place < 0)
    return NNCC_OK;
  return FAIL(NNCC_ERROR_RANKS,
              place < inputs ? "%s: input %s has other values than rank 0's; every rank must have all of the same data"
                             : "%s: output %s must be collected on every rank, or on none",
              plan->function->name, plan->arguments[place].tensor->name);
}

static nncc_status check_on_host(nncc_model *model, const Job *job) {
  for (int a = 0; model->variant->device && a < job->plan->argument_count; a++) {
    const void *array = array_of(job, a);
    if (array)
      TRY(fetch_from_gpu(model, &array, NULL, 0));
    if (array != array_of(job, a))
      return FAIL(NNCC_ERROR_UNSUPPORTED, "%s: with several ranks, the array for %s must be in the host's memory",
                  job->plan->function->name, job->plan->arguments[a].tensor->name);
  }
  return NNCC_OK;
}

// Each rank checks its share of the batches in order. The whole arrays are read only to name a bad element's place.
static nncc_status check_own_indices(const nncc_model *model, const Job *job) {
  World *world = world_of(model);
  const nncc_abi_function *function = job->plan->function;
  for (int64_t first = 0; function->rule_count && first < job->rows; first += job->options.batch_size) {
    Share share = share_of(model, job, first);
    for (int r = 0; r < function->rule_count; r++)
      world->inputs[function->rules[r]->input] = take_share(world, job, function->rules[r]->input, &share, NULL);
    if (share.sizes.rows && check_indices(job->plan, world->inputs, &share.sizes) != NNCC_OK)
      return check_indices(job->plan, job->inputs, &job->sizes);
  }
  return NNCC_OK;
}

static int go_on(const nncc_progress *progress, void *context) { return (void)progress, (void)context, 0; }

// It is enough that one rank has a callback. All pause for it.
static nncc_status adopt_callbacks(const World *world, Job *job) {
  const Stance *first = NULL;
  for (const Stance *stance = world->stances; stance < world->stances + world->count; stance++) {
    first = !first && stance->flag ? stance : first;
    if (stance->flag && stance->number != first->number)
      return FAIL(NNCC_ERROR_RANKS, "%s: the ranks that have a callback differ in callback_steps",
                  job->plan->function->name);
  }
  if (first && !job->options.callback) {
    job->options.callback = go_on;
    job->options.callback_steps = first->number;
  }
  return NNCC_OK;
}

static nncc_status agree_to_begin(nncc_model *model, Run *run, const Job *job, nncc_status status) {
  World *world = world_of(model);
  Stance stance = stance_in(model, job, RUNNING, status == NNCC_OK ? check_on_host(model, job) : status);
  stance.flag = job->options.callback != NULL;
  stance.number = job->options.callback_steps;
  TRY(confer(world, stance));
  TRY(adopt_callbacks(world, &run->job));
  TRY(confer(world, stance_in(model, job, RUNNING, compare_options(model, run))));
  TRY(confer(world, stance_in(model, job, RUNNING, compare_arrays(world, job))));
  return confer(world, stance_in(model, job, RUNNING, check_own_indices(model, job)));
}

// The run

static nncc_status begin_run(nncc_model *model, Run *run) {
  (void)model;
  const Job *job = &run->job;
  for (int a = job->plan->function->input_count; a < job->plan->argument_count; a++)
    if (array_of(job, a)) // so that the ranks' shares can be joined by "or"
      memset((void *)array_of(job, a), 0, array_bytes(job, a));
  return NNCC_OK;
}

static nncc_status join_outputs(World *world, const Job *job) {
  for (int a = job->plan->function->input_count; a < job->plan->argument_count; a++)
    if (array_of(job, a))
      TRY(combine_bits(world, (void *)array_of(job, a), array_bytes(job, a)));
  return NNCC_OK;
}

static nncc_status read_scaler(nncc_model *model, const nncc_abi_scaler *scaler, ScalerSnapshot *snapshot) {
  const nncc_tensor_info *const *variables = model->info.variables;
  TRY(nncc_get(model, variables[scaler->scale]->name, &snapshot->scale, sizeof snapshot->scale));
  TRY(nncc_get(model, variables[scaler->skipped_steps]->name, &snapshot->skipped_steps,
               sizeof snapshot->skipped_steps));
  return nncc_get(model, variables[scaler->steps]->name, &snapshot->updates, sizeof snapshot->updates);
}

static nncc_status call_on_share(nncc_model *model, Run *run, const Share *share, const uint32_t *order) {
  World *world = world_of(model);
  const Job *job = &run->job;
  Plan *plan = &model->plans[job->plan - model->plans];
  int inputs = plan->function->input_count;
  for (int i = 0; i < inputs; i++)
    world->inputs[i] = take_share(world, job, i, share, order);
  for (int a = inputs; a < plan->argument_count; a++) {
    char *room = world->staging + staging_offset(plan, a);
    run->scores.values[a - inputs] = room;
    world->outputs[a - inputs] = plan->arguments[a].is_scored || array_of(job, a) ? room : NULL;
  }
  plan->gives_internal_outputs = true;
  nncc_status status =
      step_together(model, plan, &share->sizes, world->inputs, world->outputs, job->options.batch_size, NNCC_OK);
  plan->gives_internal_outputs = false;
  return status;
}

static nncc_status take_step(nncc_model *model, Run *run) {
  const Job *job = &run->job;
  Shuffler *shuffler = &model->fit->shuffler;
  ScalerSnapshot before[run->monitor_count + 1], after;
  for (int s = 0; s < run->monitor_count; s++)
    TRY(read_scaler(model, run->monitors[s].scaler, &before[s]));
  bool begins_order = job->options.shuffle && next_row(run) == 0;
  shuffle_epochs(shuffler, model->seed, job->rows, begins_order);
  Share share = share_of(model, job, next_row(run));
  nncc_status status = call_on_share(model, run, &share, job->options.shuffle ? shuffler->order : NULL);
  if (status != NNCC_OK && status != NNCC_ERROR_FAULT) {
    shuffler->epochs -= begins_order;
    return status;
  }
  for (int a = job->plan->function->input_count; a < job->plan->argument_count; a++)
    if (array_of(job, a))
      store_share(world_of(model), job, a, &share);
  for (int s = 0; s < run->monitor_count; s++) {
    TRY(read_scaler(model, run->monitors[s].scaler, &after));
    FloatMode callers_mode = enter_step_mode();
    count_skips(run, s, &before[s], &after, 1);
    set_float_mode(callers_mode);
  }
  FloatMode callers_mode = enter_step_mode();
  count_step(run, status != NNCC_OK);
  set_float_mode(callers_mode);
  return status;
}

static nncc_status set_evaluating(nncc_model *model, const Run *run, bool is_on) {
  const nncc_abi_placement *flag = model->variant->evaluating;
  return flag && !run->job.learns && !model->ranks->is_lost ? set_hidden(model, flag, &is_on, sizeof is_on) : NNCC_OK;
}

static nncc_status take_steps(nncc_model *model, Run *run, int64_t count) {
  nncc_status status = set_evaluating(model, run, true);
  for (; status == NNCC_OK && count > 0 && !find_stall(run); count--)
    status = take_step(model, run);
  TRY(set_evaluating(model, run, false));
  bool has_run = status == NNCC_OK || status == NNCC_ERROR_FAULT;
  if (has_run && (status != NNCC_OK || run->progress.rows == run->job.rows))
    TRY(join_outputs(world_of(model), &run->job));
  return status;
}

static nncc_status agree_to_stop(nncc_model *model, Run *run) {
  World *world = world_of(model);
  if (!run->job.options.callback)
    return NNCC_OK;
  Stance stance = stance_in(model, &run->job, REPORTING, NNCC_OK);
  stance.flag = run->progress.stopped;
  TRY(confer(world, stance));
  for (int rank = 0; rank < world->count; rank++)
    run->progress.stopped |= world->stances[rank].flag;
  return run->progress.stopped ? join_outputs(world, &run->job) : NNCC_OK;
}

const Runner ranks_runner = {
    .begin_run = begin_run, .take_steps = take_steps, .agree_to_begin = agree_to_begin, .agree_to_stop = agree_to_stop};
