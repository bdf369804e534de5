// The x86 processors that code is made for, and LLVM's back end for them.
#ifndef NNCC_TARGET_CPU_X86_MACHINE_H
#define NNCC_TARGET_CPU_X86_MACHINE_H

#include "codegen/backend.h"

// Code uses only the instructions of an architecture level, so that `features` is all that it needs.
typedef struct {
  const char *level;    // "x86-64-v3" or "x86-64-v4"
  const char *name;     // the same, with "+bf16" if it pairs_bf16
  const char *tune;     // whose timings to schedule for
  const char *features; // as in nncc_abi_variant
  int lanes;            // f32 elements in a vector register
  int registers;        // vector registers
  int cache_bytes;      // the second-level cache of most such processors' cores
  bool pairs_bf16;      // AVX-512 BF16
  bool is_native;       // it need only run on this machine
} Cpu;

typedef LIST(Cpu) CpuList;

// Reads the value of -mcpu. The best comes first, and none twice.
CpuList parse_cpus(Arena *arena, const char *list);

// For a program with products of bf16: puts AVX-512 with BF16 before AVX-512, or for this machine in its place.
CpuList with_bf16(Arena *arena, const CpuList *cpus);

// Lets a function use the processor's instructions. Without this it runs on any x86-64.
void set_function_cpu(Ir *ir, LLVMValueRef function, const Cpu *cpu);

// Verifies the module, tidies it, and writes it as position-independent code.
void write_x86_module(Ir *ir, CodeFormat format, FILE *out);

#endif
