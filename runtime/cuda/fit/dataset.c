// An array that is on the device already is used where it lies. The others get room there for the length of the run.
// They go up once, unless a callback may change them. Then each row goes up just before the steps that take it.
//
// If the host's arrays do not fit, the device gets a window of a few batches. Before each chunk of steps the host fills
// it with their rows, in their order, so the steps see what they would have.
#include "dataset.h"

#include "common/arithmetic.h"
#include "core/inputs.h"
#include "cuda/buffers.h"
#include "fit/gather.h"

enum { MOST_ROWS_AHEAD = 1 << 20 };    // in the orders of short epochs that one launch may take together
enum { MOST_WINDOW_BYTES = 64 << 20 }; // enough that the wait after each window costs little
enum { GATHERS_IN_FLIGHT = 4 };        // that fit in the pinned memory, so that gathering overlaps uploading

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
  size_t used = dataset->window_rows ? 0 : padded(dataset->order_count * job->rows * sizeof(uint32_t));
  CallSizes sizes = job->sizes;
  sizes.rows = dataset->window_rows ? dataset->window_rows : job->rows;
  dataset->orders = dataset->block;
  for (int a = 0; a < job->plan->argument_count; a++) {
    bool is_hosts = array_of(job, a) && !gpu->on_device[a];
    dataset->arrays[a] = is_hosts ? dataset->block + used : (uintptr_t)gpu->on_device[a];
    if (is_hosts && __builtin_add_overflow(used, padded(bytes_at(&job->plan->arguments[a], &sizes)), &used))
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

// Among the first so many arguments.
static bool has_rows_on_device(const Gpu *gpu, const Plan *plan, int count) {
  for (int a = 0; a < count; a++)
    if (gpu->on_device[a] && plan->arguments[a].batch_dims)
      return true;
  return false;
}

// To half its batches; or at first, to a size that is worth trying. False if it has only one.
static bool shrink_window(Dataset *dataset, const Gpu *gpu, const Job *job) {
  int64_t batch = job->options.batch_size, rows = dataset->window_rows ? dataset->window_rows : job->rows;
  if (rows <= batch)
    return false;
  do
    dataset->window_rows = rows = ((rows - 1) / batch + 1) / 2 * batch;
  while (rows > batch && lay_out(dataset, gpu, job) > MOST_WINDOW_BYTES);
  dataset->order_count = MIN(dataset->order_count, 1);
  return true;
}

// For the arrays as they were last found. A block of the right size is kept.
static nncc_status make_room(nncc_model *model, const Run *run) {
  Gpu *gpu = gpu_of(model);
  Dataset *dataset = dataset_of(model, run);
  const Job *job = &run->job;
  bool must_be_whole = has_rows_on_device(gpu, job->plan, job->plan->argument_count); // one order serves all arrays
  bool stays = dataset->block && !(must_be_whole && dataset->window_rows);
  dataset->window_rows = must_be_whole ? 0 : dataset->window_rows;
  dataset->first_row = 0;
  dataset->rows = job->rows;
  size_t bytes = lay_out(dataset, gpu, job);
  if (bytes == 0 || (stays && bytes == dataset->bytes))
    return NNCC_OK;
  free_on_device(&dataset->block);
  const char *what = must_be_whole ? "data; the host's arrays go in pieces only if no array with rows is on the GPU"
                                   : "data, which is one batch";
  nncc_status status;
  while ((status = allocate_on_device(gpu, what, bytes, &dataset->block)) == NNCC_ERROR_RESOURCE && !must_be_whole &&
         shrink_window(dataset, gpu, job))
    bytes = lay_out(dataset, gpu, job);
  TRY(status);
  dataset->bytes = bytes;
  lay_out(dataset, gpu, job);
  if (job->options.shuffle && next_row(run) > 0 && !dataset->window_rows) // within an epoch
    TRY(upload(&gpu->queue, dataset->orders, model->fit->shuffler.order, job->rows * sizeof(uint32_t)));
  return NNCC_OK;
}

static size_t offset_on_device(const Dataset *dataset, Slabs layout, int64_t slab, int64_t row) {
  return (slab * dataset->rows + row - dataset->first_row) * layout.row_bytes;
}

// The host's array for an input, and its room on the device.
typedef struct {
  const Argument *input;
  const char *from;
  CUdeviceptr to;
  const CallSizes *sizes;
  const Dataset *dataset;
} Transfer;

static nncc_status upload_rows(Queue *queue, const Transfer *array, int64_t first, int64_t count) {
  const Argument *input = array->input;
  if (count == array->sizes->rows || input->batch_dims == 0)
    return upload(queue, array->to, array->from, bytes_at(input, array->sizes));
  Slabs layout = slabs_at(input, array->sizes);
  for (int64_t slab = 0; slab < layout.slabs; slab++) {
    size_t at = (slab * array->sizes->rows + first) * layout.row_bytes;
    TRY(upload(queue, array->to + offset_on_device(array->dataset, layout, slab, first), array->from + at,
               count * layout.row_bytes));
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
      TRY(upload(queue, array->to + offset_on_device(array->dataset, layout, slab, row), room, rows * row_bytes));
    }
  return NNCC_OK;
}

static nncc_status upload_inputs(nncc_model *model, const Run *run, const uint32_t *order, int64_t first,
                                 int64_t count) {
  Gpu *gpu = gpu_of(model);
  const Job *job = &run->job;
  const Dataset *dataset = dataset_of(model, run);
  for (int i = 0; i < job->plan->function->input_count; i++) {
    Transfer array = {&job->plan->arguments[i], job->inputs[i], dataset->arrays[i], &job->sizes, dataset};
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
  dataset->window_rows = 0;
  TRY(reserve_order(&model->fit->shuffler, dataset->order_count * job->rows));
  free_on_device(&dataset->block);
  TRY(make_room(model, run));
  return job->options.callback || dataset->window_rows ? NNCC_OK : upload_inputs(model, run, NULL, 0, job->rows);
}

nncc_status revisit_arrays(nncc_model *model, const Run *run) {
  if (!run->job.options.callback)
    return NNCC_OK;
  TRY(find_arrays(gpu_of(model), &run->job));
  return make_room(model, run);
}

nncc_status supply_steps(nncc_model *model, const Run *run, int64_t steps, bool *gathers) {
  const Job *job = &run->job;
  Dataset *dataset = dataset_of(model, run);
  int64_t first = next_row(run), count = MIN(steps * job->options.batch_size, job->rows - first);
  *gathers = dataset->window_rows && job->options.shuffle;
  if (dataset->window_rows) {
    dataset->first_row = first;
    dataset->rows = count;
    return upload_inputs(model, run, *gathers ? model->fit->shuffler.order : NULL, first, count);
  }
  if (!job->options.callback)
    return NNCC_OK;
  if (!job->options.shuffle || count == job->rows)
    return upload_inputs(model, run, NULL, first, count);
  // One order serves all inputs, and those on the device cannot be gathered here.
  if (has_rows_on_device(gpu_of(model), job->plan, job->plan->function->input_count))
    return upload_inputs(model, run, NULL, 0, job->rows);
  *gathers = true;
  return upload_inputs(model, run, model->fit->shuffler.order, first, count);
}

nncc_status report_refused_step(nncc_model *model, const Run *run) {
  TRY(check_arrays(gpu_of(model), &run->job));
  return report_refusal(run->job.plan);
}

static nncc_status download_output(Queue *queue, const Run *run, int a, const Dataset *dataset, int64_t first) {
  CUdeviceptr array = dataset->arrays[a];
  const Job *job = &run->job;
  const Argument *output = &job->plan->arguments[a];
  char *callers = (char *)array_of(job, a);
  int64_t rows = run->progress.rows - first;
  if (rows == job->rows)
    return download(queue, callers, array, bytes_at(output, &job->sizes));
  Slabs layout = slabs_at(output, &job->sizes);
  for (int64_t slab = 0; slab < layout.slabs; slab++) {
    size_t at = (slab * job->rows + first) * layout.row_bytes;
    TRY(download(queue, callers + at, array + offset_on_device(dataset, layout, slab, first), rows * layout.row_bytes));
  }
  return NNCC_OK;
}

nncc_status download_rows(nncc_model *model, const Run *run, int64_t first) {
  const Dataset *dataset = dataset_of(model, run);
  const Plan *plan = run->job.plan;
  for (int a = plan->function->input_count; a < plan->argument_count; a++)
    if (dataset->arrays[a] != (uintptr_t)array_of(&run->job, a))
      TRY(download_output(&gpu_of(model)->queue, run, a, dataset, first));
  return finish_work(&gpu_of(model)->queue);
}
