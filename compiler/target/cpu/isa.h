// What the CPU target asks of an instruction set. Each has a folder that fills in these structs, and a Target literal
// with the hooks of cpu.h.
#ifndef NNCC_TARGET_CPU_ISA_H
#define NNCC_TARGET_CPU_ISA_H

#include "codegen/ir.h"
#include "schedule/schedule.h"
#include "target/cpu/knobs.h"

typedef struct Isa Isa;

// Code uses only the instructions of an architecture level, so that `features` is all that it needs.
typedef struct {
  const Isa *isa;
  const char *name;     // the level's, and any extension's
  const char *level;    // LLVM's name for it
  const char *tune;     // whose timings to schedule for
  const char *features; // as in nncc_abi_variant
  int lanes;            // f32 elements in a vector register
  int registers;        // vector registers
  int cache_bytes;      // the second-level cache of most such processors' cores
  bool is_native;       // it need only run on this machine
  const Intrinsics *intrinsics;

  // Each 32-bit lane of the factors holds two bf16. Adds both products to the lane's sum. NULL if no instruction does.
  LLVMValueRef (*add_bf16_pairs)(Ir *ir, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum);
} Cpu;

typedef LIST(Cpu) CpuList;

struct Isa {
  int abi_target; // as in nncc_abi_variant

  // Reads the value of -mcpu. The best comes first, and none twice.
  CpuList (*parse_cpus)(Arena *arena, const char *list);

  // For a program with products of bf16: adds the processors that have add_bf16_pairs. May be NULL.
  CpuList (*with_bf16)(Arena *arena, const CpuList *cpus);

  // Lets a function use the processor's instructions.
  void (*set_function_cpu)(Ir *ir, LLVMValueRef function, const Cpu *cpu);
};

static inline const Cpu *cpu_of(const Processor *processor) { return processor->details; }

#endif
