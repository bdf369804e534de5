// From a recorded program to object code: the list of passes.
#ifndef NNCC_DRIVER_PIPELINE_H
#define NNCC_DRIVER_PIPELINE_H

#include "driver/partitions.h"
#include "driver/targets.h"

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

// -scratch
typedef struct {
  bool is_set;
  int64_t bytes;
  bool *is_missed; // unless NULL, it is set in place of an error, and the code recomputes as far as it can
} ScratchBudget;

typedef struct {
  const char *prefix; // of the exported symbols
  const Target *target;
  const Target *host; // beside a GPU; NULL for this machine
  const char *cpus;   // as given to -mcpu, or NULL
  Gemm gemm;
  ScratchBudget scratch;
  const Tuning *tuning; // or NULL
  Setting knob;         // of -knob; its rank is 0 without that
  bool is_data_parallel;
  bool optimize;        // fuse, and reuse buffers
  bool shared;          // the object will become a shared library
  PathList *objects;    // unless NULL, it may be several objects, as in partitions.h
  Stage stage;          // what to write
  bool every_cpu;       // print a schedule for each processor, and not just for the best
  uint64_t fuzz_seed;   // for tests: unless 0, it seeds random choices in place of the cost model's
  FILE *report;         // receives -report, unless NULL
  Footprint *footprint; // unless NULL, it is raised to hold each variant
} CompileOptions;

// The target whose processor and system the artifact is linked for.
static inline const Target *platform_of(const CompileOptions *options) {
  return options->target->system ? options->target : options->host ? options->host : this_machine();
}

static inline const char *cpus_of(const CompileOptions *options) {
  return options->cpus ? options->cpus : options->target == this_machine() ? "native" : options->target->default_cpus;
}

// Writes the chosen stage to `out`, and gives what the code must be linked with. The recorded graphs stay as they are,
// for the reference interpreter.
Libraries compile_program(const Program *recorded, const CompileOptions *options, FILE *out);

// These run the same passes up to the chosen stage, and give the result instead of printing it.
const Program *transform_program(const Program *recorded, const CompileOptions *options);
const Schedule *schedule_program(const Program *recorded, const CompileOptions *options); // for the best processor

#endif
