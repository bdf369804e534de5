// Every 16-bit value, and every place where rounding changes its mind, against a search in the table of all values.
#include "support/application.h"

#include "graph/shape.h"

#include <float.h>

enum { PATTERNS = 1 << 16, SIGN = 1 << 15, F16 = 0, BF16 = 1 };

static const int infinities[HALVES] = {0x7c00, 0x7f80};

static float float_of_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static double value_of(int half, int bits) {
  if (half == BF16)
    return float_of_bits((uint32_t)bits << 16);
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent == 0   ? fraction * 0x1p-24
                : exponent < 31 ? (1024 + fraction) * 0x1p-25 * (1 << exponent)
                : fraction == 0 ? INFINITY
                                : NAN;
  return bits & SIGN ? -size : size;
}

// Halfway from a finite value to the next. For this, infinity stands where the next power of two would.
static double tie_above(int half, int bits) {
  double value = value_of(half, bits);
  double step = bits + 1 == infinities[half] ? value - value_of(half, bits - 1) : value_of(half, bits + 1) - value;
  return value + step / 2;
}

static double rounded(int half, double x) {
  if (isnan(x))
    return x;
  int low = 0, high = infinities[half];
  while (low < high) {
    int middle = (low + high) / 2;
    double tie = tie_above(half, middle);
    if (fabs(x) < tie || (fabs(x) == tie && middle % 2 == 0))
      high = middle;
    else
      low = middle + 1;
  }
  return copysign(value_of(half, low), x);
}

typedef LIST(float) Floats;

static void add_both_signs(Floats *list, float x) {
  PUSH(test_arena(), *list, x);
  PUSH(test_arena(), *list, -x);
}

// Each finite value, each tie with the f32 on either side of it, and the ends of f32.
static Floats hard_cases(int half) {
  static const uint32_t nans[] = {0x7f800001, 0x7f801000, 0x7f808000, 0x7fc00000, 0x7fff8000, 0x7fffffff};
  static const float ends[] = {FLT_TRUE_MIN, FLT_MIN, 1e-20F, 1e5F, 1e20F, FLT_MAX, INFINITY};
  Floats cases = {0};
  for (int bits = 0; bits < infinities[half]; bits++) {
    float tie = (float)tie_above(half, bits);
    add_both_signs(&cases, (float)value_of(half, bits));
    add_both_signs(&cases, nextafterf(tie, 0));
    add_both_signs(&cases, tie);
    add_both_signs(&cases, nextafterf(tie, INFINITY));
  }
  for (int i = 0; i < COUNT_OF(nans); i++)
    add_both_signs(&cases, float_of_bits(nans[i]));
  for (int i = 0; i < COUNT_OF(ends); i++)
    add_both_signs(&cases, ends[i]);
  return cases;
}

START_TEST(the_table_has_the_known_landmarks) {
  EXPECT_SAME(value_of(F16, 0x3c00), 1);
  EXPECT_SAME(value_of(F16, 0xfbff), -65504);
  EXPECT_SAME(value_of(F16, 0x0001), 0x1p-24);
  EXPECT_SAME(value_of(F16, 0x0400), 0x1p-14);
  EXPECT_SAME(rounded(F16, 65519), 65504);
  EXPECT_SAME(rounded(F16, 65520), INFINITY);
  EXPECT_SAME(rounded(F16, -0x1p-25), -0.0);
  EXPECT_SAME(rounded(F16, 0x3p-25), 0x1p-23);
  EXPECT_SAME(rounded(F16, 2049), 2048);
  EXPECT_SAME(rounded(F16, 2051), 2052);
  EXPECT_SAME(rounded(BF16, 257), 256);
  EXPECT_SAME(rounded(BF16, 259), 260);
  EXPECT_SAME(rounded(BF16, FLT_MAX), INFINITY);
}
END_TEST

static void expect_converted(const char *how, double from, double got, double wanted) {
  if (!is_same(got, wanted))
    ck_abort_msg("%s %a gives %a, not %a", how, from, got, wanted);
}

START_TEST(the_compiler_converts_exactly) {
  Type type = _i == F16 ? TYPE_F16 : TYPE_BF16;
  for (int bits = 0; bits < PATTERNS; bits++)
    expect_converted("widening", value_of(_i, bits), widen_half(half_format(type), (uint16_t)bits), value_of(_i, bits));
  Floats cases = hard_cases(_i);
  FOR_EACH (x, cases)
    expect_converted("narrowing", x, value_of(_i, narrow_to_half(half_format(type), x)), rounded(_i, x));
}
END_TEST

static const char *const cpus[] = {AVX2, AVX512, GPU};

START_TEST(compiled_code_widens_every_value) {
  int half = _i % HALVES, other = 1 - half;
  begin_function("widen");
  nn_tensor x = nn_input("x", halves[half].type, PATTERNS);
  nn_output("wide", nn_cast(x, NN_F32));
  nn_output("back", nn_cast(nn_cast(x, NN_F32), halves[half].type));
  nn_output("other", nn_cast(x, halves[other].type));
  if (!start_on(cpus[_i / HALVES]))
    return;
  static uint16_t patterns[PATTERNS], back[PATTERNS], as_other[PATTERNS];
  static float wide[PATTERNS];
  for (int bits = 0; bits < PATTERNS; bits++)
    patterns[bits] = (uint16_t)bits;
  CALL("widen", 0, patterns, wide, back, as_other);
  for (int bits = 0; bits < PATTERNS; bits++) {
    double value = value_of(half, bits);
    expect_converted("widening", value, wide[bits], value);
    expect_converted("widening and narrowing", value, value_of(half, back[bits]), value);
    expect_converted("changing the type of", value, value_of(other, as_other[bits]), rounded(other, value));
  }
}
END_TEST

START_TEST(compiled_code_rounds_to_nearest_even) {
  int half = _i % HALVES;
  Floats cases = hard_cases(half);
  begin_function("narrow");
  nn_tensor x = nn_cast(nn_input("x", NN_F32, cases.count), halves[half].type);
  nn_output("narrow", x);
  nn_output("back", nn_cast(x, NN_F32));
  if (!start_on(cpus[_i / HALVES]))
    return;
  uint16_t *narrow = NEW_ARRAY(test_arena(), uint16_t, cases.count);
  float *back = NEW_ARRAY(test_arena(), float, cases.count);
  CALL("narrow", 0, cases.items, narrow, back);
  for (int i = 0; i < cases.count; i++) {
    double wanted = rounded(half, cases.items[i]);
    expect_converted("narrowing", cases.items[i], value_of(half, narrow[i]), wanted);
    expect_converted("narrowing and widening", cases.items[i], back[i], wanted);
  }
}
END_TEST

START_TEST(constants_are_rounded_alike) {
  static const float numbers[] = {0.1F, 257, 259, 2049, 2051, 65519, 65520, -0x1p-25F, 0x3p-25F, FLT_MAX, NAN};
  begin_function("fold");
  nn_tensor all = nn_zeros(1);
  for (int i = 0; i < COUNT_OF(numbers); i++)
    all = nn_cat(0, all, nn_cast(nn_cast(nn_full(numbers[i], 1), halves[_i].type), NN_F32));
  nn_output("all", all);
  start(X86);
  float got[1 + COUNT_OF(numbers)];
  CALL("fold", 0, got);
  for (int i = 0; i < COUNT_OF(numbers); i++)
    expect_converted("folding", numbers[i], got[1 + i], rounded(_i, numbers[i]));
}
END_TEST

void add_conversions_tests(TCase *tests) {
  tcase_add_test(tests, the_table_has_the_known_landmarks);
  tcase_add_loop_test(tests, the_compiler_converts_exactly, 0, HALVES);
  tcase_add_loop_test(tests, compiled_code_widens_every_value, 0, HALVES * COUNT_OF(cpus));
  tcase_add_loop_test(tests, compiled_code_rounds_to_nearest_even, 0, HALVES * COUNT_OF(cpus));
  tcase_add_loop_test(tests, constants_are_rounded_alike, 0, HALVES);
}
