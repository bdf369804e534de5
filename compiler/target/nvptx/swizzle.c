#include "target/nvptx/swizzle.h"

#include "codegen/arithmetic.h"
#include "codegen/control.h"
#include "target/nvptx/tensor_cores.h"

// Short lines share a row of the banks, and with it an order.
static LLVMValueRef swizzled_offset(Ir *ir, Swizzle swizzle, Place place) {
  LLVMValueRef offset = index_add(ir, index_times(ir, place.line, swizzle.line_bytes),
                                  index_times(ir, place.element, swizzle.element_bytes));
  LLVMValueRef order = index_modulo(ir, index_over(ir, offset, max_of(swizzle.line_bytes, LINE_BYTES)),
                                    min_of(swizzle.line_bytes, LINE_BYTES) / swizzle.piece_bytes);
  LLVMValueRef half = index_modulo(ir, index_over(ir, offset, LINE_BYTES), swizzle.swaps_halves ? 2 : 1);
  return bit_xor(ir, bit_xor(ir, offset, index_times(ir, order, swizzle.piece_bytes)),
                 index_times(ir, half, PIECE_BYTES));
}

typedef struct {
  LLVMValueRef base, displacement;
} Address;

// The swizzle is linear under XOR, and outside the bits that it changes, XOR is addition.
static Address split_address(Ir *ir, Swizzle swizzle, LLVMValueRef start, Place mine, Place further) {
  enum { CHANGED_BITS = LINE_BYTES - PIECE_BYTES };
  LLVMValueRef distance = swizzled_offset(ir, swizzle, further);
  LLVMValueRef offset =
      bit_xor(ir, swizzled_offset(ir, swizzle, mine), bit_and(ir, distance, ir_i32(ir, CHANGED_BITS)));
  return (Address){add(ir, offset, start), bit_and(ir, distance, ir_i32(ir, ~CHANGED_BITS))};
}

LLVMValueRef swizzled_address(Ir *ir, Swizzle swizzle, LLVMValueRef start, Place mine, Place further) {
  Address address = split_address(ir, swizzle, start, mine, further);
  return add(ir, address.base, address.displacement);
}

LLVMValueRef swizzled_pointer(Ir *ir, Swizzle swizzle, LLVMValueRef start, Place mine, Place further) {
  Address address = split_address(ir, swizzle, start, mine, further);
  return LLVMBuildGEP2(ir->builder, ir->i8, shared_pointer(ir, address.base), &address.displacement, 1, "");
}
