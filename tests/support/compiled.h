// Compiles a program in this process, runs it, and compares it with the reference. A failure or a crash prints the
// program.
#ifndef NNCC_TESTS_SUPPORT_COMPILED_H
#define NNCC_TESTS_SUPPORT_COMPILED_H

#include "driver/pipeline.h"

#define AVX2 "x86-64-v3"
#define AVX512 "x86-64-v4"
#define AVX512_BF16 "x86-64-v4+bf16"
#define GPU "sm_80" // on the simulator

typedef enum { TARGET_X86, TARGET_NVPTX } TargetKind;

typedef struct {
  const char *cpu;
  bool unoptimized;     // -O0
  int64_t seed;         // of the instance, and of its random input
  uint64_t fuzz_seed;   // unless 0, the seed of the target's tiles and mappings, which are then chosen at random
  int threads;          // unless 0, x86 code runs in the runtime, on so many threads
  bool gemm_library;    // -gemm openblas, or cublas
  int scratch_percent;  // unless 0, -scratch with this share of what the program takes, or else as near as it gets
  const Tuning *tuning; // or NULL
  bool data_parallel;   // as a rank that is alone
} Build;

// What the driver is given for the build, to stop at that stage.
CompileOptions options_for(Build build, Stage stage);

// Checks the initial state, then several calls of each function with full and short batches and floats in [-2, 2].
void expect_build_matches_reference(const Program *program, Build build);

// The same at -O2 for both instruction sets and the GPU.
void expect_matches_reference(const Program *program);

// For tests that choose their own input. Tensors are dense, of their own types and their sizes in the call.

typedef struct Compiled Compiled;

// NULL, after saying that the test is skipped, if this machine cannot run the build.
Compiled *compiled_create(const Program *program, Build build);
void compiled_destroy(Compiled *compiled);

void compiled_get(const Compiled *compiled, const Variable *variable, void *data);
void compiled_set(Compiled *compiled, const Variable *variable, const void *data);

// `arguments` has the inputs, then room for the outputs. Gives the fault, or 0.
int compiled_call(Compiled *compiled, const Graph *function, Sizes sizes, void *const *arguments);

// Makes that call, and checks its outputs and every variable.
void expect_call_matches_reference(Compiled *compiled, const Graph *function, Sizes sizes, void *const *arguments);

// Writes the shared library that the calls above would load.
void write_artifact(const Program *program, Build build, const char *path);

#endif
