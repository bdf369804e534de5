// Cortex-M4 and M7 are scalar, and M55 has the vectors of Helium. No code uses f64, which a chip may lack even where
// its core can have it.
#include "target/cpu/thumb/thumb.h"

#include "target/cpu/thumb/fences.h"

#include <string.h>

static const Intrinsics intrinsics = {.converts_i64_vectors = true, .lacks_f64 = true};

// Memory is as near as a cache, so nothing is gained by blocks or packed copies, which would take RAM.
#define CORE(mcpu, vector_lanes, free_registers)                                                                       \
  {.name = (mcpu),                                                                                                     \
   .level = (mcpu),                                                                                                    \
   .features = "",                                                                                                     \
   .lanes = (vector_lanes),                                                                                            \
   .registers = (free_registers),                                                                                      \
   .intrinsics = &intrinsics,                                                                                          \
   .core = {.line_bytes = 32, .l1_bytes = 16 << 20, .l2_bytes = 16 << 20, .fmas_in_flight = 2, .shuffle_group = 4}}

// A tile in all 32 scalar registers would be little faster, and twice as long.
static const Cpu v7em_cores[] = {CORE("cortex-m4", 1, 16), CORE("cortex-m7", 1, 16)};
static const Cpu v81m_cores[] = {CORE("cortex-m55", 4, 8), CORE("cortex-m85", 4, 8)};

// Firmware is for one chip.
static CpuList find_core(Arena *arena, const Cpu cores[2], const char *kind, const char *name) {
  CpuList cpus = {0};
  for (int i = 0; i < 2; i++)
    if (strcmp(name, cores[i].name) == 0)
      PUSH(arena, cpus, cores[i]);
  if (!cpus.count)
    refuse_cpu(name, kind, arena_format(arena, "%s or %s", cores[0].name, cores[1].name));
  return cpus;
}

static CpuList parse_v7em(Arena *arena, const char *name) { return find_core(arena, v7em_cores, "Armv7E-M", name); }
static CpuList parse_v81m(Arena *arena, const char *name) { return find_core(arena, v81m_cores, "Armv8.1-M", name); }

static void set_function_cpu(Ir *ir, LLVMValueRef function, const Cpu *cpu) {
  ir_set_option(ir, function, "target-cpu", cpu->level);
  assume_flushed_denormals(ir, function);
}

static void initialize_llvm(void) {
  LLVMInitializeARMTargetInfo();
  LLVMInitializeARMTarget();
  LLVMInitializeARMTargetMC();
  LLVMInitializeARMAsmPrinter();
}

// The board is the MPS2 or MPS3 that qemu has for the core.
#define THUMB_TARGET(arch, baseline, parse, board)                                                                     \
  {.name = arch "-none-eabihf",                                                                                        \
   .default_cpus = baseline,                                                                                           \
   .isa = &(const Isa){.abi_target = NNCC_ABI_THUMB, .parse_cpus = (parse), .set_function_cpu = set_function_cpu},     \
   CPU_TARGET_HOOKS,                                                                                                   \
   .backend = &(const Backend){initialize_llvm, arch "-unknown-none-eabihf", baseline, "-fp64", CPU_PASSES,            \
                               fence_vectors, true},                                                                   \
   .system = &bare_system,                                                                                             \
   .triple = arch "-none-eabihf",                                                                                      \
   .c_compiler = "arm-none-eabi-gcc -mfloat-abi=hard -mcpu=" baseline,                                                 \
   .archiver = "arm-none-eabi-ar",                                                                                     \
   .board_flags = "-Wl,--defsym=__flash=0,--defsym=__ram_size=4M,--defsym=__stack_size=64K," board}

const Target thumb_v7em_target =
    THUMB_TARGET("thumbv7em", "cortex-m4", parse_v7em, "--defsym=__flash_size=4M,--defsym=__ram=0x20000000");

const Target thumb_v81m_target =
    THUMB_TARGET("thumbv8.1m.main", "cortex-m55", parse_v81m, "--defsym=__flash_size=512K,--defsym=__ram=0x21000000");
