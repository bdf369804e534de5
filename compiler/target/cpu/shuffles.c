// Networks of shuffles, made of those that stay within 128 bits or move whole blocks of them.
#include "target/cpu/forms.h"

// Shuffles within this many lanes are cheap, and so are moves of whole such blocks.
enum { BLOCK = 4 };

// One of the log2(lanes) stages that transpose a square: the even or the odd elements of `a` and then of `b`, within
// each block; from the third stage on, the even or odd blocks.
static LLVMValueRef unzip(Ir *ir, LLVMValueRef a, LLVMValueRef b, int stage, int odd) {
  int lanes = ir_lanes(a), sources[MAX_LANES];
  bool moves_blocks = 1 << stage >= BLOCK;
  int unit = moves_blocks ? BLOCK : 1, span = moves_blocks ? lanes : (int)min_of(BLOCK, lanes), half = span / 2;
  for (int lane = 0; lane < lanes; lane++) {
    int place = lane % half, from_b = lane % span >= half;
    sources[lane] = from_b * lanes + lane / span * span + (place / unit * 2 + odd) * unit + place % unit;
  }
  return shuffle_lanes(ir, a, b, sources, lanes);
}

void transpose_vectors(Ir *ir, LLVMValueRef *vectors, int count) {
  for (int stage = 0; 1 << stage < count; stage++) {
    LLVMValueRef next[MAX_LANES];
    for (int i = 0; i < count; i++) {
      int pair = 2 * i % count;
      next[i] = unzip(ir, vectors[pair], vectors[pair + 1], stage, 2 * i >= count);
    }
    for (int i = 0; i < count; i++)
      vectors[i] = next[i];
  }
}

LLVMValueRef sum_each(Ir *ir, LLVMValueRef *vectors, int count) {
  for (int stage = 0; count > 1; stage++, count /= 2)
    for (int pair = 0; pair < count; pair += 2) {
      LLVMValueRef even = unzip(ir, vectors[pair], vectors[pair + 1], stage, 0);
      LLVMValueRef odd = unzip(ir, vectors[pair], vectors[pair + 1], stage, 1);
      vectors[pair / 2] = LLVMBuildFAdd(ir->builder, even, odd, "");
    }
  return vectors[0];
}

LLVMValueRef interleave(Ir *ir, LLVMValueRef *vectors, int count) {
  for (; count > 1; count /= 2)
    for (int i = 0; i < count / 2; i++) {
      int lanes = ir_lanes(vectors[i]), sources[MAX_SHUFFLE];
      for (int lane = 0; lane < 2 * lanes; lane++)
        sources[lane] = lane / 2 + lane % 2 * lanes;
      vectors[i] = shuffle_lanes(ir, vectors[i], vectors[i + count / 2], sources, 2 * lanes);
    }
  return vectors[0];
}
