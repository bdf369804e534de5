// From a recorded program to object code: the list of passes.
#ifndef NNCC_DRIVER_PIPELINE_H
#define NNCC_DRIVER_PIPELINE_H

#include "graph/graph.h"
#include "schedule/tuning.h"

// In order. Each but the last is text.
typedef enum {
  STAGE_RECORDED, // the graph as the model and autodiff built it
  STAGE_GRAPH,    // simplified
  STAGE_FUSION,
  STAGE_LAYOUT,
  STAGE_SCHEDULE, // with memory planned
  STAGE_DOT,      // the same, as a picture
  STAGE_LLVM,
  STAGE_ASM,
  STAGE_OBJECT,
} Stage;

typedef enum { TARGET_X86, TARGET_NVPTX } TargetKind;

// Who computes large matrix products on x86.
typedef enum { GEMM_AUTO, GEMM_NATIVE, GEMM_OPENBLAS } Gemm;

typedef struct {
  const char *prefix; // of the exported symbols
  TargetKind target;
  const char *cpus; // as given to -mcpu, or NULL
  Gemm gemm;
  const Tuning *tuning; // or NULL
  bool optimize;        // fuse, and reuse buffers
  bool shared;          // the object will become a shared library
  Stage stage;          // what to write
  bool every_cpu;       // print a schedule for each x86 processor, and not just for the best
  uint64_t caprice;     // for tests: see Target
  FILE *report;         // receives -report, unless NULL
} CompileOptions;

// What must be linked with the code.
typedef struct {
  bool openblas;
} Libraries;

// Writes the chosen stage to `out`. The recorded graphs stay as they are, for the reference interpreter.
Libraries compile_program(const Program *recorded, const CompileOptions *options, FILE *out);

#endif
