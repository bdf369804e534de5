// Norms and variances of samples whose spread is far from their offset, or whose squares leave the range of f32.
#include "support/application.h"

#include <float.h>

enum { ROWS = 4, LINES = 5, WIDTH = 50, COUNT = ROWS * LINES * WIDTH };

typedef struct {
  double offset, spread;
} Sample;

static const Sample constant[] = {{1234.567, 0}, {-101325.3, 0}, {1.7e12, 0}, {3.3e25, 0}, {3e38, 0}, {1e-30, 0}};
static const Sample offset[] = {{0, 1}, {1e3, 1}, {-1e5, 1}, {1e5, 0.02}, {1.7e12, 1e6}, {1e22, 1e16}};
static const Sample tiny[] = {{0, 1e-18}, {0, 1e-21}, {1e-25, 1e-30}};
static const Sample huge[] = {{0, 1e19}, {0, 1e30}, {1e38, 1e38}};

// One sample, and the gradient of the result.
static float x[COUNT], upstream[COUNT];
static double mean, variance;

static void fill(Sample sample) {
  double sum = 0, squares = 0;
  for (int i = 0; i < COUNT; i++) {
    x[i] = (float)(sample.offset + sample.spread * (draw(2001) - 1000) / 1000);
    upstream[i] = (float)(draw(2001) - 1000) / 1000;
    sum += x[i];
  }
  mean = sum / COUNT;
  for (int i = 0; i < COUNT; i++)
    squares += pow(x[i] - mean, 2);
  variance = squares / COUNT;
}

// Exactly, if the scale is 0.
static void expect_near(double got, double wanted, double scale, const char *what) {
  if (!(fabs(got - wanted) <= 1e-5 * scale))
    ck_abort_msg("%s is %g, not %g, for the mean %g and the variance %g", what, got, wanted, mean, variance);
}

// Norms

typedef enum { LAYER, BATCH_OF_IMAGES, BATCH_OF_ROWS, RMS, NORMS } Norm;

static nn_tensor normalised(Norm norm, nn_tensor sample, double eps) {
  if (norm == LAYER || norm == RMS)
    return norm == RMS ? nn_rms_norm("norm", sample, .eps = eps) : nn_layer_norm("norm", sample, .eps = eps);
  nn_tensor batch = norm == BATCH_OF_ROWS ? nn_reshape(sample, COUNT, 1) : nn_reshape(sample, ROWS, 1, LINES, WIDTH);
  return nn_reshape(nn_batch_norm("norm", batch, .training = true, .momentum = 1, .eps = eps), COUNT);
}

static void start_norm(int index, double eps) {
  begin_function("run");
  nn_tensor sample = nn_input("x", NN_F32, COUNT), weights = nn_input("upstream", NN_F32, COUNT);
  nn_tensor y = normalised((Norm)(index / TARGETS), sample, eps);
  nn_output("y", y);
  nn_output("dx", nn_grad(nn_sum(nn_mul(y, weights)), sample));
  start(index);
}

static void expect_normalised(int index, Sample sample, double eps) {
  float y[COUNT], dx[COUNT];
  fill(sample);
  CALL("run", 0, x, upstream, y, dx);
  bool is_centred = index / TARGETS != RMS;
  double centre = is_centred ? mean : 0, factor = 1 / sqrt(variance + pow(mean - centre, 2) + eps);
  double shift = 0, stretch = 0;
  for (int i = 0; i < COUNT; i++) {
    shift += is_centred ? upstream[i] / (double)COUNT : 0;
    stretch += upstream[i] * (x[i] - centre) * factor / COUNT;
  }
  for (int i = 0; i < COUNT; i++) {
    double normal = (x[i] - centre) * factor;
    expect_near(y[i], normal, sample.spread > 0, "y");
    expect_near(dx[i], (upstream[i] - shift - normal * stretch) * factor, factor, "dx");
  }
  if (has_variable("norm.running_var")) {
    expect_near(get_real("norm.running_mean"), mean, fabs(mean) + sample.spread, "running_mean");
    expect_near(get_real("norm.running_var"), variance < FLT_MIN ? 0 : variance * COUNT / (COUNT - 1), variance,
                "running_var");
  }
}

START_TEST(a_norm_takes_no_rounding_error_for_spread) {
  start_norm(_i, 1e-5);
  for (int i = 0; i < COUNT_OF(constant); i++)
    expect_normalised(_i, constant[i], 1e-5);
  for (int i = 0; i < COUNT_OF(offset); i++)
    expect_normalised(_i, offset[i], 1e-5);
}

START_TEST(a_norm_with_a_small_eps_keeps_small_squares) {
  start_norm(_i, 1e-44);
  expect_normalised(_i, offset[0], 1e-44);
  for (int i = 0; i < COUNT_OF(tiny); i++)
    expect_normalised(_i, tiny[i], 1e-44);
  if (_i / TARGETS != RMS)
    expect_normalised(_i, constant[3], 1e-44);
}

// nn_var and nn_std

static void expect_dispersion(const Sample *samples, int count) {
  for (const Sample *sample = samples; sample < samples + count; sample++) {
    float got_variance, got_deviation, of_variance[COUNT], of_deviation[COUNT];
    fill(*sample);
    CALL("run", 0, x, &got_variance, of_variance, &got_deviation, of_deviation);
    double deviation = sqrt(variance);
    expect_near(got_deviation, deviation, deviation, "nn_std");
    if (variance > FLT_MAX || variance < FLT_MIN)
      EXPECT_SAME(got_variance, variance > 1 ? INFINITY : 0);
    else
      expect_near(got_variance, variance, variance, "nn_var");
    for (int i = 0; i < COUNT; i++) {
      expect_near(of_variance[i] * (COUNT / 2.0), x[i] - mean, deviation, "the slope of nn_var");
      expect_near(of_deviation[i] * COUNT, variance ? (x[i] - mean) / deviation : 0, variance > 0, "that of nn_std");
    }
  }
}

START_TEST(variance_and_deviation_hold_at_any_offset_and_size) {
  begin_function("run");
  nn_tensor sample = nn_input("x", NN_F32, COUNT);
  nn_tensor of_var = nn_var(sample, .correction = 0), of_std = nn_std(sample, .correction = 0);
  nn_output("var", of_var);
  nn_output("dvar", nn_grad(of_var, sample));
  nn_output("std", of_std);
  nn_output("dstd", nn_grad(of_std, sample));
  start(_i);
  expect_dispersion(constant, COUNT_OF(constant));
  expect_dispersion(offset, COUNT_OF(offset));
  expect_dispersion(tiny, COUNT_OF(tiny));
  expect_dispersion(huge, COUNT_OF(huge));
}

void add_moments_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_norm_takes_no_rounding_error_for_spread, 0, RMS * TARGETS);
  tcase_add_loop_test(tests, a_norm_with_a_small_eps_keeps_small_squares, 0, NORMS * TARGETS);
  tcase_add_loop_test(tests, variance_and_deviation_hold_at_any_offset_and_size, 0, TARGETS);
}
