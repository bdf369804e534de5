// What each elementwise primitive means, one element at a time.
#include "graph/random.h"
#include "reference/reference.h"
#include "reference/tensor.h"

#include <math.h>
#include <stdlib.h>

static Scalar real(double value) { return (Scalar){.real = value}; }
static Scalar integer(int64_t value) { return (Scalar){.integer = value}; }

static Scalar wrapped(Type type, uint64_t bits) {
  switch (type) {
  case TYPE_I32: return integer((int32_t)bits);
  case TYPE_I64: return integer((int64_t)bits);
  case TYPE_U8: return integer((uint8_t)bits);
  case TYPE_BOOL: return integer(bits != 0);
  case TYPE_F32:
  case TYPE_F16:
  case TYPE_I8:
  case TYPE_BF16: break;
  }
  abort();
}

static Scalar truncated(double x, int64_t low, int64_t high) {
  if (isnan(x))
    return integer(0);
  if (x >= (double)high)
    return integer(high);
  return integer(x <= (double)low ? low : (int64_t)x);
}

static Scalar cast(Scalar x, Type from, Type to) {
  if (!is_float(from))
    return is_float(to) ? cast(real((double)x.integer), TYPE_F32, to) : wrapped(to, (uint64_t)x.integer);
  switch (to) {
  case TYPE_F32: return x;
  case TYPE_F16:
  case TYPE_I8:
  case TYPE_BF16: return as_stored(to, x);
  case TYPE_I32: return truncated(x.real, INT32_MIN, INT32_MAX);
  case TYPE_I64: return truncated(x.real, INT64_MIN, INT64_MAX);
  case TYPE_U8: return truncated(x.real, 0, UINT8_MAX);
  case TYPE_BOOL: return integer(x.real != 0);
  }
  abort();
}

static Scalar real_binary(Op op, double a, double b) {
  switch (op) {
  case OP_ADD: return real(a + b);
  case OP_SUB: return real(a - b);
  case OP_MUL:
  case OP_RESCALE: return real(a * b);
  case OP_DIV: return real(a / b);
  case OP_POW: return real(pow(a, b));
  case OP_ATAN2: return real(atan2(a, b));
  case OP_FMOD: return real(fmod(a, b));
  case OP_MIN: return real(a < b || isnan(a) ? a : b);
  case OP_MAX: return real(a > b || isnan(a) ? a : b);
  case OP_EQ: return integer(a == b);
  case OP_NE: return integer(a != b);
  case OP_LT: return integer(a < b);
  case OP_LE: return integer(a <= b);
  default: abort();
  }
}

static Scalar integer_binary(Op op, Type type, int64_t a, int64_t b) {
  switch (op) {
  case OP_ADD: return wrapped(type, (uint64_t)a + (uint64_t)b);
  case OP_SUB: return wrapped(type, (uint64_t)a - (uint64_t)b);
  case OP_MUL: return wrapped(type, (uint64_t)a * (uint64_t)b);
  case OP_QUOTIENT: return b == -1 ? wrapped(type, -(uint64_t)a) : integer(b ? a / b : 0);
  case OP_MIN: return integer(min_of(a, b));
  case OP_MAX: return integer(max_of(a, b));
  case OP_EQ: return integer(a == b);
  case OP_NE: return integer(a != b);
  case OP_LT: return integer(a < b);
  case OP_LE: return integer(a <= b);
  default: abort();
  }
}

Scalar apply_binary(Op op, Type type, Scalar a, Scalar b) {
  return is_float(type) ? real_binary(op, a.real, b.real) : integer_binary(op, type, a.integer, b.integer);
}

static Scalar negated(Type type, Scalar x) {
  return is_float(type) ? real(-x.real) : wrapped(type, -(uint64_t)x.integer);
}

static Scalar absolute(Type type, Scalar x) {
  if (is_float(type))
    return real(fabs(x.real));
  return x.integer < 0 ? negated(type, x) : x;
}

void threefry(const uint32_t key[2], uint32_t words[2]) {
  const uint32_t schedule[3] = {key[0], key[1], key[0] ^ key[1] ^ THREEFRY_PARITY};
  words[0] += schedule[0];
  words[1] += schedule[1];
  for (int round = 0; round < THREEFRY_ROUNDS; round++) {
    int rotation = threefry_rotation(round);
    words[0] += words[1];
    words[1] = (words[1] << rotation | words[1] >> (32 - rotation)) ^ words[0];
    if ((round + 1) % THREEFRY_ROUNDS_PER_KEY == 0) {
      uint32_t injection = (uint32_t)(round + 1) / THREEFRY_ROUNDS_PER_KEY;
      words[0] += schedule[injection % 3];
      words[1] += schedule[(injection + 1) % 3] + injection;
    }
  }
}

static double random_value(const Node *node, int64_t seed, int64_t draws, int64_t position) {
  uint64_t stream = mix_bits(mix_bits((uint64_t)seed + RANDOM_GAMMA) ^ node->as.random.stream);
  uint64_t key = mix_bits(stream + ((uint64_t)draws + (uint64_t)node->as.random.draw) * RANDOM_GAMMA);
  uint32_t words[2] = {(uint32_t)position, 0};
  threefry((uint32_t[]){(uint32_t)key, (uint32_t)(key >> 32)}, words);
  double first = (words[0] >> RANDOM_DROPPED_BITS) * RANDOM_UNIT;
  if (node->op == OP_FINE_UNIFORM) {
    double rest = (words[1] >> RANDOM_DROPPED_BITS | 1) * RANDOM_UNIT;
    return fmin((float)(first + rest * RANDOM_UNIT), 1 - RANDOM_UNIT);
  }
  double second = (words[1] >> RANDOM_DROPPED_BITS) * RANDOM_UNIT;
  return node->op == OP_UNIFORM ? first : sqrt(-2 * log(first + RANDOM_UNIT)) * cos(2 * M_PI * second);
}

Scalar reference_elementwise(const Node *node, const Scalar *operands) {
  Type type = node->operands[0]->type;
  Scalar x = operands[0];
  switch (node->op) {
  case OP_NEG: return negated(type, x);
  case OP_ABS: return absolute(type, x);
  case OP_RELU: return apply_binary(OP_MAX, type, x, integer(0)); // the bits of 0.0 too
  case OP_SQRT: return real(sqrt(x.real));
  case OP_FLOOR: return real(floor(x.real));
  case OP_ROUND: return real(nearbyint(x.real));
  case OP_EXP: return real(exp(x.real));
  case OP_EXPM1: return real(expm1(x.real));
  case OP_LOG: return real(log(x.real));
  case OP_LOG1P: return real(log1p(x.real));
  case OP_SIN: return real(sin(x.real));
  case OP_COS: return real(cos(x.real));
  case OP_TANH: return real(tanh(x.real));
  case OP_ERF: return real(erf(x.real));
  case OP_SIGMOID: return real(1 / (1 + exp(-x.real)));
  case OP_CAST: return cast(x, type, node->type);
  case OP_COPY:
  case OP_DETACH:
  case OP_WITH_SLOPE: return x;
  case OP_SELECT: return operands[x.integer ? 1 : 2];
  case OP_FMA: return real(fma(x.real, operands[1].real, operands[2].real));
  case OP_UNIFORM:
  case OP_FINE_UNIFORM:
  case OP_NORMAL: return real(random_value(node, x.integer, operands[1].integer, operands[2].integer));
  default: return apply_binary(node->op, type, x, operands[1]);
  }
}
