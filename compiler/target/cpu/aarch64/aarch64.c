// All code is for Armv8.0, so -mcpu only says which core to tune for. A program with products of bf16 gets a second
// variant, which the runtime takes where the processor has the instructions.
#include "target/cpu/aarch64/aarch64.h"

#include "common/globs.h"
#include "target/cpu/aarch64/intrinsics.h"

#include <string.h>

typedef struct {
  const char *names;              // LLVM's, as a glob
  int l1_kilobytes, l2_kilobytes; // one core's share, in a usual chip
} CoreFamily;

// The first also stands for a core of this machine that no other names.
static const CoreFamily families[] = {
    {"generic", 32, 512},
    {"cortex-a34,cortex-a35,cortex-a53,cortex-a55,cortex-a510,cortex-a520,cortex-a57,cortex-a72,cortex-a73,carmel,"
     "neoverse-e1",
     32, 256},
    {"cortex-a75,cortex-a76,cortex-a77,cortex-a78,cortex-a78ae,cortex-a78c,cortex-a710,cortex-a715,cortex-a720,"
     "cortex-a725",
     64, 256},
    {"neoverse-n1,neoverse-n2,neoverse-n3,ampere1,ampere1a,ampere1b", 64, 1024},
    {"neoverse-v1,neoverse-v2,neoverse-v3,grace,cortex-x1,cortex-x2,cortex-x3,cortex-x4,cortex-x925", 64, 1024},
    {"apple-m1,apple-m2,apple-m3,apple-m4", 128, 2048},
};

static const CoreFamily *family_of(const char *name) {
  for (const CoreFamily *family = families; family < families + COUNT_OF(families); family++)
    if (glob_matches(family->names, name))
      return family;
  return NULL;
}

static CpuList parse_cpus(Arena *arena, const char *name) {
  bool is_native = strcmp(name, "native") == 0;
  const char *tune = is_native ? take_message(arena, LLVMGetHostCPUName()) : name;
  const CoreFamily *family = family_of(tune);
  if (!family && !is_native)
    refuse_cpu(name, "AArch64", "one core to tune for, such as generic, cortex-a76, cortex-a78ae or neoverse-v2");
  Cpu cpu = {.name = "armv8-a",
             .level = "generic",
             .tune = family ? tune : families->names,
             .features = "",
             .lanes = 4,
             .registers = 32,
             .multiplies_by_lane = true,
             .intrinsics = &neon_intrinsics};
  family = family ? family : families;
  cpu.core = (Microarchitecture){.line_bytes = 64,
                                 .l1_bytes = family->l1_kilobytes << 10,
                                 .l2_bytes = family->l2_kilobytes << 10,
                                 .fmas_in_flight = 4 * 4, // of the widest cores; the others lose nothing by it
                                 .prefetches_in_flight = 16,
                                 .shuffle_group = 4};
  CpuList cpus = {0};
  PUSH(arena, cpus, cpu);
  return cpus;
}

static CpuList with_bf16(Arena *arena, const CpuList *cpus) {
  Cpu better = cpus->items[0];
  better.name = "armv8-a+bf16";
  better.features = "bf16";
  better.add_bf16_pairs = neon_add_bf16_pairs;
  CpuList extended = {0};
  PUSH(arena, extended, better);
  PUSH(arena, extended, cpus->items[0]);
  return extended;
}

static void set_function_cpu(Ir *ir, LLVMValueRef function, const Cpu *cpu) {
  ir_set_option(ir, function, "target-cpu", cpu->level);
  ir_set_option(ir, function, "target-features", cpu->add_bf16_pairs ? "+neon,+bf16" : "+neon");
  ir_set_option(ir, function, "tune-cpu", cpu->tune);
  assume_flushed_denormals(ir, function);
}

static const Isa neon = {.abi_target = NNCC_ABI_AARCH64,
                         .parse_cpus = parse_cpus,
                         .with_bf16 = with_bf16,
                         .set_function_cpu = set_function_cpu};

static void initialize_llvm(void) {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

static const Backend backend = {.initialize = initialize_llvm,
                                .triple = "aarch64-unknown-linux-gnu",
                                .cpu = "generic",
                                .features = "+neon",
                                .passes = CPU_PASSES};

const Target aarch64_target = {.name = "aarch64-linux-gnu",
                               .default_cpus = "generic",
                               .gemm_library = &openblas,
                               .isa = &neon,
                               CPU_TARGET_HOOKS,
                               .backend = &backend,
                               .system = &linux_system,
                               .triple = "aarch64-linux-gnu",
                               .c_compiler = "aarch64-linux-gnu-gcc",
                               .archiver = "aarch64-linux-gnu-ar"};
