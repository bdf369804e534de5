// A stand-in for NCCL on simulated GPUs, whose ranks are processes that share a file. It ends the process at a breach
// of one of NCCL's documented rules:
//
// - each rank has a GPU of its own, which is current in its calls;
// - a non-blocking communicator takes no call until its last has stopped being in progress, and only such a one is
// aborted;
// - all ranks make the same all-reduces in the same order, and launch them from the same capture or from none;
// - after an error, the communicator is only aborted.
#include "cuda/nccl_api.h"
#include "sim/library.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define AS_DECLARATION(result, name, parameters) result name parameters;
NCCL_FUNCTIONS(AS_DECLARATION)

enum { MOST_RANKS = 8, CHUNK_BYTES = 1 << 16, POLLS_IN_PROGRESS = 2 };

typedef struct {
  int64_t capture; // how many calls had been captured up to this one; 0 if it was not
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t op;
} Signature;

typedef struct {
  atomic_int process;
  atomic_long barriers;
  CUdevice device;
  Signature signature;
  _Alignas(int64_t) char chunk[CHUNK_BYTES];
} Seat;

struct ncclComm {
  Seat *seats;
  int rank, ranks;
  bool is_blocking;
  int polls_left; // until the last call is no longer in progress
  int64_t captured;
  atomic_uint error;
};

typedef struct {
  ncclComm_t comm;
  Signature signature;
  CUdeviceptr from, to;
} Call;

static void require(bool holds, const char *rule) {
  if (!holds) {
    fprintf(stderr, "the stand-in for NCCL: %s\n", rule);
    abort();
  }
}

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "a remote process has exited" : "another error";
}

ncclResult_t ncclGetVersion(int *version) {
  *version = LEAST_NCCL_VERSION;
  return ncclSuccess;
}

// Connecting

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  *id = (ncclUniqueId){"/tmp/nncc-nccl-XXXXXX"};
  int file = mkstemp(id->internal);
  require(file >= 0 && ftruncate(file, MOST_RANKS * sizeof(Seat)) == 0 && close(file) == 0,
          "there is no room for its file");
  return ncclSuccess;
}

static bool meet(ncclComm_t comm) {
  long reached = ++comm->seats[comm->rank].barriers;
  for (const Seat *seat = comm->seats; seat < comm->seats + comm->ranks && !comm->error; seat++)
    for (; seat->barriers < reached && !comm->error; sched_yield())
      if (seat->process && kill(seat->process, 0) != 0 && errno == ESRCH)
        comm->error = ncclRemoteError;
  return !comm->error;
}

static ncclResult_t leave_in_progress(ncclComm_t comm) {
  comm->polls_left = comm->is_blocking ? 0 : POLLS_IN_PROGRESS;
  return comm->is_blocking ? ncclSuccess : ncclInProgress;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *created, int ranks, ncclUniqueId id, int rank, ncclConfig_t *config) {
  require(ranks <= MOST_RANKS && rank >= 0 && rank < ranks, "a rank is out of range");
  require(config->magic == 0xcafebeef && config->size == sizeof *config, "the configuration is not initialized");
  int file = open(id.internal, O_RDWR);
  require(file >= 0, "every rank must have the id that one of them made");
  ncclComm_t comm = *created = calloc(1, sizeof *comm);
  *comm = (struct ncclComm){.seats = mmap(NULL, MOST_RANKS * sizeof(Seat), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0),
                            .rank = rank,
                            .ranks = ranks,
                            .is_blocking = config->blocking != 0};
  close(file);
  Seat *own = &comm->seats[rank];
  require(atomic_exchange(&own->process, getpid()) == 0, "two processes have one rank");
  require(cuCtxGetDevice(&own->device) == CUDA_SUCCESS, "the rank's GPU must be current");
  nncc_sim_count_library_objects(1);
  meet(comm);
  unlink(id.internal);
  for (int a = 0; a < ranks; a++)
    for (int b = 0; b < a; b++)
      comm->error = comm->seats[a].device == comm->seats[b].device ? ncclInvalidUsage : comm->error;
  return leave_in_progress(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *result) {
  comm->polls_left -= comm->polls_left > 0;
  *result = comm->polls_left ? ncclInProgress : comm->error;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  require(!comm->is_blocking, "only a non-blocking communicator can safely be aborted");
  nncc_sim_count_library_objects(-1);
  munmap(comm->seats, MOST_RANKS * sizeof(Seat));
  free(comm);
  return ncclSuccess;
}

// All-reduces

#define COMBINE(Type)                                                                                                  \
  for (size_t i = 0; i < bytes / sizeof(Type); i++) {                                                                  \
    __auto_type a = ((Type *)total)[i];                                                                                \
    __auto_type b = ((const Type *)term)[i];                                                                           \
    ((Type *)total)[i] = op == ncclSum ? a + b : (op == ncclMax) == (b > a) ? b : a;                                   \
  }

static void combine(char *total, const char *term, size_t bytes, ncclDataType_t type, ncclRedOp_t op) {
  if (type == ncclFloat32)
    COMBINE(float)
  else if (type == ncclInt32)
    COMBINE(int32_t)
  else
    COMBINE(int64_t)
}

static bool all_reduce(const void *data) {
  const Call *call = data;
  ncclComm_t comm = call->comm;
  Signature signature = call->signature;
  Seat *own = &comm->seats[comm->rank];
  size_t bytes = signature.count * (signature.type == ncclInt64 ? sizeof(int64_t) : sizeof(int32_t));
  own->signature = signature;
  static _Alignas(int64_t) char total[CHUNK_BYTES];
  for (size_t done = 0, part; done < bytes && !comm->error; done += part) {
    part = bytes - done < CHUNK_BYTES ? bytes - done : CHUNK_BYTES;
    if (!nncc_sim_read(own->chunk, call->from + done, part))
      return false;
    if (!meet(comm))
      break;
    memcpy(total, comm->seats[0].chunk, part);
    for (const Seat *seat = comm->seats; seat < comm->seats + comm->ranks; seat++) {
      require(memcmp(&seat->signature, &signature, sizeof signature) == 0,
              "the ranks differ in an all-reduce, or in its capture");
      if (seat > comm->seats)
        combine(total, seat->chunk, part, signature.type, signature.op);
    }
    if (meet(comm) && !nncc_sim_write(call->to + done, total, part))
      return false;
  }
  return true;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, CUstream stream) {
  require(comm && comm->polls_left == 0, "the communicator is aborted, or its last call is still in progress");
  if (comm->error)
    return comm->error;
  require((type == ncclFloat32 || type == ncclInt32 || type == ncclInt64) &&
              (op == ncclSum || op == ncclMax || op == ncclMin),
          "it lacks that type or operation");
  CUdevice device = -1;
  require(cuCtxGetDevice(&device) == CUDA_SUCCESS && device == comm->seats[comm->rank].device,
          "the rank's GPU must be current");
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuStreamIsCapturing(stream, &status);
  Call call = {comm,
               {status == CU_STREAM_CAPTURE_STATUS_NONE ? 0 : ++comm->captured, count, type, op},
               (uintptr_t)from,
               (uintptr_t)to};
  return nncc_sim_queue_work(stream, all_reduce, &call, sizeof call) == CUDA_SUCCESS ? leave_in_progress(comm)
                                                                                     : ncclInvalidArgument;
}
