// The arithmetic of attention for one score, or a vector of them. Targets supply the tiles and the loops.
//
// The online softmax goes through a query's keys a block at a time. It keeps the largest score so far, and the sum and
// the output relative to that:
//
//   peak'   = max(peak, the block's scores)
//   weights = exp(scores - peak')
//   sum'    = sum * exp(peak - peak') + the sum of the weights
//   output' = output * exp(peak - peak') + weights value
//
// The gradient computes the scores again. A target must give them the same bits as before, as the exponential magnifies
// any difference between a large score and its peak.
#ifndef NNCC_CODEGEN_ATTENTION_H
#define NNCC_CODEGEN_ATTENTION_H

#include "codegen/emitter.h"
#include "schedule/attention.h"

LLVMValueRef attention_scale(const Emitter *e);

// For a kernel that has a mask.
LLVMValueRef apply_mask(Emitter *e, Point *point, LLVMValueRef score);
LLVMValueRef hide_unless(Ir *ir, LLVMValueRef is_visible, LLVMValueRef score);

// A NaN is passed over here, and shows in its weight.
LLVMValueRef raise_peak(Ir *ir, LLVMValueRef peak, LLVMValueRef score);

// What is subtracted from the scores: 0 as long as every key is hidden.
LLVMValueRef finite_peak(Ir *ir, LLVMValueRef peak);
LLVMValueRef invert_sum(Ir *ir, LLVMValueRef sum); // 0 if every key is hidden

// Of query key^T, before the scale. `weight_gradient` includes dropout's factor.
LLVMValueRef product_gradient(const Emitter *e, LLVMValueRef weight, LLVMValueRef weight_gradient, LLVMValueRef delta);

// Makes every store of that part.
void store_part(Emitter *e, const Point *point, int part, LLVMValueRef value);

#endif
