// The types and constants that driver.def takes from cuda.h. Each enumeration there is an unsigned int.
#ifndef NNCC_RUNTIME_CUDA_DRIVER_TYPES_H
#define NNCC_RUNTIME_CUDA_DRIVER_TYPES_H

#include <stddef.h>

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUjit_option, CUpointer_attribute,
    CUstreamCaptureMode, CUstreamCaptureStatus;

typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUlaunchConfig_st CUlaunchConfig;

enum {
#define CUDA_CONSTANT(name, value) name = (value),
#include "driver.def"
};

#endif
