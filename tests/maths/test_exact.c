// The primitives that have one right answer, against plain C, on every type and with scalars beside vectors.
#include "kernels.h"

#include <math.h>

enum { COUNT = 4096 };

static const double real_edges[] = {0,        0.5, 0.99,   1,      1.5,           2.5,    255,           255.5,
                                    256,      1e9, 0x1p31, 0x1p32, 0x1.fffffep30, 0x1p63, 0x1.fffffep62, 3e38,
                                    INFINITY, NAN};

// The last ones lie on and beside a tie between two floats, where rounding twice goes wrong.
static const int64_t integer_edges[] = {0,
                                        1,
                                        127,
                                        128,
                                        255,
                                        256,
                                        INT32_MAX,
                                        INT64_C(1) << 31,
                                        INT64_C(1) << 32,
                                        INT64_MAX,
                                        INT64_MIN,
                                        0x1000001,
                                        0x20000020000001,
                                        0x4000004000000000,
                                        0x4000004000000001,
                                        0x400000bfffffffff};

static int64_t negated(int64_t x) { return (int64_t)(0 - (uint64_t)x); }

static Scalar sample(Type type) {
  uint64_t choice = next_bits();
  bool edge = choice & 1, negative = choice & 2;
  choice >>= 2;
  if (type == TYPE_BOOL)
    return (Scalar){.integer = edge};
  if (is_float(type)) {
    double x = edge ? real_edges[choice % COUNT_OF(real_edges)] : ldexp((double)next_bits(), (int)(choice % 80) - 74);
    return (Scalar){.real = negative ? -x : x};
  }
  int64_t x = edge ? integer_edges[choice % COUNT_OF(integer_edges)] : (int64_t)(next_bits() >> choice % 64);
  return (Scalar){.integer = negative ? negated(x) : x};
}

static int64_t saturated(double x, int64_t least, int64_t greatest) {
  return isnan(x) ? 0 : x <= (double)least ? least : x >= (double)greatest ? greatest : (int64_t)x;
}

static Scalar cast(Scalar x, Type from, Type to) {
  if (!is_float(from))
    return is_float(to)      ? (Scalar){.real = (float)x.integer}
           : to == TYPE_BOOL ? (Scalar){.integer = x.integer != 0}
                             : x;
  switch (to) {
  case TYPE_F32:
  case TYPE_F16:
  case TYPE_I8:
  case TYPE_BF16: return x;
  case TYPE_I32: return (Scalar){.integer = saturated(x.real, INT32_MIN, INT32_MAX)};
  case TYPE_I64: return (Scalar){.integer = saturated(x.real, INT64_MIN, INT64_MAX)};
  case TYPE_U8: return (Scalar){.integer = saturated(x.real, 0, UINT8_MAX)};
  case TYPE_BOOL: return (Scalar){.integer = x.real != 0};
  }
  __builtin_unreachable();
}

static double on_reals(Op op, float a, float b, float c) {
  switch (op) {
  case OP_NEG: return -a;
  case OP_ABS: return fabsf(a);
  case OP_RELU: return a < 0 ? 0 : a;
  case OP_FLOOR: return floorf(a);
  case OP_ROUND: return nearbyintf(a);
  case OP_FMOD: return fmodf(a, b);
  case OP_ADD: return a + b;
  case OP_SUB: return a - b;
  case OP_MUL: return a * b;
  case OP_DIV: return a / b;
  case OP_FMA: return fmaf(a, b, c);
  case OP_MIN: return isnan(a) || isnan(b) ? NAN : fminf(a, b);
  case OP_MAX: return isnan(a) || isnan(b) ? NAN : fmaxf(a, b);
  default: ck_abort_msg("no rule for %s", op_name(op));
  }
  return 0;
}

static int64_t on_integers(Op op, int64_t a, int64_t b) {
  switch (op) {
  case OP_NEG: return negated(a);
  case OP_ABS: return a < 0 ? negated(a) : a;
  case OP_RELU: return max_of(a, 0);
  case OP_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
  case OP_SUB: return (int64_t)((uint64_t)a - (uint64_t)b);
  case OP_MUL: return (int64_t)((uint64_t)a * (uint64_t)b);
  case OP_QUOTIENT: return b == 0 ? 0 : b == -1 ? negated(a) : a / b;
  case OP_MIN: return min_of(a, b);
  case OP_MAX: return max_of(a, b);
  default: ck_abort_msg("no rule for %s", op_name(op));
  }
  return 0;
}

static bool compare(Op op, Type type, Scalar a, Scalar b) {
  bool equal = is_float(type) ? a.real == b.real : a.integer == b.integer;
  bool less = is_float(type) ? a.real < b.real : a.integer < b.integer;
  return op == OP_EQ ? equal : op == OP_NE ? !equal : op == OP_LT ? less : less || equal;
}

static Scalar apply(const Primitive *primitive, const Scalar *in) {
  Op op = primitive->op;
  Type type = primitive->operands[0];
  if (op == OP_CAST || op == OP_COPY)
    return cast(in[0], type, primitive->result);
  if (op == OP_SELECT)
    return in[0].integer ? in[1] : in[2];
  if (is_comparison(op))
    return (Scalar){.integer = compare(op, type, in[0], in[1])};
  if (is_float(type))
    return (Scalar){.real = on_reals(op, (float)in[0].real, (float)in[1].real, (float)in[2].real)};
  return (Scalar){.integer = on_integers(op, in[0].integer, in[1].integer)};
}

static Scalar flushed(Type type, Scalar value) {
  value = as_stored(type, value);
  return is_float(type) && fpclassify((float)value.real) == FP_SUBNORMAL ? (Scalar){.real = 0} : value;
}

static const char *text_of(Type type, Scalar x) {
  return is_float(type) ? arena_format(test_arena(), "%a", x.real) : arena_format(test_arena(), "%ld", x.integer);
}

static void expect_like_c(Primitive primitive) {
  static int64_t arrays[MAX_OPERANDS][COUNT], results[COUNT];
  const Type *types = primitive.operands, result = primitive.result;
  for (int k = 0; k < MAX_OPERANDS; k++)
    for (int i = 0; i < COUNT; i++)
      store_scalar(types[k], arrays[k], i, sample(types[k]));
  Compiled compiled = compile_primitive(primitive);
  run_primitive(&compiled, results, (const void *[]){arrays[0], arrays[1], arrays[2]}, COUNT);
  for (int i = 0; i < COUNT; i++) {
    Scalar in[MAX_OPERANDS];
    for (int k = 0; k < MAX_OPERANDS; k++)
      in[k] = load_scalar(types[k], arrays[k], has_bit(primitive.scalars, k) ? 0 : i);
    Scalar got = load_scalar(result, results, i), wanted = flushed(result, apply(&primitive, in));
    if (!compare(OP_EQ, result, got, wanted) && !(is_float(result) && isnan(got.real) && isnan(wanted.real)))
      ck_abort_msg("%s of %s %s, %s gives %s %s, not %s", op_name(primitive.op), type_name(types[0]),
                   text_of(types[0], in[0]), text_of(types[1], in[1]), type_name(result), text_of(result, got),
                   text_of(result, wanted));
  }
}

// The others are in test_accuracy.c and test_random.c.
static bool is_exact(Op op) { return op_cost(op) <= op_cost(OP_DIV) || op == OP_FMOD || op == OP_QUOTIENT; }

START_TEST(vectors_give_what_c_gives) {
  PrimitiveList primitives = every_primitive();
  FOR_EACH (primitive, primitives)
    if (is_exact(primitive.op))
      expect_like_c(primitive);
}
END_TEST

START_TEST(a_scalar_may_stand_beside_a_vector) {
  PrimitiveList primitives = every_primitive();
  FOR_EACH (primitive, primitives) {
    int count = op_operand_count(primitive.op);
    primitive.scalars = bit(_i);
    if (is_exact(primitive.op) && count > 1 && _i < count)
      expect_like_c(primitive);
  }
}
END_TEST

START_TEST(a_power_may_have_a_scalar_base_or_exponent) {
  float twos[WIDEST], threes[WIDEST], results[WIDEST];
  for (int i = 0; i < WIDEST; i++) {
    twos[i] = -2;
    threes[i] = 3;
  }
  Compiled compiled = compile_primitive((Primitive){.op = OP_POW, .scalars = bit(_i)});
  run_primitive(&compiled, results, (const void *[MAX_OPERANDS]){twos, threes}, WIDEST);
  ck_assert_float_eq(results[WIDEST - 1], -8);
}
END_TEST

START_TEST(rescaling_keeps_denormals) {
  static float x[COUNT], factors[COUNT], results[COUNT];
  for (int i = 0; i < COUNT; i++) {
    x[i] = (float)ldexp(sample(TYPE_F32).real, i % 2 ? -140 : 0);
    factors[i] = (float)ldexp(sample(TYPE_F32).real, i % 2 ? 0 : -100);
    factors[i] = fpclassify(factors[i]) == FP_SUBNORMAL ? 1 : factors[i];
  }
  Compiled compiled = compile_primitive((Primitive){.op = OP_RESCALE});
  run_primitive(&compiled, results, (const void *[MAX_OPERANDS]){x, factors}, COUNT);
  for (int i = 0; i < COUNT; i++)
    if (results[i] != x[i] * factors[i] && !(isnan(results[i]) && isnan(x[i] * factors[i])))
      ck_abort_msg("%a times %a is %a", x[i], factors[i], results[i]);
}
END_TEST

void add_exact_tests(TCase *tests) {
  tcase_add_test(tests, vectors_give_what_c_gives);
  tcase_add_test(tests, rescaling_keeps_denormals);
  tcase_add_loop_test(tests, a_scalar_may_stand_beside_a_vector, 0, MAX_OPERANDS);
  tcase_add_loop_test(tests, a_power_may_have_a_scalar_base_or_exponent, 0, 2);
}
