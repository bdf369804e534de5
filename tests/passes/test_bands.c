// A convolution runs strip by strip with the norms around it.
#include "passes/claims.h"
#include "schedule/horizontal_fusion.h"

typedef struct {
  int rows, channels, height, width, kernel, stride, padding, dilation, groups;
} Case;

static nn_tensor normalised(const char *name, nn_tensor x) { return nn_tanh(nn_batch_norm(name, x, .training = true)); }

static const Program *convolve_between_norms(Case c) {
  begin_model();
  nn_tensor x =
      normalised("before", nn_conv2d("first", SAMPLE("x", nn_batch(c.rows), 2, c.height, c.width), c.channels, 1));
  x = nn_conv2d("conv", x, c.channels, c.kernel, .stride = c.stride, .padding = c.padding, .dilation = c.dilation,
                .groups = c.groups, .bias = false);
  nn_sgd("opt", nn_mean(nn_square(nn_sub(normalised("after", x), 0.5))), .lr = 0.125);
  return end_model();
}

// Those that have a leader too.
static int count_whole_bands(const Routine *routine) {
  int count = 0;
  FOR_EACH_HORIZONTAL_GROUP (band, routine)
    count += band.count == 3 && band.items[1].kernel->form == FORM_PRODUCT && band.items[2].kernel->inner;
  return count;
}

START_TEST(large_images_have_bands_in_both_directions) {
  const Program *program = convolve_between_norms((Case){16, 32, 64, 64, 3, 1, 1, 1, 32});
  ck_assert_int_ge(count_whole_bands(scheduled_for(program, (Build){.cpu = AVX2})), 2);
  ck_assert_int_ge(count_whole_bands(scheduled_for(program, (Build){.cpu = AVX512})), 2);
  ck_assert_int_eq(count_whole_bands(scheduled_for(program, (Build){.cpu = AVX2, .unoptimized = true})), 0);
}

START_TEST(many_small_images_have_bands_in_both_directions) {
  const Program *program = convolve_between_norms((Case){16, 96, 14, 14, 3, 1, 1, 1, 96});
  ck_assert_int_ge(count_whole_bands(scheduled_for(program, (Build){.cpu = AVX2})), 2);
}

// The weight's gradient wants it transposed, and that copy lies between a norm's gradient and the convolution's.
START_TEST(winograd_has_bands_in_both_directions) {
  const Program *program = convolve_between_norms((Case){16, 64, 56, 56, 3, 1, 1, 1, 1});
  ck_assert_int_ge(count_whole_bands(scheduled_for(program, (Build){.cpu = AVX2})), 2);
}

static int count_bands_of_channels(const Routine *routine) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    count += kernel->form == FORM_PRODUCT && kernel->strip.channels && kernel->derived_count;
  return count;
}

START_TEST(a_heavy_weight_has_bands_of_channels_in_both_directions) {
  const Program *program = convolve_between_norms((Case){8, 256, 14, 14, 3, 1, 1, 1, 1});
  ck_assert_int_eq(count_bands_of_channels(scheduled_for(program, (Build){.cpu = AVX2})), 2);
  ck_assert_int_eq(count_bands_of_channels(scheduled_for(program, (Build){.cpu = AVX512})), 2);
}

// The last block of channels is short, and three threads divide neither the blocks nor the lines evenly.
START_TEST(bands_of_channels_match_the_reference) {
  static const Case wide[] = {
      {2, 75, 5, 3, 3, 1, 1, 1, 1}, {5, 100, 5, 4, 3, 2, 1, 1, 100}, {3, 104, 4, 4, 3, 2, 1, 1, 1}};
  const Program *program = convolve_between_norms(wide[_i]);
  expect_build_matches_reference(program,
                                 next_build_with(program, (Build){.cpu = AVX2, .threads = 3}, count_bands_of_channels));
}

START_TEST(images_that_fit_in_cache_have_none) {
  const Program *program = convolve_between_norms((Case){4, 16, 16, 16, 3, 1, 1, 1, 16});
  ck_assert_int_eq(count_whole_bands(scheduled_for(program, (Build){.cpu = AVX2})), 0);
}

static const Case cases[] = {
    {3, 8, 11, 5, 1, 1, 0, 1, 1}, {3, 8, 11, 5, 3, 1, 1, 1, 1}, {2, 9, 14, 6, 3, 2, 1, 1, 9},
    {2, 8, 13, 9, 3, 3, 4, 2, 1}, {2, 8, 12, 7, 5, 2, 0, 1, 2}, {9, 8, 5, 4, 1, 1, 0, 1, 1},
    {9, 8, 5, 4, 3, 1, 1, 1, 1},  {8, 9, 6, 5, 3, 2, 1, 1, 9},
};

// Random choices give bands to small images. Each thread's windows then overlap its neighbour's.
START_TEST(bands_match_the_reference) {
  const Program *program = convolve_between_norms(cases[_i]);
  for (Build build = {.cpu = AVX2, .threads = 1}; build.threads <= 3; build.threads += 2) {
    build = next_build_with(program, build, count_whole_bands);
    expect_build_matches_reference(program, build);
  }
}

static const Program *pool_after_norm(int rows, int channels, int side) {
  begin_model();
  nn_tensor x = nn_batch_norm("norm", nn_conv2d("conv", SAMPLE("x", nn_batch(rows), 2, side, side), channels, 1),
                              .training = true);
  nn_sgd("opt", nn_mean(nn_square(nn_max_pool2d(x, 3, .stride = 2, .padding = 1))), .lr = 0.125);
  return end_model();
}

static int count_bands_of_rows(const Routine *routine) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    count += kernel->strip.lines && kernel->form == FORM_LOOP;
  return count;
}

START_TEST(a_large_pools_gradient_takes_turns_with_the_norms_sums) {
  ck_assert(count_bands_of_rows(scheduled_for(pool_after_norm(8, 64, 112), (Build){.cpu = AVX2})));
  const Program *small = pool_after_norm(3, 8, 11);
  ck_assert(!count_bands_of_rows(scheduled_for(small, (Build){.cpu = AVX2})));
  expect_build_matches_reference(small,
                                 next_build_with(small, (Build){.cpu = AVX2, .threads = 3}, count_bands_of_rows));
}

void add_bands_tests(TCase *tests) {
  tcase_add_test(tests, large_images_have_bands_in_both_directions);
  tcase_add_test(tests, many_small_images_have_bands_in_both_directions);
  tcase_add_test(tests, winograd_has_bands_in_both_directions);
  tcase_add_test(tests, a_heavy_weight_has_bands_of_channels_in_both_directions);
  tcase_add_loop_test(tests, bands_of_channels_match_the_reference, 0, 3);
  tcase_add_test(tests, images_that_fit_in_cache_have_none);
  tcase_add_test(tests, a_large_pools_gradient_takes_turns_with_the_norms_sums);
  tcase_add_loop_test(tests, bands_match_the_reference, 0, COUNT_OF(cases));
}
