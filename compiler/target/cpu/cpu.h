// The x86 target: what the passes ask of it, and its emitter.
#ifndef NNCC_TARGET_CPU_CPU_H
#define NNCC_TARGET_CPU_CPU_H

#include "codegen/descriptor.h"
#include "schedule/schedule.h"
#include "target/cpu/x86/machine.h"

Target x86_target(const Cpu *cpu);

// Adds a function for each kernel, and an entry that calls them for each routine.
Variant emit_x86(Ir *ir, const Schedule *schedule, const Cpu *cpu);

#endif
