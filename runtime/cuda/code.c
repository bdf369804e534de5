// Finds the kernels, and captures each function's launches into two graphs, once: one for the full batch,
// and one for any other. What else changes from step to step is in the run, so a graph never needs new arguments.
#include "code.h"

#include "gpu.h"
#include "launch_config.h"
#include "modules.h"

enum { DEFAULT_SHARED_LIMIT = 48 * 1024 };
enum { MOST_REPEATED_LAUNCHES = 1 << 15 }; // in a graph
enum { OVERLAPPING_DRIVER = 12030 };       // the first that can capture a programmatic dependent launch

static nncc_status find_kernels(nncc_model *model, const nncc_abi_sequence *abi, Sequence *sequence) {
  sequence->abi = abi;
  sequence->full_rows = 1;
  sequence->kernels = NEW_ARRAY(&model->heap, CUfunction, abi->launch_count);
  if (!sequence->kernels)
    return out_of_memory(model->program, model->variant);
  for (int l = 0; l < abi->launch_count; l++) {
    const nncc_abi_launch *launch = abi->launches[l];
    sequence->has_exchange |= launch->exchange != NULL;
    if (launch->exchange)
      continue;
    if (launch->gemm) {
      sequence->has_gemm = true;
      TRY(open_cublas(model));
      continue;
    }
    CUresult result = driver.cuModuleGetFunction(&sequence->kernels[l], gpu_of(model)->code.module, launch->kernel);
    if (result == CUDA_ERROR_NOT_FOUND)
      return FAIL(NNCC_ERROR_FORMAT, "%s is damaged: its PTX has no kernel %s", model->info.name, launch->kernel);
    TRY(check_result("cuModuleGetFunction", result));
    if (launch->shared_bytes > DEFAULT_SHARED_LIMIT)
      TRY(CUDA(cuFuncSetAttribute, sequence->kernels[l], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
               launch->shared_bytes));
  }
  return NNCC_OK;
}

static nncc_status launch_kernel(CUfunction kernel, const nncc_abi_launch *launch, bool overlaps, CUstream stream,
                                 void **parameters) {
  if (!overlaps)
    return CUDA(cuLaunchKernel, kernel, launch->blocks, 1, 1, launch->threads, 1, 1, launch->shared_bytes, stream,
                parameters, NULL);
  LaunchAttribute overlap = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
  LaunchConfig config = {launch->blocks, 1, 1, launch->threads, 1, 1, launch->shared_bytes, stream, &overlap, 1};
  return CUDA(cuLaunchKernelEx, (const CUlaunchConfig *)&config, kernel, parameters, NULL);
}

// One step, as it is queued.
typedef struct {
  const nncc_model *model;
  const Sequence *sequence;
  CUdeviceptr run;
  CallSizes sizes; // 0 rows stand for any short batch
  CUstream stream;
  int marked; // launches so far; the stopwatch marks only the first iteration of a loop
} Queuing;

static nncc_status queue_launch(Queuing *q, int l) {
  const Sequence *sequence = q->sequence;
  const nncc_abi_launch *launch = sequence->abi->launches[l];
  if (l == q->marked)
    TRY(mark_launch(&sequence->stopwatch, q->marked++, sequence->abi->launch_count, q->stream));
  if (launch->gemm)
    return launch_gemm(q->model, launch->gemm, q->sizes.rows, q->stream);
  if (launch->exchange)
    return launch_exchange(q->model, launch->exchange, q->stream);
  const Gpu *gpu = gpu_of(q->model);
  bool may_overlap =
      sequence->abi->may_overlap && !sequence->stopwatch.times_each && gpu->code.driver_version >= OVERLAPPING_DRIVER;
  bool overlaps = may_overlap && l > 0 && sequence->kernels[l - 1]; // a library may end in a copy or a fill
  CUdeviceptr state = gpu->state, scratch = gpu->scratch;
  int32_t argument = launch->argument, known_rows = q->sizes.rows == sequence->full_rows ? (int32_t)q->sizes.rows : 0;
  void *parameters[] = {&state, &scratch, &q->run, &argument, &known_rows};
  nncc_status status = launch_kernel(sequence->kernels[l], launch, overlaps, q->stream, parameters);
  if (status != NNCC_OK)
    extend_error(", launching %s", launch->kernel);
  return status;
}

// The launches from `first` up to `end`, whose loops are listed from `r` on.
static nncc_status queue_launches(Queuing *q, int first, int end, int r) {
  const nncc_abi_sequence *abi = q->sequence->abi;
  for (int l = first; l < end;) {
    while (r < abi->repeat_count && abi->repeats[r]->first < l)
      r++;
    if (r == abi->repeat_count || abi->repeats[r]->first > l) {
      TRY(queue_launch(q, l++));
      continue;
    }
    for (int64_t left = evaluate_formula(abi->repeats[r]->count, &q->sizes); left > 0; left--)
      TRY(queue_launches(q, l, abi->repeats[r]->end, r + 1));
    l = abi->repeats[r]->end;
  }
  return NNCC_OK;
}

static nncc_status launch_kernels(const nncc_model *model, const Sequence *sequence, CUdeviceptr run, CallSizes sizes,
                                  CUstream stream) {
  int count = sequence->abi->launch_count;
  TRY(queue_launches(&(Queuing){model, sequence, run, sizes, stream, 0}, 0, count, 0));
  return mark_launch(&sequence->stopwatch, count, count, stream);
}

// A graph has a node for each launch of each iteration, so it cannot follow a count, and a long loop would fill memory.
static bool suits_a_graph(const nncc_abi_sequence *abi) {
  double launches = 0;
  for (int r = 0; r < abi->repeat_count; r++) {
    const nncc_abi_repeat *repeat = abi->repeats[r];
    if (repeat->count->op != NNCC_ABI_NUMBER)
      return false;
    double runs = repeat->end - repeat->first;
    for (int outer = 0; outer <= r; outer++)
      runs *= abi->repeats[outer]->end > repeat->first ? (double)abi->repeats[outer]->count->value : 1;
    launches += runs;
  }
  return launches <= MOST_REPEATED_LAUNCHES;
}

static nncc_status capture(const nncc_model *model, const Sequence *sequence, int64_t rows, CUstream stream,
                           CUgraphExec *executable) {
  TRY(CUDA(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  nncc_status status = launch_kernels(model, sequence, gpu_of(model)->run, (CallSizes){.rows = rows}, stream);
  CUgraph graph = NULL;
  CUresult ended = driver.cuStreamEndCapture(stream, &graph); // whatever happened, or the thread stays in capture
  if (status == NNCC_OK)
    status = check_result("cuStreamEndCapture", ended);
  if (status == NNCC_OK)
    status = CUDA(cuGraphInstantiateWithFlags, executable, graph, 0);
  if (graph)
    driver.cuGraphDestroy(graph);
  return status;
}

// Not on the instance's stream: while a blocking stream captures, no thread can use the default stream.
nncc_status make_graphs(const nncc_model *model, Sequence *sequence) {
  if (!suits_a_graph(sequence->abi))
    return NNCC_OK;
  CUstream stream = NULL;
  TRY(CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  nncc_status status = capture(model, sequence, sequence->full_rows, stream, &sequence->full_graph);
  if (status == NNCC_OK && sequence->full_rows > 1 && !sequence->has_gemm) // cuBLASLt needs its sizes on the host
    status = capture(model, sequence, 0, stream, &sequence->short_graph);
  driver.cuStreamDestroy_v2(stream);
  return status;
}

void destroy_graphs(Sequence *sequence) {
  if (sequence->full_graph)
    driver.cuGraphExecDestroy(sequence->full_graph);
  if (sequence->short_graph)
    driver.cuGraphExecDestroy(sequence->short_graph);
  sequence->full_graph = sequence->short_graph = NULL;
}

nncc_status load_code(nncc_model *model) {
  Code *code = &gpu_of(model)->code;
  const nncc_abi_device_code *abi = model->variant->device;
  code->functions = NEW_ARRAY(&model->heap, Sequence, model->program->function_count);
  if (!code->functions)
    return out_of_memory(model->program, model->variant);
  TRY(CUDA(cuDriverGetVersion, &code->driver_version));
  TRY(share_module(model, &code->module));
  TRY(find_kernels(model, abi->initialize, &code->initialize));
  if (abi->refresh)
    TRY(find_kernels(model, abi->refresh, &code->refresh));
  for (int f = 0; f < model->program->function_count; f++) {
    TRY(find_kernels(model, abi->sequences[f], &code->functions[f]));
    code->functions[f].full_rows = MAX(model->program->functions[f]->max_rows, 1);
    if (!abi->sequences[f]->loops)
      TRY(make_graphs(model, &code->functions[f]));
  }
  return NNCC_OK;
}

void unload_code(nncc_model *model) {
  const Code *code = &gpu_of(model)->code;
  if (!code->module)
    return;
  for (int f = 0; f < model->program->function_count; f++) {
    destroy_graphs(&code->functions[f]);
    destroy_events(&code->functions[f].stopwatch);
  }
  close_cublas(model);
  close_nccl(model);
  release_module(code->module);
}

nncc_status launch_sequence(const nncc_model *model, const Sequence *sequence, CUdeviceptr run, CallSizes sizes) {
  CUstream stream = gpu_of(model)->queue.stream;
  bool is_uneven = sequence->has_exchange && model->ranks && model->ranks->is_uneven; // all launch the same capture
  CUgraphExec graph = sizes.rows == sequence->full_rows && !is_uneven ? sequence->full_graph : sequence->short_graph;
  return graph ? CUDA(cuGraphLaunch, graph, stream) : launch_kernels(model, sequence, run, sizes, stream);
}
