// A call lays its host buffers out as [inputs][run][outputs] in pinned memory, so that one copy takes the inputs and
// the run over, and one brings the run and the outputs back. A copy has a high fixed cost, so for a few bytes it is
// left out, and the kernels read and write the mapped pinned memory (zero-copy).
#include "buffers.h"
#include "core/inputs.h"
#include "core/tensor.h"

#include <string.h>

// A kernel copies an argument in the largest pieces that divide its rows. With zero-copy, every few hundred pieces
// cost a round trip over the bus.
enum { LARGEST_PIECE = 16, MOST_MAPPED_PIECES = 4096 };

static size_t count_pieces(const Argument *argument, size_t bytes) {
  size_t row = argument->batch_dims == 1 ? argument->row_bytes : bytes;
  size_t sizes =
      (argument->batch_dims > 1 || argument->abi->formulas ? type_bytes(argument->tensor->type) : row) | LARGEST_PIECE;
  return bytes / (sizes & -sizes);
}

typedef struct {
  size_t input_bytes, output_bytes; // padded, of the host's buffers alone
  bool checks, uploads, downloads;
} Route;

static Route choose_route(const nncc_model *model, const Plan *plan, const CallSizes *sizes) {
  const Gpu *gpu = gpu_of(model);
  Route route = {.checks = has_indices_on_device(gpu, plan)};
  size_t input_pieces = 0, output_pieces = 0;
  for (int a = 0; a < plan->argument_count; a++) {
    size_t bytes = gpu->on_host[a] ? bytes_at(&plan->arguments[a], sizes) : 0;
    bool is_input = a < plan->function->input_count;
    *(is_input ? &route.input_bytes : &route.output_bytes) += padded(bytes);
    *(is_input ? &input_pieces : &output_pieces) += count_pieces(&plan->arguments[a], bytes);
  }
  bool has_status = route.checks || plan->function->fault_count > 0;
  const Sequence *sequence = sequence_of(model, plan); // even a persistent kernel has a graph while it is timed
  route.uploads = sequence->full_graph || !sequence->abi->loops || input_pieces + output_pieces > MOST_MAPPED_PIECES;
  route.downloads = route.uploads && (has_status || output_pieces > MOST_MAPPED_PIECES);
  return route;
}

// Where kernels find this part of the pinned memory, or its counterpart in the staging block.
static CUdeviceptr address_of(const Gpu *gpu, const nncc_abi_run *run, const char *pinned, bool is_copied) {
  return is_copied ? gpu->run + (pinned - (const char *)run) : mapped_address(&gpu->queue, pinned);
}

static void connect_inputs(const Gpu *gpu, const Plan *plan, const CallSizes *sizes, const Route *route,
                           nncc_abi_run *run) {
  char *at = (char *)run - route->input_bytes;
  for (int a = 0; a < plan->function->input_count; a++) {
    ports_of(run)[a] = (nncc_abi_port){.address = (uintptr_t)gpu->on_device[a]};
    if (gpu->on_host[a]) {
      size_t bytes = bytes_at(&plan->arguments[a], sizes);
      memcpy(at, gpu->on_host[a], bytes);
      ports_of(run)[a].address = address_of(gpu, run, at, route->uploads);
      at += padded(bytes);
    }
  }
}

static void connect_outputs(const Gpu *gpu, PendingCall *call, const CallSizes *sizes, const Route *route,
                            nncc_abi_run *run) {
  const Plan *plan = call->plan;
  char *at = (char *)run + run_bytes(plan);
  for (int a = plan->function->input_count; a < plan->argument_count; a++) {
    ports_of(run)[a] = (nncc_abi_port){.address = (uintptr_t)gpu->on_device[a]};
    if (gpu->on_host[a]) {
      size_t bytes = bytes_at(&plan->arguments[a], sizes);
      call->copies[call->copy_count++] = (OutputCopy){(void *)gpu->on_host[a], at, bytes};
      ports_of(run)[a].address = address_of(gpu, run, at, route->downloads);
      at += padded(bytes);
    }
  }
}

static nncc_status queue_call(nncc_model *model, const Plan *plan, const CallSizes *sizes) {
  Gpu *gpu = gpu_of(model);
  Queue *queue = &gpu->queue;
  Route route = choose_route(model, plan, sizes);
  char *room = NULL;
  TRY(reserve_pinned(queue, pending_call_bytes(plan) + route.input_bytes + run_bytes(plan) + route.output_bytes,
                     &room));
  PendingCall *call = (PendingCall *)room;
  char *inputs = room + pending_call_bytes(plan);
  nncc_abi_run *run = (nncc_abi_run *)(inputs + route.input_bytes);
  *call = (PendingCall){.plan = plan, .run = run};
  *run = run_with_sizes(sizes);
  run->check = route.checks;
  connect_inputs(gpu, plan, sizes, &route, run);
  connect_outputs(gpu, call, sizes, &route, run);

  if (route.uploads)
    TRY(upload(queue, gpu->run - route.input_bytes, inputs, route.input_bytes + run_bytes(plan)));
  CallSizes step = *sizes;
  step.rows = run->batch_rows;
  TRY(launch_sequence(model, sequence_of(model, plan), address_of(gpu, run, (char *)run, route.uploads), step));
  if (route.downloads)
    TRY(download(queue, run, gpu->run, run_bytes(plan) + route.output_bytes));
  add_pending_call(queue, call);
  return NNCC_OK;
}

nncc_status call_on_gpu(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                        void *const *outputs) {
  Gpu *gpu = gpu_of(model);
  TRY(locate_arguments(gpu, plan, inputs, outputs));
  TRY(check_indices(plan, gpu->on_host, sizes));
  TRY(queue_call(model, plan, sizes));
  if (plan->is_internal) // failures of the application's own queued steps are for its nncc_wait to report
    return finish_work(&gpu->queue);
  if (model->ranks && plan->function->is_collective)
    TRY(watch_step(model));
  else if (gpu->is_async)
    return NNCC_OK;
  nncc_status status = wait_for_calls(&gpu->queue, false);
  if (status == NNCC_ERROR_ARGUMENT) // the inputs are as the device saw them, so the host can name the element
    TRY(check_indices_on_device(gpu, plan, sizes));
  return status;
}
