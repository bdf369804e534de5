// In-register transposition, in log2(lanes) rounds of unzips. One round:
//
//   before:  a0 a1 a2 a3    b0 b1 b2 b3
//   after:   a0 a2 b0 b2    a1 a3 b1 b3
//
// Each shuffle either stays within the processor's groups of lanes or moves whole groups, as those are the cheap ones.
#include "target/cpu/shuffles.h"

#include "target/cpu/isa.h"

// The even or the odd lanes of `a` and then of `b`, within each group. Once the groups are done, the even or odd
// groups.
static LLVMValueRef unzip(const Emitter *e, LLVMValueRef a, LLVMValueRef b, int round, int odd) {
  int group = core_of(e->processor)->shuffle_group, lanes = ir_lanes(a), sources[MAX_LANES];
  bool moves_groups = 1 << round >= group;
  int unit = moves_groups ? group : 1, span = moves_groups ? lanes : (int)min_of(group, lanes), half = span / 2;
  for (int lane = 0; lane < lanes; lane++) {
    int place = lane % half, from_b = lane % span >= half;
    sources[lane] = from_b * lanes + lane / span * span + (place / unit * 2 + odd) * unit + place % unit;
  }
  return shuffle_lanes(e->ir, a, b, sources, lanes);
}

void transpose_vectors(const Emitter *e, LLVMValueRef *vectors, int count) {
  for (int round = 0; 1 << round < count; round++) {
    LLVMValueRef next[MAX_LANES];
    for (int i = 0; i < count; i++) {
      int pair = 2 * i % count;
      next[i] = unzip(e, vectors[pair], vectors[pair + 1], round, 2 * i >= count);
    }
    for (int i = 0; i < count; i++)
      vectors[i] = next[i];
  }
}

LLVMValueRef sum_each(const Emitter *e, LLVMValueRef *vectors, int count) {
  for (int round = 0; count > 1; round++, count /= 2)
    for (int pair = 0; pair < count; pair += 2) {
      LLVMValueRef even = unzip(e, vectors[pair], vectors[pair + 1], round, 0);
      LLVMValueRef odd = unzip(e, vectors[pair], vectors[pair + 1], round, 1);
      vectors[pair / 2] = LLVMBuildFAdd(e->ir->builder, even, odd, "");
    }
  return vectors[0];
}

LLVMValueRef zip_vectors(Ir *ir, LLVMValueRef *vectors, int count) {
  for (; count > 1; count /= 2)
    for (int i = 0; i < count / 2; i++) {
      int lanes = ir_lanes(vectors[i]), sources[MAX_SHUFFLE];
      for (int lane = 0; lane < 2 * lanes; lane++)
        sources[lane] = lane / 2 + lane % 2 * lanes;
      vectors[i] = shuffle_lanes(ir, vectors[i], vectors[i + count / 2], sources, 2 * lanes);
    }
  return vectors[0];
}
