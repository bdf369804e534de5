// Interleaving: computes several unrolled copies of a loop's body one operation at a time.
//
//   before:  a0 = exp(x0); b0 = a0 + 1; c0 = 1 / b0;   a1 = exp(x1); b1 = a1 + 1; c1 = 1 / b1
//   after:   a0 = exp(x0); a1 = exp(x1);   b0 = a0 + 1; b1 = a1 + 1;   c0 = 1 / b0; c1 = 1 / b1
//
// Independent instructions are then side by side. One long dependency chain after another would fill the processor's
// queues with instructions that only wait. The copies of a maths function or a random draw are joined into one wide
// vector, whose every operation LLVM cuts into neighbouring instructions.
#ifndef NNCC_TARGET_CPU_INTERLEAVING_H
#define NNCC_TARGET_CPU_INTERLEAVING_H

#include "codegen/emitter.h"

// As emit_value, store_level and finish_level, at each of the points.
void emit_interleaved(Emitter *e, Point *points, int count, const Value *value);
void store_interleaved(Emitter *e, Point *points, int count, Level level);
void finish_interleaved(Emitter *e, Point *points, int count, Level level);

// Adds each point's terms to the reductions of the current pass.
void accumulate_interleaved(Emitter *e, Point *points, int count, const Passes *passes);

// Such as a maths function, or a random draw.
bool has_long_chain(const Kernel *kernel);

// Replaces each vector by a function of it.
void apply_interleaved(Emitter *e, LLVMValueRef (*function)(Ir *ir, LLVMValueRef x), LLVMValueRef *vectors, int count);

#endif
