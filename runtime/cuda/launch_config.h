// The layouts of CUlaunchAttribute and CUlaunchConfig in cuda.h, with the members' names from there.
#ifndef NNCC_RUNTIME_CUDA_LAUNCH_CONFIG_H
#define NNCC_RUNTIME_CUDA_LAUNCH_CONFIG_H

typedef struct {
  unsigned id;
  _Alignas(8) int value[16]; // a union, of which a flag is the first int
} LaunchAttribute;

typedef struct {
  unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
  struct CUstream_st *hStream;
  LaunchAttribute *attrs;
  unsigned numAttrs;
} LaunchConfig;

#endif
