#include "target/nvptx/tensor_cores.h"

#include "codegen/arithmetic.h"
#include "codegen/halves.h"

LLVMValueRef shared_address(Ir *ir, LLVMValueRef pointer) {
  return LLVMTypeOf(pointer) == ir->i32 ? pointer : LLVMBuildPtrToInt(ir->builder, pointer, ir->i32, "");
}

LLVMValueRef shared_pointer(Ir *ir, LLVMValueRef address) {
  return LLVMBuildIntToPtr(ir->builder, address, LLVMPointerTypeInContext(ir->context, SHARED_MEMORY), "");
}

static LLVMTypeRef four_of(Ir *ir, LLVMTypeRef type) {
  return LLVMStructTypeInContext(ir->context, (LLVMTypeRef[]){type, type, type, type}, 4, false);
}

void copy_async(Ir *ir, LLVMValueRef to, LLVMValueRef from, LLVMValueRef bytes_read, int bytes) {
  bool is_whole = bytes_read == ir_i32(ir, bytes);
  const char *text = arena_format(ir->arena, "cp.async.%s.shared.global [$0], [$1], %d%s;",
                                  bytes == PIECE_BYTES ? "cg" : "ca", bytes, is_whole ? "" : ", $2");
  LLVMValueRef operands[] = {shared_address(ir, to), LLVMBuildPtrToInt(ir->builder, from, ir->i64, ""), bytes_read};
  ir_assembly(ir, ir->none, text, is_whole ? "r,l,~{memory}" : "r,l,r,~{memory}", ASSEMBLY_PINNED, is_whole ? 2 : 3,
              operands);
}

void wait_for_copies(Ir *ir) { ir_assembly(ir, ir->none, "cp.async.wait_all;", "~{memory}", ASSEMBLY_PINNED, 0, NULL); }

void commit_copies(Ir *ir) {
  ir_assembly(ir, ir->none, "cp.async.commit_group;", "~{memory}", ASSEMBLY_PINNED, 0, NULL);
}

void wait_for_older_copies(Ir *ir, int spared_groups) {
  ir_assembly(ir, ir->none, arena_format(ir->arena, "cp.async.wait_group %d;", spared_groups), "~{memory}",
              ASSEMBLY_PINNED, 0, NULL);
}

void load_matrices(Ir *ir, LLVMValueRef address, bool transposes, LLVMValueRef matrices[MATRICES]) {
  const char *text = arena_format(ir->arena, "ldmatrix.sync.aligned.m8n8.x4%s.shared.b16 {$0, $1, $2, $3}, [$4];",
                                  transposes ? ".trans" : "");
  address = shared_address(ir, address);
  LLVMValueRef loaded =
      ir_assembly(ir, four_of(ir, ir->i32), text, "=r,=r,=r,=r,r,~{memory}", ASSEMBLY_PINNED, 1, &address);
  for (unsigned i = 0; i < MATRICES; i++)
    matrices[i] = LLVMBuildExtractValue(ir->builder, loaded, i, "");
}

LLVMValueRef pack_pair(Ir *ir, const Gpu *gpu, Type type, LLVMValueRef low, LLVMValueRef high) {
  if (gpu->capability >= AMPERE)
    return round_pair(ir, type, low, high);
  low = convert(ir, LLVMZExt, half_to_bits(ir, type, low), ir->i32); // only f16 has tensor cores there
  high = convert(ir, LLVMZExt, half_to_bits(ir, type, high), ir->i32);
  return bit_or(ir, low, shift_left(ir, high, 16));
}

LLVMValueRef round_to_tf32(Ir *ir, LLVMValueRef x) {
  return ir_assembly(ir, ir->i32, "cvt.rna.tf32.f32 $0, $1;", "=r,f", ASSEMBLY_PURE, 1, &x);
}

// `operands` has the registers of a and then of b, and room for the sums after them.
static void emit_mma(Ir *ir, Type type, LLVMValueRef *operands, int count, const LLVMValueRef *sums) {
  static const char *const registers[] = {"{$4, $5}, {$6}, {$7, $8, $9, $10}",
                                          "{$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13}"};
  bool is_deep = count > MATRICES;
  for (int i = 0; i < FRAGMENT_SUMS; i++)
    operands[count + i] = ir_read_local(ir, sums[i]);
  const char *name = is_half(type) ? type_name(type) : "tf32";
  const char *text = arena_format(ir->arena, "mma.sync.aligned.m16n8k%d.row.col.f32.%s.%s.f32 {$0, $1, $2, $3}, %s;",
                                  is_deep && is_half(type) ? FRAGMENT_TERMS : SIDE, name, name, registers[is_deep]);
  const char *constraints = is_deep ? "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f" : "=f,=f,=f,=f,r,r,r,f,f,f,f";
  LLVMValueRef results =
      ir_assembly(ir, four_of(ir, ir->f32), text, constraints, ASSEMBLY_PINNED, count + FRAGMENT_SUMS, operands);
  for (unsigned i = 0; i < FRAGMENT_SUMS; i++)
    LLVMBuildStore(ir->builder, LLVMBuildExtractValue(ir->builder, results, i, ""), sums[i]);
}

void multiply_on_tensor_cores(Ir *ir, const Gpu *gpu, Type type, const LLVMValueRef *a, const LLVMValueRef *b,
                              const LLVMValueRef *sums) {
  enum { MOST_OPERANDS = 10 };
  if (gpu->capability >= AMPERE) {
    emit_mma(ir, type, (LLVMValueRef[MOST_OPERANDS]){a[0], a[1], a[2], a[3], b[0], b[1]}, 6, sums);
    return;
  }
  emit_mma(ir, type, (LLVMValueRef[MOST_OPERANDS]){a[0], a[1], b[0]}, 3, sums);
  emit_mma(ir, type, (LLVMValueRef[MOST_OPERANDS]){a[2], a[3], b[1]}, 3, sums);
}
