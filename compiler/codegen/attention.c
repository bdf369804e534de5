#include "codegen/attention.h"

#include "codegen/arithmetic.h"

#include <math.h>

LLVMValueRef attention_scale(const Emitter *e) { return LLVMConstReal(e->ir->f32, attention_of(e->kernel)->scale); }

LLVMValueRef hide_unless(Ir *ir, LLVMValueRef is_visible, LLVMValueRef score) {
  return choose(ir, is_visible, score, real(score, -INFINITY));
}

LLVMValueRef apply_mask(Emitter *e, Point *point, LLVMValueRef score) {
  LLVMValueRef mask = emit_value(e, point, score_operand(e->kernel, MASK));
  return is_real(mask) ? add(e->ir, score, mask) : hide_unless(e->ir, mask, score);
}

LLVMValueRef raise_peak(Ir *ir, LLVMValueRef peak, LLVMValueRef score) {
  return choose(ir, compare_reals(ir, LLVMRealOGT, score, peak), score, peak);
}

LLVMValueRef finite_peak(Ir *ir, LLVMValueRef peak) {
  return choose(ir, compare_to(ir, peak, LLVMRealOEQ, -INFINITY), real(peak, 0), peak);
}

LLVMValueRef invert_sum(Ir *ir, LLVMValueRef sum) {
  return choose(ir, compare_to(ir, sum, LLVMRealOEQ, 0), real(sum, 0), divide(ir, real(sum, 1), sum));
}

// Where one key has all the weight, its gradient and the delta are the same sum in two orders. Their difference is only
// rounding error, which large keys would magnify.
LLVMValueRef product_gradient(const Emitter *e, LLVMValueRef weight, LLVMValueRef weight_gradient, LLVMValueRef delta) {
  Ir *ir = e->ir;
  LLVMValueRef slope = choose(ir, compare_to(ir, weight, LLVMRealOEQ, 1), real(weight, 0), weight);
  slope = multiply(ir, slope, attention_scale(e));
  return multiply(ir, slope, subtract(ir, weight_gradient, delta));
}

void store_part(Emitter *e, const Point *point, int part, LLVMValueRef value) {
  FOR_EACH (store, e->kernel->stores) {
    if (stored_part(store)->node->as.attention.part != part)
      continue;
    Point known = moved(e, point, NONE, 0);
    known.values[stored_part(store)->id] = value;
    emit_store(e, &known, store.access, NULL, emit_value(e, &known, store.value));
  }
}
