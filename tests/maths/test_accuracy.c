// The bounds of docs/numerics.md, against libm in double. With NNCC_EVERY_FLOAT set to names such as "exp,log", those
// functions are tried on all 2^32 inputs (or as many pairs), and their worst errors are printed.
#include "kernels.h"
#include "support/platforms.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { BLOCK = 1 << 14, SAMPLE_BLOCKS = 16, ALL_BLOCKS = 1 << 18 };

typedef struct {
  Op op;
  double (*exact)(double);
  double bound; // in ulp
  double (*exact_of_two)(double, double);
} Claim;

#define OF_ONE(name, function, ulp) {.op = OP_##name, .exact = (function), .bound = (ulp)}
#define OF_TWO(name, function, ulp) {.op = OP_##name, .exact_of_two = (function), .bound = (ulp)}

static const Claim claims[] = {
    OF_ONE(SQRT, sqrt, 0.5),   OF_ONE(EXP, exp, 1.3), OF_ONE(EXPM1, expm1, 1.5), OF_ONE(LOG, log, 1.6),
    OF_ONE(LOG1P, log1p, 1.9), OF_ONE(TANH, tanh, 2), OF_ONE(ERF, erf, 1.3),     OF_ONE(SIN, sin, 0.6),
    OF_ONE(COS, cos, 0.6),     OF_TWO(POW, pow, 0.6), OF_TWO(ATAN2, atan2, 0.6), OF_TWO(FMOD, fmod, 0),
};

// Each is also tried with the other sign, and with its neighbours.
static const float edges[] = {
    0,       FLT_MIN, 1e-30F,  0x1p-24F, 0.5F,     M_SQRT1_2,      1,        M_SQRT2,   M_PI_2,   2,
    3,       M_PI,    4,       10,       87,       87.336544F,     88.376F,  88.72284F, 104,      128,
    0x1p23F, 0x1p24F, 0x1p50F, 0x1p76F,  0x1p102F, 0x1.f37c8ap95F, 0x1p127F, FLT_MAX,   INFINITY, NAN};
enum { EDGE_COUNT = 6 * COUNT_OF(edges) };

static float edge(int i) {
  float x = edges[i / 6];
  x = i % 3 == 0 ? x : nextafterf(x, i % 3 == 1 ? 0 : INFINITY);
  return i % 2 ? -x : x;
}

static float float_of(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static double flushed(double x) { return fabs(x) < FLT_MIN ? copysign(0, x) : x; }
static double between(double low, double high) { return low + (high - low) * ldexp((double)(next_bits() >> 11), -53); }

// Infinite for a wrong NaN, infinity or sign. A result too small for a normal float must be zero, unless it is
// within the bound of the least one.
static double error_in_ulp(float got, double exact) {
  if (isnan(exact) || isnan(got))
    return isnan(exact) && isnan(got) ? 0 : INFINITY;
  if (!signbit(got) != !signbit(exact))
    return INFINITY;
  if (isinf(got) || isinf((float)exact))
    return got == (float)exact ? 0 : INFINITY;
  if (got == 0 && flushed(exact) == 0)
    return 0;
  int exponent = fabs(exact) < FLT_MIN ? FLT_MIN_EXP - 1 : ilogb(exact);
  return ldexp(fabs(got - exact), FLT_MANT_DIG - 1 - exponent);
}

typedef struct {
  const Claim *claim;
  Compiled compiled;
  float x[BLOCK], y[BLOCK];
  double worst;
  float worst_x, worst_y;
} Trial;

static Trial *start_trial(const Claim *claim) {
  Trial *trial = NEW(test_arena(), Trial);
  trial->claim = claim;
  trial->compiled = compile_primitive((Primitive){.op = claim->op});
  return trial;
}

static void measure_block(Trial *trial) {
  static float results[BLOCK];
  run_primitive(&trial->compiled, results, (const void *[MAX_OPERANDS]){trial->x, trial->y}, BLOCK);
  bool keeps_denormals = tested_platform() && tested_platform()->keeps_denormals;
  for (int i = 0; i < BLOCK; i++) {
    double x = keeps_denormals ? trial->x[i] : flushed(trial->x[i]);
    double y = keeps_denormals ? trial->y[i] : flushed(trial->y[i]);
    double error =
        error_in_ulp(results[i], trial->claim->exact ? trial->claim->exact(x) : trial->claim->exact_of_two(x, y));
    if (error > trial->worst) {
      trial->worst = error;
      trial->worst_x = trial->x[i];
      trial->worst_y = trial->y[i];
    }
  }
}

static const char *describe_worst(const Trial *trial) {
  const char *second = trial->claim->exact ? "" : arena_format(test_arena(), ", %a", trial->worst_y);
  return arena_format(test_arena(), "%s(%a%s) is off by %.3f ulp", op_name(trial->claim->op), trial->worst_x, second,
                      trial->worst);
}

static void expect_within_bound(const Trial *trial) {
  ck_assert_msg(trial->worst <= trial->claim->bound, "%s", describe_worst(trial));
}

// One for which the power is about in range; half of them are whole, as a negative base needs.
static float exponent_for(float base) {
  double exponent = between(-130, 130) / log2(fabs((double)base));
  return (float)(next_bits() % 2 ? exponent : round(exponent));
}

static bool wants_every_float(Op op) {
  const char *names = getenv("NNCC_EVERY_FLOAT");
  return names && strstr(arena_format(test_arena(), ",%s,", names), arena_format(test_arena(), ",%s,", op_name(op)));
}

static float sample(int i) {
  return i % 2 ? float_of((uint32_t)next_bits()) : (float)(between(-1, 1) * exp2(between(-2, 7)));
}

START_TEST(the_error_is_within_its_bound) {
  Trial *trial = start_trial(&claims[_i]);
  bool every = wants_every_float(trial->claim->op);
  for (uint32_t block = 0; block < (every ? ALL_BLOCKS : SAMPLE_BLOCKS); block++) {
    for (int i = 0; i < BLOCK; i++) {
      trial->x[i] = every ? float_of(block * BLOCK + (uint32_t)i) : sample(i);
      trial->y[i] = trial->claim->exact ? 0 : trial->claim->op == OP_POW ? exponent_for(trial->x[i]) : sample(i);
    }
    measure_block(trial);
  }
  if (every)
    fprintf(stderr, "at worst, %s\n", describe_worst(trial));
  expect_within_bound(trial);
}
END_TEST

START_TEST(edge_values_are_right) {
  Trial *trial = start_trial(&claims[_i]);
  for (int first = 0; first < EDGE_COUNT * EDGE_COUNT; first += BLOCK) {
    for (int i = 0; i < BLOCK; i++) {
      trial->x[i] = edge((first + i) % EDGE_COUNT);
      trial->y[i] = edge((first + i) / EDGE_COUNT % EDGE_COUNT);
    }
    measure_block(trial);
  }
  expect_within_bound(trial);
}
END_TEST

static const struct {
  Op op;
  float x, y, result;
} exact_values[] = {
    {OP_EXP, 0, 0, 1},
    {OP_LOG, 1, 0, 0},
    {OP_LOG1P, 1e-20F, 0, 1e-20F},
    {OP_TANH, 1e-20F, 0, 1e-20F},
    {OP_TANH, -9.5F, 0, -1},
    {OP_ERF, 4, 0, 1},
    {OP_SIN, 1e-20F, 0, 1e-20F},
    {OP_COS, 0, 0, 1},
    {OP_POW, -3, 3, -27},
    {OP_EXPM1, 1e-20F, 0, 1e-20F},
    {OP_EXPM1, -30, 0, -1},
    {OP_ATAN2, 0, -1, M_PI},
    {OP_POW, 0.9F, 1, 0.9F},
    {OP_POW, 49, -0.5F, 1 / 7.0F},
};

START_TEST(familiar_values_are_exact) {
  float result[WIDEST], x[WIDEST] = {exact_values[_i].x}, y[WIDEST] = {exact_values[_i].y};
  Compiled compiled = compile_primitive((Primitive){.op = exact_values[_i].op});
  run_primitive(&compiled, result, (const void *[MAX_OPERANDS]){x, y}, WIDEST);
  ck_assert_float_eq(result[0], exact_values[_i].result);
}
END_TEST

void add_accuracy_tests(TCase *tests) {
  if (getenv("NNCC_EVERY_FLOAT"))
    tcase_set_timeout(tests, 0);
  tcase_add_loop_test(tests, the_error_is_within_its_bound, 0, COUNT_OF(claims));
  tcase_add_loop_test(tests, edge_values_are_right, 0, COUNT_OF(claims));
  tcase_add_loop_test(tests, familiar_values_are_exact, 0, COUNT_OF(exact_values));
}
