// The CPU target: the hooks that the Target of every instruction set uses. Its `isa` is an Isa.
//
// Scheduling decides how each kernel runs:
//   plans.c           which axis is vectorised; the layout pass picks among these plans
//   config.c          all the rest, once the strides are known, with
//   parallel_split.c  which axis threads divide,
//   tiling.c          a product's register tile, and
//   blocking.c        its cache blocks and packing
//
// Emission writes vector IR, which LLVM only has to select instructions and allocate registers for:
//   routines.c        a function for each kernel, whose body comes from one of the *_kernel.c
//   entries.c         a function for each routine, which calls those
//
// In the examples, x[m, n:] is the vector that starts at n, and x[m : 6] is six elements from m on.
#ifndef NNCC_TARGET_CPU_CPU_H
#define NNCC_TARGET_CPU_CPU_H

#include "codegen/target.h"
#include "target/cpu/isa.h"

// Kernels arrive vectorised and unrolled, so the rest of -O2 would only take time.
#define CPU_PASSES "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce),globaldce"

ProcessorList parse_cpu_processors(const Target *target, Arena *arena, const char *list, bool multiplies_bf16);

// Adds a function for each step, and an entry that calls them for each routine.
Variant emit_cpu(Ir *ir, const Schedule *schedule, CodeFormat format);

void describe_cpu_variant(Ir *ir, const Variant *variant, FieldList *fields);
void measure_cpu_variant(const Variant *variant, const ProgramCounts *counts, Footprint *footprint);

extern const Library openblas;

// The members that every CPU's Target has alike.
#define CPU_TARGET_HOOKS                                                                                               \
  .search_space = &cpu_search_space, .parse_cpus = parse_cpu_processors, .emit = emit_cpu,                             \
  .describe = describe_cpu_variant, .measure = measure_cpu_variant

#endif
