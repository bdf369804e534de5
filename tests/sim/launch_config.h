// The layouts of CUlaunchAttribute and CUlaunchConfig in cuda.h, with the members' names from there.
#ifndef NNCC_TESTS_SIM_LAUNCH_CONFIG_H
#define NNCC_TESTS_SIM_LAUNCH_CONFIG_H

typedef struct {
  unsigned id;
  union {
    char pad[64];
    void *pointer;
    int programmaticStreamSerializationAllowed;
  } value;
} LaunchAttribute;

typedef struct {
  unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
  struct CUstream_st *hStream;
  const LaunchAttribute *attrs;
  unsigned numAttrs;
} LaunchConfig;

#endif
