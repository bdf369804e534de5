// A stretch is the steps of a run between two waits. The device finds each batch by itself, and leaves each step's
// scored outputs in a table after the run. The host adds those up afterwards, just as it does on x86.
#include "platform/float_mode.h"
#include "cuda/gpu.h"
#include "segments.h"
#include "core/step.h"

enum { MOST_STEPS = 4096, MOST_TABLE_BYTES = 4 << 20 };

typedef struct {
  int64_t steps;
  int64_t orders; // the shuffled epochs that it begins
} Stretch;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Of a step's row in the table.
static size_t cell_bytes(const Argument *output) {
  return output->is_scored ? output->bytes + -output->bytes % sizeof(int64_t) : 0;
}

static size_t row_bytes(const Plan *plan) {
  size_t bytes = 0;
  for (int a = plan->function->input_count; a < plan->argument_count; a++)
    bytes += cell_bytes(&plan->arguments[a]);
  return bytes;
}

static int64_t most_steps(const Plan *plan) {
  return least(MOST_STEPS, 1 + MOST_TABLE_BYTES / ((int64_t)row_bytes(plan) + 1));
}

size_t most_table_bytes(const Plan *plan) { return most_steps(plan) * row_bytes(plan); }

// A GPU that drives a display ends a kernel after about two seconds. This many cycles are about a tenth of that.
static int64_t most_steps_in_a_launch(const nncc_abi_sequence *sequence) {
  int64_t steps = (INT64_C(1) << 28) / sequence->cycles;
  return steps > 0 ? steps : 1;
}

static Stretch choose_stretch(const nncc_model *model, const Run *run, int64_t wanted) {
  const Job *job = &run->job;
  Stretch stretch = {.steps = least(wanted, most_steps(job->plan))};
  const nncc_abi_sequence *sequence = sequence_of(model, job->plan)->abi;
  if (sequence->loops)
    stretch.steps = least(stretch.steps, most_steps_in_a_launch(sequence));
  if (!job->options.shuffle)
    return stretch;
  // Whole epochs or part of one, so that the order in hand is always the first on the device.
  int64_t in_epoch = steps_from_row(job, next_row(run));
  int64_t epochs = 1;
  if (next_row(run) == 0 && stretch.steps > in_epoch)
    epochs = least(stretch.steps / in_epoch, dataset_of(model, run)->order_count);
  return (Stretch){least(stretch.steps, epochs * in_epoch), next_row(run) == 0 ? epochs : 0};
}

static void describe_stretch(const nncc_model *model, const Run *run, bool is_gathered, int32_t end_step,
                             nncc_abi_run *abi) {
  const Job *job = &run->job;
  const Dataset *dataset = dataset_of(model, run);
  *abi = (nncc_abi_run){
      .batch_rows = job->options.batch_size,
      .total_rows = job->rows,
      .row = next_row(run),
      .order = job->options.shuffle && !is_gathered ? dataset->orders + next_row(run) * sizeof(uint32_t) : 0,
      .end_step = end_step,
      .check = job->options.callback != NULL, // which may have changed the indices
  };
  nncc_abi_port *ports = ports_of(abi);
  CUdeviceptr cell = model->gpu->run + run_bytes(job->plan);
  int64_t stride = (int64_t)row_bytes(job->plan);
  for (int a = 0; a < job->plan->argument_count; a++) {
    const Argument *argument = &job->plan->arguments[a];
    ports[a] = argument->is_scored ? (nncc_abi_port){cell, stride} : (nncc_abi_port){.address = dataset->arrays[a]};
    cell += cell_bytes(argument);
  }
}

// Only the last step can have failed.
static void count_steps(Run *run, const char *cell, const Spans *spans, const nncc_abi_run *abi) {
  const Plan *plan = run->job.plan;
  FloatMode callers_mode = enter_step_mode();
  count_spans(run, spans, abi->step);
  for (int step = 1; step <= abi->step; step++) {
    for (int a = plan->function->input_count; a < plan->argument_count; cell += cell_bytes(&plan->arguments[a++]))
      run->scores.values[a - plan->function->input_count] = cell;
    count_step(run, step == abi->step && abi->status > 0);
  }
  set_float_mode(callers_mode);
}

static nncc_status take_stretch(nncc_model *model, Run *run, const Stretch *stretch) {
  Gpu *gpu = model->gpu;
  Queue *queue = &gpu->queue;
  const Job *job = &run->job;
  size_t bytes = run_bytes(job->plan) + stretch->steps * row_bytes(job->plan);
  bool is_gathered = false;
  shuffle_epochs(&model->shuffler, model->seed, job->rows, stretch->orders);
  TRY(supply_steps(model, run, stretch->steps, &is_gathered));
  TRY(upload(queue, dataset_of(model, run)->orders, model->shuffler.order,
             stretch->orders * job->rows * sizeof(uint32_t)));

  char *room = NULL;
  TRY(reserve_pinned(queue, padded(bytes) + span_bytes(job->plan), &room));
  nncc_abi_run *abi = (nncc_abi_run *)room;
  Spans spans = divide_stretch(run, (int32_t)stretch->steps, room + padded(bytes));
  describe_stretch(model, run, is_gathered, spans.ends[0], abi);
  TRY(upload(queue, gpu->run, room, run_bytes(job->plan)));
  TRY(launch_spans(model, run, &spans));
  TRY(download(queue, room, gpu->run, bytes));
  TRY(finish_work(queue));

  int64_t first = next_row(run), last_epoch = run->progress.epoch + stretch->orders;
  count_steps(run, room + run_bytes(job->plan), &spans, abi);
  if (job->options.shuffle) // epochs after a fault were never begun
    model->shuffler.epochs -= last_epoch - run->progress.epoch;
  if (abi->step > 0)
    TRY(download_rows(model, run, first));
  if (abi->status == NNCC_ABI_REFUSED)
    return report_refused_step(model, run);
  return abi->status ? report_fault(job->plan, abi->status) : NNCC_OK;
}

static nncc_status take_stretches(nncc_model *model, Run *run, int64_t count) {
  while (count > 0 && !find_stall(run)) {
    Stretch stretch = choose_stretch(model, run, count);
    TRY(take_stretch(model, run, &stretch));
    count -= stretch.steps;
  }
  return NNCC_OK;
}

nncc_status take_gpu_steps(nncc_model *model, Run *run, int64_t count) {
  if (run->job.learns || !model->variant->evaluating)
    return take_stretches(model, run, count);
  Gpu *gpu = model->gpu;
  CUdeviceptr evaluating = gpu->state + model->variant->evaluating->offset;
  TRY(CUDA(cuMemsetD8Async, evaluating, 1, 1, gpu->queue.stream));
  nncc_status status = take_stretches(model, run, count);
  gpu->queue.is_busy = true;
  CUresult result = driver.cuMemsetD8Async(evaluating, 0, 1, gpu->queue.stream);
  return status == NNCC_OK ? check_result("cuMemsetD8Async", result) : status;
}
