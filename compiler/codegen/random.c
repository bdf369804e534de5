// The generator of graph/random.h. The 64-bit key is scalar work, which leaves a loop; each lane runs Threefry, whose
// 32-bit additions, rotations and exclusive ors every vector unit has.
#include "codegen/random.h"

#include "codegen/arithmetic.h"
#include "codegen/maths.h"
#include "graph/random.h"

static LLVMValueRef word64(Ir *ir, uint64_t value) { return LLVMConstInt(ir->i64, value, false); }

static LLVMValueRef xor_shifted(Ir *ir, LLVMValueRef z, int places) {
  return bit_xor(ir, z, shift_right(ir, z, places));
}

static LLVMValueRef mix(Ir *ir, LLVMValueRef z) {
  z = multiply(ir, xor_shifted(ir, z, MIX_SHIFT_1), word64(ir, MIX_MULTIPLIER_1));
  z = multiply(ir, xor_shifted(ir, z, MIX_SHIFT_2), word64(ir, MIX_MULTIPLIER_2));
  return xor_shifted(ir, z, MIX_SHIFT_3);
}

static LLVMValueRef draw_key(Ir *ir, LLVMValueRef seed, LLVMValueRef stream, LLVMValueRef draw) {
  LLVMValueRef gamma = word64(ir, RANDOM_GAMMA);
  LLVMValueRef start = mix(ir, bit_xor(ir, mix(ir, add(ir, seed, gamma)), stream));
  return mix(ir, add(ir, start, multiply(ir, draw, gamma)));
}

static LLVMValueRef rotate_left(Ir *ir, LLVMValueRef x, int places) {
  return intrinsic(ir, "llvm.fshl", 3, (LLVMValueRef[]){x, x, integer(x, places)});
}

typedef struct {
  LLVMValueRef first, second;
} Words;

static Words threefry(Ir *ir, LLVMValueRef key, LLVMValueRef counter) {
  LLVMValueRef low = convert(ir, LLVMTrunc, key, ir->i32);
  LLVMValueRef high = convert(ir, LLVMTrunc, shift_right(ir, key, 32), ir->i32);
  LLVMValueRef schedule[] = {low, high, bit_xor(ir, bit_xor(ir, low, high), ir_i32(ir, THREEFRY_PARITY))};
  Words words = {add(ir, counter, low), high};
  for (int round = 0; round < THREEFRY_ROUNDS; round++) {
    words.first = add(ir, words.first, words.second);
    words.second = bit_xor(ir, rotate_left(ir, words.second, threefry_rotation(round)), words.first);
    if ((round + 1) % THREEFRY_ROUNDS_PER_KEY == 0) {
      int turn = (round + 1) / THREEFRY_ROUNDS_PER_KEY;
      words.first = add(ir, words.first, schedule[turn % COUNT_OF(schedule)]);
      words.second = add(ir, words.second, add(ir, schedule[(turn + 1) % COUNT_OF(schedule)], ir_i32(ir, turn)));
    }
  }
  return words;
}

// In [0, 1).
static LLVMValueRef to_fraction(Ir *ir, LLVMValueRef word) {
  LLVMValueRef kept = convert(ir, LLVMSIToFP, shift_right(ir, word, RANDOM_DROPPED_BITS), ir->f32);
  return multiply(ir, kept, real(kept, RANDOM_UNIT));
}

LLVMValueRef emit_random(Ir *ir, Op op, LLVMValueRef stream, LLVMValueRef draw, const LLVMValueRef *operands) {
  LLVMValueRef seed = operands[0], draws = operands[1], position = operands[2];
  Words words = threefry(ir, draw_key(ir, seed, stream, add(ir, draws, draw)), position);
  LLVMValueRef uniform = to_fraction(ir, words.first);
  if (op == OP_UNIFORM)
    return uniform;
  if (op == OP_FINE_UNIFORM) {
    LLVMValueRef rest = to_fraction(ir, bit_or(ir, words.second, ir_i32(ir, 1 << RANDOM_DROPPED_BITS)));
    return at_most(ir, multiply_add(ir, rest, real(rest, RANDOM_UNIT), uniform), 1 - RANDOM_UNIT);
  }
  LLVMValueRef logarithm = emit_log_of_positive(ir, add(ir, uniform, real(uniform, RANDOM_UNIT)));
  LLVMValueRef radius = square_root(ir, multiply(ir, logarithm, real(uniform, -2)));
  return multiply(ir, radius, emit_cos_of_turns(ir, to_fraction(ir, words.second)));
}
