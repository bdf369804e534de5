// WebAssembly has no fused multiply-add. The baseline multiplies and then adds, and so has the same bits in every
// engine. Relaxed SIMD lets the engine fuse them.
#include "target/cpu/wasm/wasm.h"

#include "codegen/arithmetic.h"
#include "codegen/emitter.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

enum { SIMD_LANES = 4 };

#define BASELINE "+simd128,+bulk-memory,+nontrapping-fptoint,+sign-ext"

static LLVMValueRef multiply_then_add(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
  return add(ir, multiply(ir, a, b), c);
}

// Always on a whole vector, so that a value has the same bits at every width.
static LLVMValueRef relaxed_multiply_add(Ir *ir, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
  if (ir_element_type(a) != ir->f32)
    return multiply_then_add(ir, a, b, c);
  LLVMValueRef operands[] = {a, b, c};
  int lanes = 1;
  for (int i = 0; i < COUNT_OF(operands); i++) {
    lanes = (int)max_of(lanes, ir_lanes(operands[i]));
    operands[i] = take_lanes(ir, ir_splat(ir, operands[i], SIMD_LANES), SIMD_LANES, 0, 1);
  }
  return take_lanes(ir, intrinsic(ir, "llvm.wasm.relaxed.madd", COUNT_OF(operands), operands), lanes, 0, 1);
}

// An engine keeps some of x86's 16 vector registers for itself, and for its own temporaries.
#define LEVEL(mcpu, llvm_features, multiply_add)                                                                       \
  {.name = (mcpu),                                                                                                     \
   .level = (llvm_features),                                                                                           \
   .features = "",                                                                                                     \
   .lanes = SIMD_LANES,                                                                                                \
   .registers = 12,                                                                                                    \
   .intrinsics = &(const Intrinsics){.keeps_denormals = true, .loose_multiply_add = (multiply_add)},                   \
   .core = {.line_bytes = 64, .l1_bytes = 32 << 10, .l2_bytes = 512 << 10, .fmas_in_flight = 6, .shuffle_group = 4}}

static const Cpu levels[] = {LEVEL("generic", BASELINE, multiply_then_add),
                             LEVEL("relaxed-simd", BASELINE ",+relaxed-simd", relaxed_multiply_add)};

// An engine refuses a whole module for one instruction that it lacks, so an artifact has a single variant.
static CpuList parse_cpus(Arena *arena, const char *name) {
  const char *known = strcmp(name, "bleeding-edge") == 0 ? "relaxed-simd" : name; // LLVM's name
  CpuList cpus = {0};
  for (int i = 0; i < COUNT_OF(levels); i++)
    if (strcmp(known, levels[i].name) == 0)
      PUSH(arena, cpus, levels[i]);
  if (!cpus.count)
    refuse_cpu(name, "WebAssembly", "generic or relaxed-simd");
  return cpus;
}

static void set_function_cpu(Ir *ir, LLVMValueRef function, const Cpu *cpu) {
  ir_set_option(ir, function, "target-features", cpu->level);
}

static const Isa simd128 = {
    .abi_target = NNCC_ABI_WASM, .parse_cpus = parse_cpus, .set_function_cpu = set_function_cpu};

static void initialize_llvm(void) {
  LLVMInitializeWebAssemblyTargetInfo();
  LLVMInitializeWebAssemblyTarget();
  LLVMInitializeWebAssemblyTargetMC();
  LLVMInitializeWebAssemblyAsmPrinter();
}

static const Backend backend = {.initialize = initialize_llvm,
                                .triple = "wasm32-unknown-wasi",
                                .cpu = "mvp",
                                .features = BASELINE,
                                .passes = CPU_PASSES,
                                .is_static = true};

// wasm-ld needs no index in an archive, so any ar will do.
const Target wasm_target = {.name = "wasm32-wasi",
                            .default_cpus = "generic",
                            .isa = &simd128,
                            CPU_TARGET_HOOKS,
                            .backend = &backend,
                            .system = &wasi_system,
                            .triple = "wasm32-wasi",
                            .c_compiler = "clang-" TEXT_OF(LLVM_VERSION_MAJOR) " --target=wasm32-wasi",
                            .archiver = "ar"};
