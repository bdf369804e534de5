// Operands for a bf16 dot-product instruction, which takes two terms in each 32-bit lane.
//
//   broadcast operand:  a[m, k] and a[m, k + 1] are adjacent, and are loaded as one
//   vector operand:     the rows b[k, n:] and b[k + 1, n:] are zipped after they are loaded
//
// So both keep their plain layouts, and neither needs packing.
#ifndef NNCC_TARGET_CPU_BF16_PAIRS_H
#define NNCC_TARGET_CPU_BF16_PAIRS_H

#include "codegen/emitter.h"

// In each 32-bit lane, the bf16 at the point and the next along the plan's paired axis.
LLVMValueRef load_pair(Emitter *e, const Point *point, const Access *access);

#endif
