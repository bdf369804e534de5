// A chunk is the steps of a run that are queued between two waits. The GPU finds each batch by itself, and writes each
// step's scored outputs into a table after the run. The host then adds those up, as the CPU back end does.
#include "steps.h"

#include "common/arithmetic.h"
#include "core/step.h"
#include "cuda/gpu.h"
#include "cuda/run_layout.h"
#include "dataset.h"
#include "platform/float_mode.h"
#include "segments.h"
#include <string.h>

typedef struct {
  int64_t steps;
  int64_t orders; // the shuffled epochs that it begins
} Chunk;

static Chunk choose_chunk(const nncc_model *model, const Run *run, int64_t wanted) {
  const Job *job = &run->job;
  Chunk chunk = {.steps = MIN(wanted, most_chunk_steps(job->plan))};
  const nncc_abi_sequence *sequence = sequence_of(model, job->plan)->abi;
  if (sequence->loops)
    chunk.steps = MIN(chunk.steps, MAX(MOST_CYCLES_IN_A_LAUNCH / sequence->cycles, 1));
  // Steps after a refused one still compute, on the inputs that it copied. A short batch would leave them too few rows.
  else if (job->options.callback && next_batch_rows(run) < MIN(job->options.batch_size, job->rows))
    chunk.steps = 1;
  int64_t in_epoch = steps_from_row(job, next_row(run)), window_rows = dataset_of(model, run)->window_rows;
  if (window_rows)
    chunk.steps = MIN(chunk.steps, MIN(in_epoch, window_rows / job->options.batch_size));
  if (!job->options.shuffle)
    return chunk;
  // Whole epochs or part of one, so that the current order is always the first on the device.
  int64_t epochs = 1;
  if (next_row(run) == 0 && chunk.steps > in_epoch)
    epochs = MIN(chunk.steps / in_epoch, dataset_of(model, run)->order_count);
  return (Chunk){MIN(chunk.steps, epochs * in_epoch), next_row(run) == 0 ? epochs : 0};
}

static void describe_chunk(const nncc_model *model, const Run *run, bool is_gathered, int32_t end_step,
                           nncc_abi_run *abi) {
  const Job *job = &run->job;
  const Dataset *dataset = dataset_of(model, run);
  *abi = (nncc_abi_run){
      .batch_rows = job->options.batch_size,
      .total_rows = dataset->rows,
      .row = next_row(run) - dataset->first_row,
      .order = job->options.shuffle && !is_gathered ? dataset->orders + next_row(run) * sizeof(uint32_t) : 0,
      .end_step = end_step,
      .check = job->options.callback != NULL, // which may have changed the indices
  };
  memcpy(abi->dynamic, job->sizes.dynamic, sizeof abi->dynamic);
  nncc_abi_port *ports = ports_of(abi);
  CUdeviceptr cell = gpu_of(model)->run + run_bytes(job->plan);
  int64_t stride = (int64_t)table_row_bytes(job->plan);
  for (int a = 0; a < job->plan->argument_count; a++) {
    const Argument *argument = &job->plan->arguments[a];
    ports[a] = argument->is_scored ? (nncc_abi_port){cell, stride} : (nncc_abi_port){.address = dataset->arrays[a]};
    cell += table_cell_bytes(argument);
  }
}

void count_steps(Run *run, const char *cell, const Segments *segments, const nncc_abi_run *abi) {
  const Plan *plan = run->job.plan;
  FloatMode callers_mode = enter_step_mode();
  count_segments(run, segments, abi->step);
  for (int step = 1; step <= abi->step; step++) {
    for (int a = plan->function->input_count; a < plan->argument_count; cell += table_cell_bytes(&plan->arguments[a++]))
      run->scores.values[a - plan->function->input_count] = cell;
    count_step(run, step == abi->step && abi->status > 0);
  }
  set_float_mode(callers_mode);
}

static nncc_status take_chunk(nncc_model *model, Run *run, const Chunk *chunk) {
  Gpu *gpu = gpu_of(model);
  Queue *queue = &gpu->queue;
  const Job *job = &run->job;
  size_t bytes = run_bytes(job->plan) + chunk->steps * table_row_bytes(job->plan);
  bool is_gathered = false;
  shuffle_epochs(&model->fit->shuffler, model->seed, job->rows, chunk->orders);
  TRY(supply_steps(model, run, chunk->steps, &is_gathered));
  if (!dataset_of(model, run)->window_rows)
    TRY(upload(queue, dataset_of(model, run)->orders, model->fit->shuffler.order,
               chunk->orders * job->rows * sizeof(uint32_t)));

  char *room = NULL;
  TRY(reserve_pinned(queue, padded(bytes) + segment_bytes(job->plan), &room));
  nncc_abi_run *abi = (nncc_abi_run *)room;
  Segments segments = divide_chunk(run, (int32_t)chunk->steps, room + padded(bytes));
  describe_chunk(model, run, is_gathered, segments.ends[0], abi);
  TRY(upload(queue, gpu->run, room, run_bytes(job->plan)));
  TRY(launch_segments(model, run, &segments));
  TRY(download(queue, room, gpu->run, bytes));
  TRY(finish_work(queue));

  int64_t first = next_row(run), last_epoch = run->progress.epoch + chunk->orders;
  count_steps(run, room + run_bytes(job->plan), &segments, abi);
  if (job->options.shuffle) // epochs after a fault were never begun
    model->fit->shuffler.epochs -= last_epoch - run->progress.epoch;
  if (abi->step > 0)
    TRY(download_rows(model, run, first));
  if (abi->status == NNCC_ABI_REFUSED)
    return report_refused_step(model, run);
  return abi->status ? report_fault(job->plan, abi->status) : NNCC_OK;
}

static nncc_status take_chunks(nncc_model *model, Run *run, int64_t count) {
  while (count > 0 && !find_stall(run)) {
    TRY(revisit_arrays(model, run));
    Chunk chunk = choose_chunk(model, run, count);
    TRY(take_chunk(model, run, &chunk));
    count -= chunk.steps;
  }
  return NNCC_OK;
}

nncc_status take_gpu_steps(nncc_model *model, Run *run, int64_t count) {
  if (run->job.learns || !model->variant->evaluating)
    return take_chunks(model, run, count);
  Gpu *gpu = gpu_of(model);
  CUdeviceptr evaluating = gpu->state + model->variant->evaluating->offset;
  TRY(CUDA(cuMemsetD8Async, evaluating, 1, 1, gpu->queue.stream));
  nncc_status status = take_chunks(model, run, count);
  gpu->queue.is_busy = true;
  CUresult result = driver.cuMemsetD8Async(evaluating, 0, 1, gpu->queue.stream);
  return status == NNCC_OK ? check_result("cuMemsetD8Async", result) : status;
}
