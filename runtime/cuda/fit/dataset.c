// An array that is on the device already is used where it lies. The others get room there for the length of the run.
// They go up once, unless a callback may change them. Then each row goes up just before the steps that take it.
#include "dataset.h"

#include "common/arithmetic.h"
#include "core/inputs.h"
#include "cuda/buffers.h"
#include "fit/gather.h"

enum { MOST_ROWS_AHEAD = 1 << 20 }; // in the orders of short epochs that one launch may take together
enum { GATHERS_IN_FLIGHT = 4 };     // that fit in the pinned memory, so that gathering overlaps uploading

Dataset *dataset_of(const nncc_model *model, const Run *run) {
  return run == model->fit->training ? &gpu_of(model)->fit : &gpu_of(model)->evaluation;
}

static int64_t count_orders(const Job *job) {
  if (!job->options.shuffle)
    return 0;
  int64_t most = job->options.callback || job->rows > MOST_ROWS_AHEAD ? 1 : MOST_ROWS_AHEAD / job->rows;
  return job->options.epochs < most ? job->options.epochs : most;
}

// Gives the bytes that it takes, or SIZE_MAX. Without a block it only measures.
static size_t lay_out(Dataset *dataset, const Gpu *gpu, const Job *job) {
  size_t used = padded(dataset->order_count * job->rows * sizeof(uint32_t));
  dataset->orders = dataset->block;
  for (int a = 0; a < job->plan->argument_count; a++) {
    bool is_hosts = array_of(job, a) && !gpu->on_device[a];
    dataset->arrays[a] = is_hosts ? dataset->block + used : (uintptr_t)gpu->on_device[a];
    if (is_hosts && __builtin_add_overflow(used, padded(bytes_at(&job->plan->arguments[a], &job->sizes)), &used))
      return SIZE_MAX;
  }
  return used;
}

static nncc_status find_arrays(Gpu *gpu, const Job *job) {
  TRY(locate_arguments(gpu, job->plan, job->inputs, job->outputs));
  return gpu->queue.first ? finish_work(&gpu->queue) : NNCC_OK; // queued steps may have outputs for these arrays
}

nncc_status check_arrays(Gpu *gpu, const Job *job) {
  TRY(find_arrays(gpu, job));
  TRY(check_indices(job->plan, gpu->on_host, &job->sizes));
  return check_indices_on_device(gpu, job->plan, &job->sizes);
}

// For the arrays as they were last found. A block of the right size is kept.
static nncc_status make_room(nncc_model *model, const Run *run) {
  Gpu *gpu = gpu_of(model);
  Dataset *dataset = dataset_of(model, run);
  const Job *job = &run->job;
  size_t bytes = lay_out(dataset, gpu, job);
  if (bytes == 0 || (dataset->block && bytes == dataset->bytes))
    return NNCC_OK;
  free_on_device(&dataset->block);
  TRY(allocate_on_device(gpu, "data; a run keeps all its arrays there, so give it fewer rows at a time", bytes,
                         &dataset->block));
  dataset->bytes = bytes;
  lay_out(dataset, gpu, job);
  if (job->options.shuffle && next_row(run) > 0) // within an epoch
    TRY(upload(&gpu->queue, dataset->orders, model->fit->shuffler.order, job->rows * sizeof(uint32_t)));
  return NNCC_OK;
}

// The host's array for an input, and its room on the device.
typedef struct {
  const Argument *input;
  const char *from;
  CUdeviceptr to;
  const CallSizes *sizes;
} Transfer;

static nncc_status upload_rows(Queue *queue, const Transfer *array, int64_t first, int64_t count) {
  const Argument *input = array->input;
  if (count == array->sizes->rows || input->batch_dims == 0)
    return upload(queue, array->to, array->from, bytes_at(input, array->sizes));
  Slabs layout = slabs_at(input, array->sizes);
  for (int64_t slab = 0; slab < layout.slabs; slab++) {
    size_t at = (slab * array->sizes->rows + first) * layout.row_bytes;
    TRY(upload(queue, array->to + at, array->from + at, count * layout.row_bytes));
  }
  return NNCC_OK;
}

// Row i on the device becomes row order[i] of the host's. They go through the pinned memory, in pieces that fit.
static nncc_status upload_gathered(Queue *queue, const Transfer *array, const uint32_t *order, int64_t first,
                                   int64_t count) {
  Slabs layout = slabs_at(array->input, array->sizes);
  size_t row_bytes = layout.row_bytes;
  int64_t most = MAX((int64_t)(queue->capacity / GATHERS_IN_FLIGHT / row_bytes), 1), end = first + count;
  for (int64_t slab = 0; slab < layout.slabs; slab++)
    for (int64_t row = first; row < end; row += most) {
      int64_t rows = MIN(most, end - row);
      size_t start = slab * array->sizes->rows * row_bytes;
      char *room = NULL;
      TRY(reserve_pinned(queue, padded(rows * row_bytes), &room));
      gather_rows(room, array->from + start, row_bytes, order + row, rows);
      TRY(upload(queue, array->to + start + row * row_bytes, room, rows * row_bytes));
    }
  return NNCC_OK;
}

static nncc_status upload_inputs(nncc_model *model, const Run *run, const uint32_t *order, int64_t first,
                                 int64_t count) {
  Gpu *gpu = gpu_of(model);
  const Job *job = &run->job;
  for (int i = 0; i < job->plan->function->input_count; i++) {
    Transfer array = {&job->plan->arguments[i], job->inputs[i], dataset_of(model, run)->arrays[i], &job->sizes};
    if (!gpu->on_device[i])
      TRY(order && array.input->batch_dims ? upload_gathered(&gpu->queue, &array, order, first, count)
                                           : upload_rows(&gpu->queue, &array, first, count));
  }
  return NNCC_OK;
}

nncc_status prepare_dataset(nncc_model *model, const Run *run) {
  Dataset *dataset = dataset_of(model, run);
  const Job *job = &run->job;
  TRY(check_arrays(gpu_of(model), job)); // a step's own check would come after others had run
  dataset->order_count = count_orders(job);
  TRY(reserve_order(&model->fit->shuffler, dataset->order_count * job->rows));
  free_on_device(&dataset->block);
  TRY(make_room(model, run));
  return job->options.callback ? NNCC_OK : upload_inputs(model, run, NULL, 0, job->rows);
}

static bool has_rows_on_device(const Gpu *gpu, const Plan *plan) {
  for (int i = 0; i < plan->function->input_count; i++)
    if (gpu->on_device[i] && plan->arguments[i].batch_dims)
      return true;
  return false;
}

nncc_status supply_steps(nncc_model *model, const Run *run, int64_t steps, bool *gathers) {
  const Job *job = &run->job;
  *gathers = false;
  if (!job->options.callback)
    return NNCC_OK;
  TRY(find_arrays(gpu_of(model), job)); // the callback may have put others in their place
  TRY(make_room(model, run));
  int64_t first = next_row(run), count = MIN(steps * job->options.batch_size, job->rows - first);
  if (!job->options.shuffle || count == job->rows)
    return upload_inputs(model, run, NULL, first, count);
  if (has_rows_on_device(gpu_of(model), job->plan)) // one order serves all inputs, and those cannot be gathered here
    return upload_inputs(model, run, NULL, 0, job->rows);
  *gathers = true;
  return upload_inputs(model, run, model->fit->shuffler.order, first, count);
}

nncc_status report_refused_step(nncc_model *model, const Run *run) {
  TRY(check_arrays(gpu_of(model), &run->job));
  return report_refusal(run->job.plan);
}

static nncc_status download_output(Queue *queue, const Run *run, int a, CUdeviceptr array, int64_t first) {
  const Job *job = &run->job;
  const Argument *output = &job->plan->arguments[a];
  char *callers = (char *)array_of(job, a);
  int64_t rows = run->progress.rows - first;
  if (rows == job->rows)
    return download(queue, callers, array, bytes_at(output, &job->sizes));
  Slabs layout = slabs_at(output, &job->sizes);
  for (int64_t slab = 0; slab < layout.slabs; slab++) {
    size_t at = (slab * job->rows + first) * layout.row_bytes;
    TRY(download(queue, callers + at, array + at, rows * layout.row_bytes));
  }
  return NNCC_OK;
}

nncc_status download_rows(nncc_model *model, const Run *run, int64_t first) {
  const Dataset *dataset = dataset_of(model, run);
  const Plan *plan = run->job.plan;
  for (int a = plan->function->input_count; a < plan->argument_count; a++)
    if (dataset->arrays[a] != (uintptr_t)array_of(&run->job, a))
      TRY(download_output(&gpu_of(model)->queue, run, a, dataset->arrays[a], first));
  return finish_work(&gpu_of(model)->queue);
}
