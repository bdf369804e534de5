// What the runtime uses of NCCL, in the names of nccl.h, which the build does not need. It is that of release 2.17.
#ifndef NNCC_RUNTIME_CUDA_NCCL_API_H
#define NNCC_RUNTIME_CUDA_NCCL_API_H

#include <limits.h>
#include <stddef.h>

#define NCCL_FUNCTIONS(FUNCTION)                                                                                       \
  FUNCTION(const char *, ncclGetErrorString, (ncclResult_t result))                                                    \
  FUNCTION(ncclResult_t, ncclGetVersion, (int *version))                                                               \
  FUNCTION(ncclResult_t, ncclGetUniqueId, (ncclUniqueId * id))                                                         \
  FUNCTION(ncclResult_t, ncclCommInitRankConfig,                                                                       \
           (ncclComm_t * comm, int ranks, ncclUniqueId id, int rank, ncclConfig_t *config))                            \
  FUNCTION(ncclResult_t, ncclCommGetAsyncError, (ncclComm_t comm, ncclResult_t * result))                              \
  FUNCTION(ncclResult_t, ncclCommAbort, (ncclComm_t comm))                                                             \
  FUNCTION(ncclResult_t, ncclAllReduce,                                                                                \
           (const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,            \
            struct CUstream_st *stream))

#define NCCL_CONSTANTS(NCCL_CONSTANT)                                                                                  \
  NCCL_CONSTANT(ncclSuccess, 0)                                                                                        \
  NCCL_CONSTANT(ncclInvalidArgument, 4)                                                                                \
  NCCL_CONSTANT(ncclInvalidUsage, 5)                                                                                   \
  NCCL_CONSTANT(ncclRemoteError, 6)                                                                                    \
  NCCL_CONSTANT(ncclInProgress, 7)                                                                                     \
  NCCL_CONSTANT(ncclSum, 0)                                                                                            \
  NCCL_CONSTANT(ncclMax, 2)                                                                                            \
  NCCL_CONSTANT(ncclMin, 3)                                                                                            \
  NCCL_CONSTANT(ncclInt32, 2)                                                                                          \
  NCCL_CONSTANT(ncclInt64, 4)                                                                                          \
  NCCL_CONSTANT(ncclFloat32, 7)

enum { LEAST_NCCL_VERSION = 21700 };

typedef struct {
  char internal[128];
} NcclId;

// Later releases append members, and give them their defaults.
typedef struct {
  size_t size;
  unsigned magic, version;
  int blocking, cgaClusterSize, minCTAs, maxCTAs;
  const char *netName;
} NcclConfig;

#define NCCL_NONBLOCKING_CONFIG {sizeof(NcclConfig), 0xcafebeef, LEAST_NCCL_VERSION, 0, INT_MIN, INT_MIN, INT_MIN, NULL}

#ifndef NCCL_H_ // a test compares the rest with nccl.h
#define AS_ENUMERATOR(name, value) name = (value),
enum { NCCL_CONSTANTS(AS_ENUMERATOR) };
typedef unsigned ncclResult_t, ncclDataType_t, ncclRedOp_t;
typedef struct ncclComm *ncclComm_t;
typedef NcclId ncclUniqueId;
typedef NcclConfig ncclConfig_t;
struct CUstream_st;
#endif

#endif
