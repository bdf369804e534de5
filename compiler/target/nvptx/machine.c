#include "target/nvptx/machine.h"

#include "codegen/arithmetic.h"
#include "codegen/elementwise.h"
#include "support/diagnostic.h"

#include <stdlib.h>
#include <string.h>

// A GPU has vectors only in loads and stores.
#define PASSES                                                                                                         \
  "always-inline,function(sroa,scalarizer,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce)" \
  ",globaldce"

// LLVM 19 reads the annotation, and later versions the attribute.
static void annotate(Ir *ir, LLVMValueRef kernel, const char *annotation, const char *attribute, int value) {
  LLVMMetadataRef fields[] = {LLVMValueAsMetadata(kernel),
                              LLVMMDStringInContext2(ir->context, annotation, strlen(annotation)),
                              LLVMValueAsMetadata(ir_i32(ir, value))};
  LLVMMetadataRef node = LLVMMDNodeInContext2(ir->context, fields, COUNT_OF(fields));
  LLVMAddNamedMetadataOperand(ir->module, "nvvm.annotations", LLVMMetadataAsValue(ir->context, node));
  ir_set_option(ir, kernel, attribute, arena_format(ir->arena, "%d", value));
}

static void set_gpu_options(Ir *ir, LLVMValueRef function) {
  ir_set_attribute(ir, function, LLVMAttributeFunctionIndex, "convergent");
  ir_set_option(ir, function, "denormal-fp-math-f32", "preserve-sign,preserve-sign"); // as on a CPU
}

LLVMValueRef begin_inlined_function(Ir *ir, const char *name, int count, LLVMTypeRef *parameters) {
  LLVMValueRef function = ir_begin_function(ir, name, ir->none, count, parameters);
  set_gpu_options(ir, function);
  ir_set_attribute(ir, function, LLVMAttributeFunctionIndex, "alwaysinline");
  return function;
}

LLVMValueRef begin_gpu_kernel(Ir *ir, const char *name, int threads, int blocks_at_once) {
  LLVMTypeRef pointer = LLVMPointerTypeInContext(ir->context, GLOBAL_MEMORY);
  LLVMValueRef kernel =
      ir_begin_function(ir, name, ir->none, 5, (LLVMTypeRef[]){pointer, pointer, pointer, ir->i32, ir->i32});
  LLVMSetLinkage(kernel, LLVMExternalLinkage);
  LLVMSetFunctionCallConv(kernel, LLVMPTXKernelCallConv);
  set_gpu_options(ir, kernel);
  annotate(ir, kernel, "maxntidx", "nvvm.maxntid", threads);
  annotate(ir, kernel, "minctasm", "nvvm.minctasm", blocks_at_once);
  return kernel;
}

LLVMValueRef shared_memory(Ir *ir) {
  static const char name[] = "workspace";
  LLVMValueRef shared = LLVMGetNamedGlobal(ir->module, name);
  if (!shared) {
    shared = LLVMAddGlobalInAddressSpace(ir->module, LLVMArrayType2(ir->i8, 0), name, SHARED_MEMORY);
    LLVMSetAlignment(shared, 16);
  }
  return shared;
}

static LLVMValueRef assembly(Ir *ir, LLVMTypeRef result, const char *text, const char *constraints) {
  return ir_assembly(ir, result, text, constraints, ASSEMBLY_PINNED, 0, NULL);
}

LLVMValueRef thread_number(Ir *ir, int threads) { // the mask tells LLVM its range
  return LLVMBuildAnd(ir->builder, assembly(ir, ir->i32, "mov.u32 $0, %tid.x;", "=r"), ir_i32(ir, threads - 1), "");
}

LLVMValueRef fresh_pointer(Ir *ir, LLVMValueRef pointer) {
  return ir_assembly(ir, LLVMTypeOf(pointer), "mov.u64 $0, $1;", "=l,l", ASSEMBLY_PINNED, 1, &pointer);
}

LLVMValueRef fresh_is_nonzero(Ir *ir, LLVMValueRef number) {
  return ir_assembly(ir, ir->i1, "setp.ne.u32 $0, $1, 0;", "=b,r", ASSEMBLY_PINNED, 1, &number);
}

LLVMValueRef block_number(Ir *ir) { return ir_intrinsic(ir, "llvm.nvvm.read.ptx.sreg.ctaid.x", 0, NULL, 0, NULL); }

void wait_for_block(Ir *ir) { assembly(ir, ir->none, "bar.sync 0;", "~{memory}"); }
void wait_for_warp(Ir *ir) { assembly(ir, ir->none, "bar.warp.sync 0xffffffff;", "~{memory}"); }

LLVMValueRef swap_with_lane(Ir *ir, LLVMValueRef value, int distance) {
  LLVMTypeRef type = LLVMTypeOf(value);
  if (type == ir->i64) {
    LLVMValueRef half = ir_i64(ir, 32);
    LLVMValueRef low = swap_with_lane(ir, ir_resize(ir, value, ir->i32), distance);
    LLVMValueRef high =
        swap_with_lane(ir, ir_resize(ir, LLVMBuildLShr(ir->builder, value, half, ""), ir->i32), distance);
    return LLVMBuildOr(ir->builder, ir_resize(ir, low, type),
                       LLVMBuildShl(ir->builder, ir_resize(ir, high, type), half, ""), "");
  }
  if (type != ir->f32 && type != ir->i32)
    return ir_resize(ir, swap_with_lane(ir, ir_resize(ir, value, ir->i32), distance), type);
  LLVMValueRef all_lanes = ir_i32(ir, -1), last_lane = ir_i32(ir, 31);
  return ir_intrinsic(ir, type == ir->f32 ? "llvm.nvvm.shfl.sync.bfly.f32" : "llvm.nvvm.shfl.sync.bfly.i32", 0, NULL, 4,
                      (LLVMValueRef[]){all_lanes, value, ir_i32(ir, distance), last_lane});
}

LLVMValueRef poll_lanes(Ir *ir, LLVMValueRef condition) {
  return ir_intrinsic(ir, "llvm.nvvm.vote.ballot.sync", 0, NULL, 2, (LLVMValueRef[]){ir_i32(ir, -1), condition});
}

LLVMValueRef count_bits(Ir *ir, LLVMValueRef bits) { return ir_intrinsic(ir, "llvm.ctpop", 1, &ir->i32, 1, &bits); }

LLVMTypeRef piece_type(Ir *ir, int bytes) {
  return bytes < 4 ? LLVMIntTypeInContext(ir->context, 8 * (unsigned)bytes) : ir_vector(ir->i32, bytes / 4);
}

void copy_piece(Ir *ir, LLVMValueRef to, LLVMValueRef from, int bytes) {
  LLVMValueRef piece = LLVMBuildLoad2(ir->builder, piece_type(ir, bytes), from, "");
  LLVMSetAlignment(piece, (unsigned)bytes);
  LLVMSetAlignment(LLVMBuildStore(ir->builder, piece, to), (unsigned)bytes);
}

static LLVMValueRef convert_lanes(Ir *ir, LLVMValueRef x, LLVMTypeRef to, const char *text, const char *constraints) {
  if (ir_lanes(x) == 1)
    return ir_assembly(ir, to, text, constraints, ASSEMBLY_PURE, 1, &x);
  LLVMValueRef result = LLVMGetPoison(ir_vector(to, ir_lanes(x)));
  for (int lane = 0; lane < ir_lanes(x); lane++) {
    LLVMValueRef element = LLVMBuildExtractElement(ir->builder, x, ir_i32(ir, lane), "");
    element = convert_lanes(ir, element, to, text, constraints);
    result = LLVMBuildInsertElement(ir->builder, result, element, ir_i32(ir, lane), "");
  }
  return result;
}

static LLVMValueRef f16_from_bits(Ir *ir, LLVMValueRef bits) {
  return convert_lanes(ir, bits, ir->f32, "cvt.f32.f16 $0, $1;", "=f,h");
}

static LLVMValueRef f16_to_bits(Ir *ir, LLVMValueRef x) {
  return convert_lanes(ir, x, ir->i16, "cvt.rn.f16.f32 $0, $1;", "=h,f");
}

LLVMValueRef round_pair(Ir *ir, Type type, LLVMValueRef low, LLVMValueRef high) {
  return ir_assembly(ir, ir->i32, arena_format(ir->arena, "cvt.rn.%sx2.f32 $0, $1, $2;", type_name(type)), "=r,f,f",
                     ASSEMBLY_PURE, 2, (LLVMValueRef[]){high, low});
}

// None of these instructions flushes subnormals.
static LLVMValueRef round_pairs(Ir *ir, Type type, LLVMValueRef x) {
  int lanes = ir_lanes(x);
  if (lanes % 2)
    return convert_lanes(ir, x, ir->i16, arena_format(ir->arena, "cvt.rn.%s.f32 $0, $1;", type_name(type)), "=h,f");
  LLVMValueRef pairs = LLVMGetPoison(LLVMVectorType(ir->i32, (unsigned)lanes / 2));
  for (int lane = 0; lane < lanes; lane += 2) {
    LLVMValueRef pair = round_pair(ir, type, LLVMBuildExtractElement(ir->builder, x, ir_i32(ir, lane), ""),
                                   LLVMBuildExtractElement(ir->builder, x, ir_i32(ir, lane + 1), ""));
    pairs = LLVMBuildInsertElement(ir->builder, pairs, pair, ir_i32(ir, lane / 2), "");
  }
  return LLVMBuildBitCast(ir->builder, pairs, ir_vector(ir->i16, lanes), "");
}

static LLVMValueRef f16_pairs_to_bits(Ir *ir, LLVMValueRef x) { return round_pairs(ir, TYPE_F16, x); }
static LLVMValueRef bf16_pairs_to_bits(Ir *ir, LLVMValueRef x) { return round_pairs(ir, TYPE_BF16, x); }

static const Intrinsics turing_intrinsics = {.f16_from_bits = f16_from_bits, .f16_to_bits = f16_to_bits};
static const Intrinsics ampere_intrinsics = {
    .f16_from_bits = f16_from_bits, .f16_to_bits = f16_pairs_to_bits, .bf16_to_bits = bf16_pairs_to_bits};

// From sm_80 on, max.NaN and min.NaN do in one instruction what otherwise takes four.
LLVMValueRef combine_partial_results(Ir *ir, Op op, Type type, LLVMValueRef a, LLVMValueRef b) {
  if (op == OP_ADD || !is_float(type) || ir->intrinsics != &ampere_intrinsics)
    return emit_binary(ir, op, type, a, b);
  return intrinsic(ir, op == OP_MAX ? "llvm.maximum" : "llvm.minimum", 2, (LLVMValueRef[]){a, b});
}

static void initialize_llvm(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

static Backend backend_for(const Gpu *gpu) {
  return (Backend){.initialize = initialize_llvm,
                   .triple = "nvptx64-nvidia-cuda",
                   .cpu = gpu->name,
                   .features = "+ptx78",
                   .passes = PASSES};
}

Ir *create_gpu_module(Arena *arena, const Gpu *gpu) {
  Backend backend = backend_for(gpu);
  Ir *ir = create_module(arena, gpu->name, &backend);
  LLVMSetModuleDataLayout(ir->module, ir->layout); // or the builder takes an i64 to be aligned to 4 bytes
  ir->index = ir->i32;
  ir->intrinsics = gpu->capability >= AMPERE ? &ampere_intrinsics : &turing_intrinsics;
  return ir;
}

const char *write_gpu_module(Ir *ir, const Gpu *gpu, CodeFormat format) {
  Backend backend = backend_for(gpu);
  char *text = NULL;
  size_t bytes = 0;
  FILE *out = open_memstream(&text, &bytes);
  if (out)
    write_module(ir, &backend, format == WRITE_LLVM ? WRITE_LLVM : WRITE_ASM, out);
  if (!out || fclose(out) != 0)
    fatal("out of memory");
  const char *copy = arena_copy(ir->arena, text, bytes + 1);
  free(text);
  return copy;
}
