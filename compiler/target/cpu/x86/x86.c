// Turns -mcpu into architecture levels, and tells LLVM about them.
#include "target/cpu/x86/x86.h"

#include "support/diagnostic.h"
#include "target/cpu/x86/intrinsics.h"

#include <string.h>
#include <unistd.h>

#define V3_FEATURES "avx,avx2,bmi,bmi2,f16c,fma,lzcnt,movbe"
#define V4_FEATURES V3_FEATURES ",avx512f,avx512bw,avx512cd,avx512dq,avx512vl"

// Two FMA units with a latency of four cycles, and shuffles that are cheap within 128 bits.
#define CORE_WITH_L2(bytes)                                                                                            \
  {.line_bytes = 64,                                                                                                   \
   .l1_bytes = 32 << 10,                                                                                               \
   .l2_bytes = (bytes),                                                                                                \
   .fmas_in_flight = 2 * 4,                                                                                            \
   .prefetches_in_flight = 24,                                                                                         \
   .shuffle_group = 4}

// The best first. Given a level's name to tune for, LLVM schedules for what its processors have in common.
static const Cpu levels[] = {
    {.level = "x86-64-v4",
     .tune = "x86-64-v4",
     .features = V4_FEATURES,
     .lanes = 16,
     .registers = 32,
     .core = CORE_WITH_L2(1 << 20),
     .intrinsics = &avx512_intrinsics},
    {.level = "x86-64-v3",
     .tune = "x86-64-v3",
     .features = V3_FEATURES,
     .lanes = 8,
     .registers = 16,
     .joins_vectors = true,
     .core = CORE_WITH_L2(1 << 19),
     .intrinsics = &avx2_intrinsics},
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

// A virtual machine may report none, or a cache that several cores share.
static int native_l2_bytes(int typical) {
  enum { LEAST = 256 << 10, MOST = 2 << 20 };
  long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes >= LEAST && bytes <= MOST ? (int)bytes : typical;
}

static int named_level(const char *name) {
  for (int i = 0; i < COUNT_OF(levels); i++)
    if (strcmp(name, levels[i].level) == 0)
      return i;
  refuse_cpu(name, "x86", "native, x86-64-v3 or x86-64-v4, with commas between");
}

static CpuList parse_cpus(Arena *arena, const char *list) {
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
    if (i == native) {
      cpu.tune = take_message(arena, LLVMGetHostCPUName());
      cpu.core.l2_bytes = native_l2_bytes(cpu.core.l2_bytes);
    }
    PUSH(arena, cpus, cpu);
  }
  return cpus;
}

// Adds AVX-512 with BF16 ahead of plain AVX-512. For -mcpu native it replaces it, if this machine has the extension.
static CpuList with_bf16(Arena *arena, const CpuList *cpus) {
  CpuList extended = {0};
  FOR_EACH (cpu, *cpus) {
    Cpu better = cpu;
    better.name = "x86-64-v4+bf16";
    better.features = V4_FEATURES ",avx512bf16";
    better.add_bf16_pairs = avx512_add_bf16_pairs;
    bool has_pairs = cpu.lanes == levels[0].lanes && (!cpu.is_native || host_has(arena, better.features));
    if (has_pairs)
      PUSH(arena, extended, better);
    if (!has_pairs || !cpu.is_native)
      PUSH(arena, extended, cpu);
  }
  return extended;
}

static void set_function_cpu(Ir *ir, LLVMValueRef function, const Cpu *cpu) {
  const char *register_bits = arena_format(ir->arena, "%d", cpu->lanes * 32);
  ir_set_option(ir, function, "target-cpu", cpu->level);
  if (cpu->add_bf16_pairs)
    ir_set_option(ir, function, "target-features", "+avx512bf16");
  ir_set_option(ir, function, "tune-cpu", cpu->tune);
  // LLVM prefers 256-bit vectors on Intel's processors. That would double a tile's registers, and spill them.
  ir_set_option(ir, function, "prefer-vector-width", register_bits);
  ir_set_option(ir, function, "min-legal-vector-width", register_bits);
  assume_flushed_denormals(ir, function);
}

const Isa x86_isa = {
    .abi_target = NNCC_ABI_X86, .parse_cpus = parse_cpus, .with_bf16 = with_bf16, .set_function_cpu = set_function_cpu};

static void initialize_llvm(void) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser(); // for inline assembly
}

// For the baseline processor: only set_function_cpu allows more. An ELF triple also marks the stack as not executable.
#define BACKEND_FOR(llvm_triple)                                                                                       \
  (&(const Backend){                                                                                                   \
      .initialize = initialize_llvm, .triple = (llvm_triple), .cpu = "x86-64", .features = "", .passes = CPU_PASSES})

const Target x86_target = {.name = "x86",
                           .default_cpus = "x86-64-v3",
                           .gemm_library = &openblas,
                           .isa = &x86_isa,
                           CPU_TARGET_HOOKS,
                           .backend = BACKEND_FOR("x86_64-unknown-linux-gnu"),
                           .system = &linux_system,
                           .triple = "x86_64-linux-gnu",
                           .c_compiler = "x86_64-linux-gnu-gcc",
                           .archiver = "x86_64-linux-gnu-ar"};

const Target x86_windows_target = {.name = "x86_64-w64-mingw32",
                                   .default_cpus = "x86-64-v3",
                                   .isa = &x86_isa,
                                   CPU_TARGET_HOOKS,
                                   .backend = BACKEND_FOR("x86_64-w64-windows-gnu"),
                                   .system = &windows_system,
                                   .triple = "x86_64-w64-mingw32",
                                   .c_compiler = "x86_64-w64-mingw32-gcc",
                                   .archiver = "x86_64-w64-mingw32-ar"};
