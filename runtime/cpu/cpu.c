// An instance on a CPU: its memory, its threads and its variables.
#include "cpu.h"

#include "common/footprint.h"
#include "core/tensor.h"
#include "features.h"
#include "platform/error.h"
#include "platform/float_mode.h"

#include <string.h>

// Gives the bytes that it takes. Without a block it only measures.
static size_t lay_out_staging(Plan *plan, char *block) {
  size_t used = 0;
  for (int a = 0; a < plan->argument_count; a++) {
    plan->arguments[a].staging = block ? block + used : NULL;
    used += aligned_bytes(plan->arguments[a].bytes);
  }
  return used;
}

// Gives every argument a staging buffer. One function runs at a time, so all share one block.
static bool complete_plans(nncc_model *model) {
  size_t staging_bytes = 0;
  for (int f = 0; f < model->program->function_count; f++) {
    model->plans[f].entry = model->variant->entries[f];
    size_t bytes = lay_out_staging(&model->plans[f], NULL);
    staging_bytes = bytes > staging_bytes ? bytes : staging_bytes;
  }
  char *staging = heap_allocate(&model->heap, staging_bytes);
  for (int f = 0; f < model->program->function_count; f++)
    lay_out_staging(&model->plans[f], staging);
  return staging != NULL;
}

static bool allocate_cpu(nncc_model *model) {
  Heap *heap = &model->heap;
  Cpu *cpu = model->backend_data = NEW_ARRAY(heap, Cpu, 1);
  if (!cpu)
    return false;
  nncc_abi_frame *frame = &cpu->threading.frame;
  frame->arguments = cpu->buffers = NEW_ARRAY(heap, void *, model->most_arguments + 1); // and the fault
  cpu->snapshots = NEW_ARRAY(heap, ScalerSnapshot, model->most_scalers);
  frame->state = heap_allocate_hot(heap, model->variant->state_bytes);
  frame->scratch = heap_allocate_hot(heap, model->variant->scratch_bytes);
  return cpu->buffers && cpu->snapshots && frame->state && frame->scratch && complete_plans(model);
}

static bool allocate_for_threads(nncc_model *model) {
  size_t workspace_bytes = model->variant->workspace_bytes;
  cpu_of(model)->threading.frame.workspace = heap_allocate_hot(&model->heap, workspace_bytes * model->info.threads);
  ThreadTuner *tuners = NEW_ARRAY(&model->heap, ThreadTuner, model->program->function_count);
  for (int f = 0; tuners && model->info.threads > 1 && f < model->program->function_count; f++)
    model->plans[f].tuner = &tuners[f];
  return tuners && cpu_of(model)->threading.frame.workspace;
}

static nncc_status start(nncc_model *model, const nncc_options *options) {
  if (!allocate_cpu(model))
    return out_of_memory(model->program, model->variant);
  if (model->variant->openblas)
    cpu_of(model)->openblas = prepare_openblas(model->variant->openblas);
  Threading *threading = &cpu_of(model)->threading;
  TRY(begin_lease(&threading->lease, options->threads, model->most_threads, &cpu_of(model)->openblas));
  connect_frame(threading);
  model->info.threads = threading->lease.workers + 1;
  model->info.device = -1;
  return allocate_for_threads(model) ? NNCC_OK : out_of_memory(model->program, model->variant);
}

static void stop(nncc_model *model) {
  if (cpu_of(model))
    end_lease(&cpu_of(model)->threading.lease);
}

static void run_without_arguments(Cpu *cpu, nncc_abi_entry *entry) {
  cpu->threading.frame.rows = 0;
  FloatMode callers_mode = enter_step_mode();
  run_entry(&cpu->threading, entry);
  set_float_mode(callers_mode);
}

static nncc_status refresh(nncc_model *model) {
  if (model->variant->refresh)
    run_without_arguments(cpu_of(model), model->variant->refresh);
  return NNCC_OK;
}

static nncc_status initialize(nncc_model *model, bool is_new) {
  if (!is_new)
    memset(cpu_of(model)->threading.frame.state, 0, model->variant->state_bytes);
  memcpy(variable_data(model, model->program->seed_variable), &model->seed, sizeof model->seed);
  run_without_arguments(cpu_of(model), model->variant->initialize);
  return refresh(model);
}

static char *piece_data(const nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                        const Piece *piece) {
  int64_t first = offset_of(tensor->rank, piece->start.dims, placement->strides);
  char *block = placement->constant ? (char *)placement->constant : cpu_of(model)->threading.frame.state;
  return block + placement->offset + first * type_bytes(tensor->type);
}

static nncc_status get(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                       const Piece *piece, void *data) {
  copy_box(tensor, piece->shape.dims, data, dense_strides(tensor->rank, piece->shape.dims).dims,
           piece_data(model, tensor, placement, piece), placement->strides);
  return NNCC_OK;
}

static nncc_status set(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                       const Piece *piece, const void *data) {
  copy_box(tensor, piece->shape.dims, piece_data(model, tensor, placement, piece), placement->strides, data,
           dense_strides(tensor->rank, piece->shape.dims).dims);
  return NNCC_OK;
}

const Backend cpu_backend = {
    .target = ISA_TARGET,
    .probe = probe_features,
    .explain = explain_features,
    .start = start,
    .stop = stop,
    .initialize = initialize,
    .refresh = refresh,
    .get = get,
    .set = set,
    .step = call_on_cpu,
    .step_many = call_many_on_cpu,
};
