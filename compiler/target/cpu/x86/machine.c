// Turns -mcpu into architecture levels, and a finished module into x86-64 code for Linux.
#include "target/cpu/x86/machine.h"

#include "support/diagnostic.h"

#include <string.h>

#define TRIPLE "x86_64-unknown-linux-gnu" // an ELF triple also marks the stack as not executable
#define V3_FEATURES "avx,avx2,bmi,bmi2,f16c,fma,lzcnt,movbe"
#define V4_FEATURES V3_FEATURES ",avx512f,avx512bw,avx512cd,avx512dq,avx512vl"

// Kernels arrive vectorised and unrolled, so the rest of -O2 would only take time.
#define PASSES "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce),globaldce"

// The best first. As a tuning, a level's name stands for what its processors have in common.
static const Cpu levels[] = {
    {.level = "x86-64-v4",
     .tune = "x86-64-v4",
     .features = V4_FEATURES,
     .lanes = 16,
     .registers = 32,
     .cache_bytes = 1 << 20},
    {.level = "x86-64-v3",
     .tune = "x86-64-v3",
     .features = V3_FEATURES,
     .lanes = 8,
     .registers = 16,
     .cache_bytes = 1 << 19},
};

static bool host_has(Arena *arena, const char *features) {
  const char *host = arena_format(arena, "%s,", take_message(arena, LLVMGetHostCPUFeatures()));
  for (char *rest = arena_format(arena, "%s", features); rest;)
    if (!strstr(host, arena_format(arena, "+%s,", strsep(&rest, ","))))
      return false;
  return true;
}

static int native_level(Arena *arena) {
  for (int i = 0; i < COUNT_OF(levels); i++)
    if (host_has(arena, levels[i].features))
      return i;
  fatal("-mcpu native: this processor is below x86-64-v3 (AVX2 and FMA), the least that nncc generates code for; "
        "to compile for another machine, use -mcpu x86-64-v3 or x86-64-v4");
}

static int named_level(const char *name) {
  for (int i = 0; i < COUNT_OF(levels); i++)
    if (strcmp(name, levels[i].level) == 0)
      return i;
  if (strncmp(name, "sm_", strlen("sm_")) == 0)
    fatal("-mcpu: %s is a GPU; add -target nvptx", name);
  fatal("-mcpu: unknown x86 processor '%s'; expected native, x86-64-v3 or x86-64-v4, with commas between", name);
}

CpuList parse_cpus(Arena *arena, const char *list) {
  Bits chosen = 0;
  int native = NONE;
  for (char *rest = arena_format(arena, "%s", list); rest;) {
    const char *name = strsep(&rest, ",");
    if (strcmp(name, "native") == 0)
      native = native_level(arena);
    else
      chosen |= bit(named_level(name));
  }
  CpuList cpus = {0};
  FOR_EACH_BIT (i, chosen | bit(native)) {
    Cpu cpu = levels[i];
    cpu.name = cpu.level;
    cpu.is_native = !has_bit(chosen, i);
    if (i == native)
      cpu.tune = take_message(arena, LLVMGetHostCPUName());
    PUSH(arena, cpus, cpu);
  }
  return cpus;
}

CpuList with_bf16(Arena *arena, const CpuList *cpus) {
  CpuList extended = {0};
  FOR_EACH (cpu, *cpus) {
    Cpu better = cpu;
    better.name = "x86-64-v4+bf16";
    better.features = V4_FEATURES ",avx512bf16";
    better.pairs_bf16 = cpu.lanes == levels[0].lanes && (!cpu.is_native || host_has(arena, better.features));
    if (better.pairs_bf16)
      PUSH(arena, extended, better);
    if (!better.pairs_bf16 || !cpu.is_native)
      PUSH(arena, extended, cpu);
  }
  return extended;
}

void set_function_cpu(Ir *ir, LLVMValueRef function, const Cpu *cpu) {
  const char *register_bits = arena_format(ir->arena, "%d", cpu->lanes * 32);
  ir_set_option(ir, function, "target-cpu", cpu->level);
  if (cpu->pairs_bf16)
    ir_set_option(ir, function, "target-features", "+avx512bf16");
  ir_set_option(ir, function, "tune-cpu", cpu->tune);
  // Intel's tunings prefer 256 bits, and a register tile that is split in two spills.
  ir_set_option(ir, function, "prefer-vector-width", register_bits);
  ir_set_option(ir, function, "min-legal-vector-width", register_bits);
  // The runtime flushes denormals, and LLVM's rewrites must agree with it.
  ir_set_option(ir, function, "denormal-fp-math", "preserve-sign,preserve-sign");
}

// For the baseline processor: only set_function_cpu() allows more.
static LLVMTargetMachineRef create_machine(void) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser(); // for inline assembly
  return create_target_machine(TRIPLE, "x86-64", "");
}

void write_x86_module(Ir *ir, CodeFormat format, FILE *out) { write_module(ir, create_machine(), PASSES, format, out); }
