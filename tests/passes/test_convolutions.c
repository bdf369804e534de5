// How a CPU runs convolutions: sliding tiles, flattened windows and Winograd's algorithm.
#include "passes/claims.h"
#include "reference/reference.h"
#include "target/cpu/config.h"

#include <math.h>

typedef struct {
  int rows, in, out, height, width, kernel, stride, padding, dilation, groups;
  bool is_transposed, has_dynamic_width;
} Case;

// The results, and both gradients.
static const Program *convolve(Case c) {
  begin_model();
  nn_tensor x = c.has_dynamic_width ? SAMPLE("x", nn_batch(c.rows), c.in, c.height, nn_dynamic("width", c.width))
                                    : SAMPLE("x", nn_batch(c.rows), c.in, c.height, c.width);
  x = nn_mul(x, nn_param("gain", nn_ones(c.in, 1, 1))); // an activation, whose layout is free
  nn_tensor y = c.is_transposed ? nn_conv_transpose2d("conv", x, c.out, c.kernel, .stride = c.stride,
                                                      .padding = c.padding, .dilation = c.dilation, .groups = c.groups)
                                : nn_conv2d("conv", x, c.out, c.kernel, .stride = c.stride, .padding = c.padding,
                                            .dilation = c.dilation, .groups = c.groups);
  nn_tensor loss = nn_mean(nn_square(y));
  nn_output("y", y);
  nn_output("dx", nn_grad(loss, x));
  nn_sgd("opt", loss, .lr = 0.125);
  return end_model();
}

static int count_products(const Program *program, const char *cpu, bool (*holds)(const Kernel *)) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, scheduled_for(program, (Build){.cpu = cpu})->steps)
    count += kernel->form == FORM_PRODUCT && holds(kernel);
  return count;
}

static bool slides(const Kernel *kernel) { return config_of(kernel)->tile.terms > 1; }
static bool is_flat(const Kernel *kernel) { return !kernel->derived_count; }
static bool is_winograd(const Kernel *kernel) { return config_of(kernel)->winograd.patches > 0; }

static void expect_three_products(const Program *program, bool (*holds)(const Kernel *)) {
  static const char *const cpus[] = {AVX2, AVX512};
  for (int i = 0; i < COUNT_OF(cpus); i++) {
    ck_assert_int_eq(count_products(program, cpus[i], holds), 3);
    expect_build_matches_reference(program, (Build){.cpu = cpus[i]});
  }
}

START_TEST(a_depthwise_convolution_and_its_gradients_slide) {
  expect_three_products(convolve((Case){2, 48, 48, 9, 37, 5, 1 + _i, 2, 1, 48, false, false}), slides);
}

START_TEST(a_patch_embedding_and_its_gradients_are_matrix_products) {
  expect_three_products(convolve((Case){2, 3, 40, 12, 20, _i ? 4 : 1, _i ? 4 : 1, 0, 1, 1, false, false}), is_flat);
}

static bool fills_vectors(const Kernel *kernel) { return axis_size(kernel, kernel->plan.operand_axis) >= 16; }

// Neither the kernel nor the padding is a multiple of the stride.
START_TEST(a_long_window_over_two_channels_fills_vectors_both_ways) {
  begin_model();
  bool is_transposed = _i % 2, is_dynamic = _i / 2;
  int length = is_transposed ? 100 : 16000;
  nn_tensor x = is_dynamic ? SAMPLE("x", 1, 2, nn_dynamic("length", length)) : SAMPLE("x", 1, 2, length);
  nn_tensor y = is_transposed ? nn_conv_transpose1d("conv", x, 2, 400, .stride = 160, .padding = 200)
                              : nn_conv1d("conv", x, 2, 400, .stride = 160, .padding = 200);
  nn_tensor loss = nn_mean(nn_square(y));
  nn_output("y", y);
  nn_output("dx", nn_grad(loss, x));
  nn_sgd("opt", loss, .lr = 0.125);
  expect_three_products(end_model(), fills_vectors);
}

START_TEST(a_filter_of_one_channel_fills_vectors_both_ways) {
  expect_three_products(convolve((Case){1, 1, 1, 20, 70, 17, 1, 8, 1, 1, false, _i}), fills_vectors);
}

START_TEST(many_channels_take_winograds_algorithm) {
  expect_three_products(convolve((Case){3, 80, 96, 13, 14 + _i, 3, 1, 1, 1, 1, false, _i}), is_winograd);
}

START_TEST(few_channels_do_not) {
  ck_assert_int_eq(count_products(convolve((Case){4, 3, 64, 32, 32, 3, 1, 1, 1, 1, false, false}), AVX2, is_winograd),
                   0);
}

START_TEST(groups_of_eight_take_it_only_for_the_weights_gradient) {
  const Program *program = convolve((Case){8, 96, 96, 28, 28, 3, 1, 1, 1, 12, false, false});
  ck_assert_int_eq(count_products(program, AVX2, is_winograd), 1);
}

// The root mean square of each output's error, against float64.
static void measure_errors(const Program *program, double *errors) {
  const Graph *function = program->functions.items[0];
  Arena *arena = program->arena;
  Sizes sizes = largest_sizes(function);
  void **outputs = NEW_ARRAY(arena, void *, function->outputs.count);
  Scalar **exact = NEW_ARRAY(arena, Scalar *, function->outputs.count);
  FOR_EACH (output, function->outputs) {
    outputs[output->index] = allocate_dense(arena, TYPE_F32, &output->shape, sizes);
    exact[output->index] = NEW_ARRAY(arena, Scalar, element_count(&output->shape));
  }
  Compiled *compiled = compiled_create(program, (Build){.cpu = AVX2});
  Reference *reference = reference_create(program, 0);
  compiled_call(compiled, function, sizes, outputs);
  reference_call(reference, function, sizes, exact);
  FOR_EACH (output, function->outputs) {
    double squares = 0;
    for (int64_t i = 0; i < element_count(&output->shape); i++)
      squares += pow(((const float *)outputs[output->index])[i] - exact[output->index][i].real, 2);
    errors[output->index] = sqrt(squares / (double)element_count(&output->shape));
  }
  reference_destroy(reference);
  compiled_destroy(compiled);
}

// The direct form is the same sum with a third window, whose other taps fall in the padding. Uniform numbers are exact
// in f32. Images are positive, as after a ReLU.
static const Program *convolve_uniform_numbers(int rows, int channels, bool is_direct) {
  enum { SIDE = 14 };
  begin_model();
  nn_tensor x = nn_rand("x", rows, channels, SIDE, SIDE), w = nn_sub(nn_rand("w", channels, channels, 3, 3), 0.5), y;
  nn_tensor deep = nn_expand(nn_unsqueeze(w, 2), channels, channels, 3, 3, 3);
  if (is_direct)
    y = nn_squeeze(nn_functional_conv3d(nn_unsqueeze(x, 2), deep, .padding = 1), 2);
  else
    y = nn_functional_conv2d(x, w, .padding = 1);
  nn_tensor loss = nn_sum(nn_mul(y, nn_sub(nn_rand("dy", rows, channels, SIDE, SIDE), 0.5)));
  nn_output("y", y);
  nn_output("dx", nn_grad(loss, x));
  nn_output("dw", nn_grad(loss, w));
  return end_model();
}

START_TEST(winograds_error_is_within_twice_the_direct_forms) {
  double errors[2][3];
  for (int is_direct = 0; is_direct < 2; is_direct++) {
    const Program *program = convolve_uniform_numbers(_i == 2 ? 1 : 2, _i == 1 ? 520 : 64, is_direct);
    ck_assert_int_eq(count_products(program, AVX2, is_winograd), is_direct ? 0 : 3);
    measure_errors(program, errors[is_direct]);
  }
  for (int i = 0; i < 3; i++)
    ck_assert_double_le(errors[false][i], 2 * errors[true][i]);
}

static int draw(uint64_t *state, int least, int most) {
  *state = hash_bytes(*state, state, sizeof *state);
  return least + (int)((*state >> 32) % (uint64_t)(most - least + 1));
}

static Case draw_case(uint64_t state) {
  bool suits_winograd = draw(&state, 0, 2) == 0, is_depthwise = !suits_winograd && draw(&state, 0, 2) == 0;
  Case c = {.rows = draw(&state, 1, 3), .kernel = 3, .stride = 1, .dilation = 1};
  c.groups = is_depthwise ? draw(&state, 2, 20) : 1 + (draw(&state, 0, 3) == 0);
  c.in = c.groups * (is_depthwise ? 1 : draw(&state, suits_winograd ? 9 : 1, 36));
  c.out = c.groups * (is_depthwise ? draw(&state, 1, 2) : draw(&state, suits_winograd ? 9 : 1, 36));
  if (!suits_winograd) {
    c.kernel = draw(&state, 1, 10);
    c.stride = draw(&state, 0, 3) ? draw(&state, 1, 4) : c.kernel;
    c.dilation = draw(&state, 0, 3) ? 1 : draw(&state, 2, 3);
  }
  int reach = c.dilation * (c.kernel - 1) + 1;
  c.is_transposed = draw(&state, 0, 3) == 0;
  c.padding = draw(&state, 0, c.is_transposed ? (reach - 1) / 2 : reach) * draw(&state, 0, 1);
  int least = c.is_transposed ? 1 : (int)max_of(reach - 2 * c.padding, 1);
  c.height = draw(&state, least, least + 4);
  c.width = draw(&state, least, least + (c.is_transposed ? 8 : 36));
  c.has_dynamic_width = c.width > least + 2 && draw(&state, 0, 3) == 0;
  return c;
}

START_TEST(any_convolution_is_right_with_any_choices) {
  const Program *program = convolve(draw_case(HASH_START + (uint64_t)_i));
  expect_build_matches_reference(program,
                                 (Build){.cpu = _i % 2 ? AVX2 : AVX512, .fuzz_seed = _i % 3 ? (uint64_t)_i : 0});
}

// Their windows are flattened, and so are rows of a matrix that overlap. These are long enough to be packed.
START_TEST(short_filters_of_long_signals_are_right) {
  int kernel = 2 + _i % 6, stride = 1 << _i / 6;
  begin_model();
  nn_tensor x = nn_tanh(SAMPLE("x", 1, 1, 20011)), w = nn_param("w", nn_randn("first", 1, 1, kernel));
  nn_tensor y = nn_functional_conv1d(x, w, .stride = stride);
  nn_output("y", y);
  nn_output("dw", nn_grad(nn_mean(nn_square(y)), w));
  expect_build_matches_reference(end_model(), (Build){.cpu = AVX512});
}

void add_convolutions_tests(TCase *tests) {
  tcase_add_loop_test(tests, short_filters_of_long_signals_are_right, 0, 18);
  tcase_add_loop_test(tests, a_depthwise_convolution_and_its_gradients_slide, 0, 2);
  tcase_add_loop_test(tests, a_patch_embedding_and_its_gradients_are_matrix_products, 0, 2);
  tcase_add_loop_test(tests, a_long_window_over_two_channels_fills_vectors_both_ways, 0, 4);
  tcase_add_loop_test(tests, a_filter_of_one_channel_fills_vectors_both_ways, 0, 2);
  tcase_add_loop_test(tests, many_channels_take_winograds_algorithm, 0, 2);
  tcase_add_test(tests, groups_of_eight_take_it_only_for_the_weights_gradient);
  tcase_add_loop_test(tests, winograds_error_is_within_twice_the_direct_forms, 0, 3);
  tcase_add_test(tests, few_channels_do_not);
  tcase_add_loop_test(tests, any_convolution_is_right_with_any_choices, 0, 48);
}
