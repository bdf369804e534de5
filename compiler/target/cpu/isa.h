// What the CPU target asks of an instruction set. Each has a folder that fills in these structs, and a Target literal
// with the hooks of cpu.h.
#ifndef NNCC_TARGET_CPU_ISA_H
#define NNCC_TARGET_CPU_ISA_H

#include "codegen/ir.h"
#include "codegen/system.h"
#include "schedule/schedule.h"
#include "target/cpu/knobs.h"

typedef struct Isa Isa;

// What the cost models assume of a typical core. These figures affect speed, not which processors can run the code.
typedef struct {
  int line_bytes;           // of a cache line
  int l1_bytes, l2_bytes;   // of one core's data caches
  int fmas_in_flight;       // independent multiply-adds that keep the core busy: its units times their latency
  int prefetches_in_flight; // cache lines that can be requested at once without a stall; 0 if there is no prefetch
  int shuffle_group;        // shuffles are cheap within groups of this many lanes, and so are moves of whole groups
} Microarchitecture;

// Code uses only the instructions of an architecture level, so that `features` is all that it needs.
typedef struct {
  const Isa *isa;
  const System *system;
  const char *name;        // the level's, with any extension's
  const char *level;       // LLVM's name for it
  const char *tune;        // the processor whose timings LLVM schedules for
  const char *features;    // as in nncc_abi_variant
  int lanes;               // f32 elements in a vector register
  int registers;           // vector registers
  bool is_native;          // the code only has to run on this machine
  bool multiplies_by_lane; // a multiply-add can take one lane of a vector as a factor, so one load serves several
  bool joins_vectors;      // a long chain gains from vectors of several registers, and no intrinsic takes only one
  const Intrinsics *intrinsics;
  Microarchitecture core;

  // Each 32-bit lane of the factors holds two bf16. Adds both products to the lane's sum. NULL if no instruction does.
  LLVMValueRef (*add_bf16_pairs)(Ir *ir, LLVMValueRef left, LLVMValueRef right, LLVMValueRef sum);
} Cpu;

typedef LIST(Cpu) CpuList;

struct Isa {
  int abi_target; // as in nncc_abi_variant

  // Parses the value of -mcpu. The best processor comes first, and none comes twice.
  CpuList (*parse_cpus)(Arena *arena, const char *list);

  // For a program with products of bf16: adds the processors that have add_bf16_pairs. May be NULL.
  CpuList (*with_bf16)(Arena *arena, const CpuList *cpus);

  // Lets a function use the processor's instructions.
  void (*set_function_cpu)(Ir *ir, LLVMValueRef function, const Cpu *cpu);
};

static inline const Cpu *cpu_of(const Processor *processor) { return processor->details; }
static inline const Microarchitecture *core_of(const Processor *processor) { return &cpu_of(processor)->core; }

// As AVX2 has. A tile is then small, and each of its terms short.
static inline bool has_few_registers(const Processor *processor) { return cpu_of(processor)->registers < 32; }

// For an Isa's parse_cpus: how it refuses a name.
_Noreturn void refuse_cpu(const char *name, const char *kind, const char *expected);

// For an Isa's set_function_cpu: the runtime flushes denormals, and LLVM's rewrites must agree with it.
static inline void assume_flushed_denormals(Ir *ir, LLVMValueRef function) {
  ir_set_option(ir, function, "denormal-fp-math", "preserve-sign,preserve-sign");
}

#endif
