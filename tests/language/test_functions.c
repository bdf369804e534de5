// The accuracy of the composed functions and their slopes in compiled code, against the C library in f64.
#include "recording.h"

#include "support/compiled.h"

#include <float.h>

static double digamma(double x) {
  if (x < 0)
    return x == floor(x) ? NAN : digamma(1 - x) - M_PI / tan(M_PI * remainder(x, 1));
  return x < 100 ? digamma(x + 1) - 1 / x : log(x) - 0.5 / x - 1 / (12 * x * x);
}

static double trigamma(double x) {
  if (x < 0)
    return x == floor(x) ? NAN : pow(M_PI / sin(M_PI * remainder(x, 1)), 2) - trigamma(1 - x);
  return x < 100 ? trigamma(x + 1) + 1 / (x * x) : 1 / x + 0.5 / (x * x) + 1 / (6 * x * x * x);
}

// The name, the slope, and the bound on the value's relative error in units of 2^-23, as in docs/numerics.md.
#define FUNCTIONS(X)                                                                                                   \
  X(tan, 1 / pow(cos(x), 2), 2)                                                                                        \
  X(asin, 1 / sqrt(1 - x * x), 2)                                                                                      \
  X(acos, -1 / sqrt(1 - x * x), 2)                                                                                     \
  X(atan, 1 / (1 + x * x), 1)                                                                                          \
  X(sinh, cosh(x), 4)                                                                                                  \
  X(cosh, sinh(x), 4)                                                                                                  \
  X(asinh, 1 / hypot(x, 1), 3)                                                                                         \
  X(acosh, 1 / sqrt(x * x - 1), 3)                                                                                     \
  X(atanh, 1 / (1 - x * x), 3)                                                                                         \
  X(log2, M_LOG2E / x, 2)                                                                                              \
  X(log10, M_LOG10E / x, 2)                                                                                            \
  X(exp2, exp2(x) * M_LN2, 1)                                                                                          \
  X(erfc, exp(-x *x) * -M_2_SQRTPI, 4)                                                                                 \
  X(lgamma, digamma(x), 8)                                                                                             \
  X(digamma, trigamma(x), 8)

#define DEFINE_SLOPE(name, slope, bound)                                                                               \
  static double slope_of_##name(double x) { return slope; }
FUNCTIONS(DEFINE_SLOPE)

typedef struct {
  const char *name;
  nn_of_one_ *record;
  double (*value)(double), (*slope)(double), bound;
} Function;

#define ROW(name, slope, bound) {#name, nn_##name##_, name, slope_of_##name, bound},
static const Function functions[] = {FUNCTIONS(ROW)};

static Values arguments(void) {
  static const double edges[] = {0, 1, 1 - 0x1p-24, 1 + 0x1p-23, 2, 2 + 0x1p-22, 89.25, 90, FLT_MAX, INFINITY, NAN};
  LIST(double) all = {0};
  for (int i = 0; i < COUNT_OF(edges); i++)
    PUSH(test_arena(), all, edges[i]);
  for (int i = 1; i < 2000; i++)
    PUSH(test_arena(), all, (float)(i * 0.00613));
  for (int i = -220; i < 220; i++)
    PUSH(test_arena(), all, (float)pow(1.47, i));
  for (int i = all.count - 1; i >= 0; i--) {
    double opposite = -all.items[i];
    PUSH(test_arena(), all, opposite);
  }
  return (Values){TYPE_F32, all.count, all.items};
}

// The error is relative to the result, or to `unit` if that is larger. A factor of the very least may be flushed.
static void expect_near(double got, double wanted, double bound, double unit, const char *what, const Function *f,
                        double x) {
  bool is_near = isfinite((float)wanted)
                     ? fabs(got - wanted) <= bound * FLT_EPSILON * fmax(fabs(wanted), unit) + 2 * FLT_MIN
                     : got == (float)wanted || (isnan(got) && isnan(wanted));
  if (!is_near)
    ck_abort_msg("the %s of %s(%.9g) is %.9g, not %.9g", what, f->name, x, got, wanted);
}

// digamma, and lgamma below 0, are differences of terms of about 1, and so lose digits near their zeros.
static void expect_accurate(const Function *f, double x, double value, double slope) {
  bool cancels = f->value == digamma || (f->value == lgamma && x < 0);
  expect_near(value, f->value(x), f->bound, cancels ? 2 : 0, "value", f, x);
  if (fabs(x) > 1e-18 && fabs(x) < 1e18 && isfinite((float)f->value(x)))
    expect_near(slope, f->slope(x), f->value == erfc ? 8 + x * x : 16, f->value == lgamma, "slope", f, x);
}

START_TEST(values_and_slopes_keep_their_digits) {
  Values at = arguments();
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, at.count);
  for (int i = 0; i < COUNT_OF(functions); i++) {
    nn_tensor y = functions[i].record(NN_SITE_(functions[i].name), x);
    nn_output(nn_name("value%d", i), y);
    nn_output(nn_name("slope%d", i), nn_grad(nn_sum(y), x));
  }
  Compiled *compiled = compiled_create(finish(), (Build){.cpu = "native"});
  void *buffers[1 + 2 * COUNT_OF(functions)];
  for (int i = 0; i < COUNT_OF(buffers); i++)
    buffers[i] = packed(at, TYPE_F32);
  ck_assert_int_eq(compiled_call(compiled, function_named("run"), with_rows(0), buffers), 0);
  for (int i = 0; i < COUNT_OF(functions); i++) {
    const float *values = buffers[1 + i], *slopes = buffers[1 + COUNT_OF(functions) + i];
    for (int k = 0; k < at.count; k++)
      expect_accurate(&functions[i], at.at[k], values[k], slopes[k]);
  }
  compiled_destroy(compiled);
}

// The left tail magnifies the rounding of x^2. The slope crosses zero, so its error is not relative.
START_TEST(gelu_keeps_its_digits) {
  Values at = arguments();
  begin_function("run");
  nn_tensor input = nn_input("x", NN_F32, at.count), y = nn_gelu(input), slope = nn_grad(nn_sum(y), input);
  nn_output("value", y);
  nn_output("slope", slope);
  nn_output("bend", nn_grad(nn_sum(slope), input));
  Compiled *compiled = compiled_create(finish(), (Build){.cpu = "native"});
  float *got[] = {packed(at, TYPE_F32), packed(at, TYPE_F32), packed(at, TYPE_F32)};
  compiled_call(compiled, function_named("run"), with_rows(0),
                (void *[]){packed(at, TYPE_F32), got[0], got[1], got[2]});
  const Function gelu = {.name = "gelu"};
  for (int k = 0; k < at.count; k++) {
    double x = at.at[k], gate = erfc(-x * M_SQRT1_2) / 2, density = exp(-x * x / 2) / sqrt(2 * M_PI);
    expect_near(got[0][k], x * gate, x < 0 ? 3 + x * x : 3, 0, "value", &gelu, x);
    if (fabs(x) < 1e18) {
      expect_near(got[1][k], gate + x * density, 2, 1, "slope", &gelu, x);
      expect_near(got[2][k], (2 - x * x) * density, 2, 1, "second derivative", &gelu, x);
    }
  }
  compiled_destroy(compiled);
}

START_TEST(f32_reaches_the_ends_of_its_range) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, 4), power = nn_sub(nn_arange(254), 126), small = nn_arange(11);
  nn_output("hypot", nn_hypot(nn_mul(x, 3), nn_mul(x, -4)));
  nn_output("inexact2", nn_any(nn_ne(nn_log2(nn_exp2(nn_add(power, nn_select(x, 0, 0)))), power)));
  nn_output("inexact10", nn_any(nn_ne(nn_log10(nn_pow(10, nn_add(small, nn_select(x, 0, 0)))), small)));
  Compiled *compiled = compiled_create(finish(), (Build){.cpu = "native"});
  float sides[] = {0, 0x1p-126F, 1, 0x1p125F}, lengths[4];
  bool inexact[] = {true, true};
  compiled_call(compiled, function_named("run"), with_rows(0), (void *[]){sides, lengths, &inexact[0], &inexact[1]});
  for (int i = 0; i < COUNT_OF(sides); i++)
    ck_assert_float_eq(lengths[i], 5 * sides[i]);
  ck_assert(!inexact[0] && !inexact[1]);
  compiled_destroy(compiled);
}

void add_functions_tests(TCase *tests) {
  tcase_add_test(tests, values_and_slopes_keep_their_digits);
  tcase_add_test(tests, gelu_keeps_its_digits);
  tcase_add_test(tests, f32_reaches_the_ends_of_its_range);
}
