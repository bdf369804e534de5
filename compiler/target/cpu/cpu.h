// The hooks that the Target of every CPU shares. Its `isa` is an Isa.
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

#endif
