// All-reduces run on a stream of their own, which forks from the step's and joins it again, in a graph too. The
// communicator is non-blocking, since only such a one can safely be aborted when a rank has gone.
#include "nccl.h"

#include "context.h"
#include "peers.h"
#include "platform/loading.h"

struct Nccl {
  ncclComm_t comm;
  CUstream stream;
  CUevent fork, join;
};

static struct {
#define AS_POINTER(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
  NCCL_FUNCTIONS(AS_POINTER)
} api;

static nncc_status check(const char *function, ncclResult_t result) {
  return result == ncclSuccess ? NNCC_OK
                               : FAIL(NNCC_ERROR_RANKS, "NCCL failed in %s: %s; NCCL_DEBUG=WARN says more", function,
                                      api.ncclGetErrorString(result));
}

nncc_status open_nccl(NcclId *id) {
  const char *reason = NULL, *missing = NULL;
  void *library = load_system_library("libnccl.so.2", &reason);
  if (!library)
    return FAIL(NNCC_ERROR_DEVICE, "several ranks on GPUs need NCCL; put its folder on LD_LIBRARY_PATH: %s", reason);
#define FIND(result, name, parameters)                                                                                 \
  api.name = (__typeof__(api.name))find_symbol(library, #name);                                                        \
  missing = api.name ? missing : #name;
  NCCL_FUNCTIONS(FIND)
  int version = 0;
  if (missing || api.ncclGetVersion(&version) != ncclSuccess || version < LEAST_NCCL_VERSION)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "NCCL is too old; several ranks on GPUs need 2.17 or later");
  return id ? check("ncclGetUniqueId", api.ncclGetUniqueId(id)) : NNCC_OK;
}

// Waiting

static void abort_communicator(Nccl *nccl) {
  if (nccl->comm)
    api.ncclCommAbort(nccl->comm);
  nccl->comm = NULL;
}

static bool is_running(const Gpu *gpu) { return driver.cuStreamQuery(gpu->queue.stream) == CUDA_ERROR_NOT_READY; }

// NCCL has no time limit, and after a network error its kernels run for ever.
static nncc_status wait_until_ready(const nncc_model *model, const char *function, ncclResult_t result,
                                    bool follows_stream) {
  Nccl *nccl = gpu_of(model)->code.nccl;
  for (double start = read_seconds(); result == ncclInProgress && read_seconds() - start < model->ranks->timeout;
       yield_core()) {
    bool is_busy = follows_stream && is_running(gpu_of(model));
    ncclResult_t asked = api.ncclCommGetAsyncError(nccl->comm, &result);
    result = asked != ncclSuccess ? asked : result == ncclSuccess && is_busy ? ncclInProgress : result;
  }
  if (result != ncclSuccess)
    abort_communicator(nccl);
  if (result == ncclInProgress)
    return FAIL(NNCC_ERROR_RANKS,
                "NCCL waited %g s in %s, so a rank has died, is cut off or is very slow; NNCC_TIMEOUT sets that time",
                model->ranks->timeout, function);
  return check(function, result);
}

nncc_status watch_step(const nncc_model *model) { return wait_until_ready(model, "a step", ncclInProgress, true); }

// Connecting

static nncc_status connect_in_context(nncc_model *model, NcclId id) {
  Code *code = &gpu_of(model)->code;
  Nccl *nccl = code->nccl = NEW_ARRAY(&model->heap, Nccl, 1);
  if (!nccl)
    return out_of_memory(model->program, model->variant);
  TRY(CUDA(cuStreamCreate, &nccl->stream, CU_STREAM_NON_BLOCKING));
  TRY(CUDA(cuEventCreate, &nccl->fork, CU_EVENT_DISABLE_TIMING));
  TRY(CUDA(cuEventCreate, &nccl->join, CU_EVENT_DISABLE_TIMING));
  NcclConfig config = NCCL_NONBLOCKING_CONFIG;
  ncclResult_t result = api.ncclCommInitRankConfig(&nccl->comm, model->info.ranks, id, model->info.rank, &config);
  TRY(wait_until_ready(model, "ncclCommInitRankConfig", result, false));
  for (Sequence *sequence = code->functions; sequence < code->functions + model->program->function_count; sequence++)
    if (sequence->has_exchange) {
      destroy_graphs(sequence);
      TRY(make_graphs(model, sequence));
    }
  return NNCC_OK;
}

nncc_status connect_gpus(nncc_model *model, NcclId id) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), connect_in_context(model, id));
}

// Aborting waits for no other rank, and every step has ended.
void close_nccl(nncc_model *model) {
  Nccl *nccl = gpu_of(model)->code.nccl;
  if (!nccl)
    return;
  abort_communicator(nccl);
  if (nccl->fork)
    driver.cuEventDestroy_v2(nccl->fork);
  if (nccl->join)
    driver.cuEventDestroy_v2(nccl->join);
  if (nccl->stream)
    driver.cuStreamDestroy_v2(nccl->stream);
}

// Exchanging

static nncc_status follow(CUstream later, CUstream earlier, CUevent event) {
  TRY(CUDA(cuEventRecordWithFlags, event, earlier, 0));
  return CUDA(cuStreamWaitEvent, later, event, 0);
}

// They run in order, so an await is for all that have started.
nncc_status launch_exchange(const nncc_model *model, const nncc_abi_exchange *exchange, CUstream stream) {
  const Nccl *nccl = gpu_of(model)->code.nccl;
  if (!nccl)
    return NNCC_OK;
  if (exchange->action == NNCC_ABI_AWAIT)
    return follow(stream, nccl->stream, nccl->join);
  TRY(follow(nccl->stream, stream, nccl->fork));
  uintptr_t address = gpu_of(model)->scratch + exchange->offset;
  void *data = (void *)address; // NOLINT(performance-no-int-to-ptr): as NCCL takes it
  ncclDataType_t type = exchange->type == NNCC_ABI_F32   ? ncclFloat32
                        : exchange->type == NNCC_ABI_I32 ? ncclInt32
                                                         : ncclInt64;
  ncclRedOp_t op = exchange->action == NNCC_ABI_START_SUM   ? ncclSum
                   : exchange->action == NNCC_ABI_START_MAX ? ncclMax
                                                            : ncclMin;
  return wait_until_ready(model, "ncclAllReduce",
                          api.ncclAllReduce(data, data, (size_t)exchange->count, type, op, nccl->comm, nccl->stream),
                          false);
}
