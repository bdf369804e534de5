// How a CPU runs large kernels: tiles, blocks, packing and threads. Random programs try the same choices at small
// sizes.
#include "passes/claims.h"
#include "support/compiled.h"
#include "target/cpu/config.h"

static const Kernel *first_product(const Program *program) {
  FOR_EACH_KERNEL (kernel, scheduled(program, true)->steps)
    if (kernel->form == FORM_PRODUCT)
      return kernel;
  ck_abort_msg("there is no product");
}

static void expect_right_on_x86(const Program *program) {
  expect_build_matches_reference(program, (Build){.cpu = AVX512});
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

static nn_tensor matrix(const char *name, int64_t height, int64_t width, bool transposed) {
  return transposed ? nn_transpose(SAMPLE(name, width, height), 0, 1) : SAMPLE(name, height, width);
}

START_TEST(a_small_product_is_left_whole_and_on_one_thread) {
  begin_model();
  nn_output("y", nn_linear("fc", SAMPLE("x", nn_batch(32), 32), 32));
  const KernelConfig *config = config_of(first_product(end_model()));
  ck_assert(config->split_axis == NONE && !config->partial && !config->workspace_bytes);
}

START_TEST(a_large_product_is_packed_in_blocks_and_never_transposed_whole) {
  begin_model();
  nn_tensor left = matrix("a", 403, 2040, _i & 1), right = matrix("b", 2040, 799, _i & 2);
  nn_output("c", nn_matmul(left, right));
  const Program *program = end_model();
  const KernelConfig *config = config_of(first_product(program));
  ck_assert(config->panels[LEFT] && config->panels[RIGHT] && config->split_axis != NONE);
  ck_assert_int_eq(count_kernels(scheduled(program, true), FORM_TRANSPOSE), 0);
  expect_build_matches_reference(program, (Build){.cpu = _i % 3 ? AVX512 : AVX2});
}

START_TEST(a_weight_is_updated_by_the_thread_that_multiplies_by_it) {
  begin_model();
  nn_sgd("opt", nn_mean(nn_square(nn_linear("fc", SAMPLE("x", nn_batch(24), 1500), 96, .bias = false))), .lr = 0.01);
  const Program *program = end_model();
  const Kernel *forward = first_product(program), *update = writer_of(scheduled(program, true), "fc.weight");
  ck_assert(config_of(forward)->split_axis != NONE && config_of(update)->split_axis != NONE);
  const Access *read = forward->anchor->operands[RIGHT]->access, *written = update->writes.items[0];
  ck_assert_int_eq(read->dim[config_of(forward)->split_axis], written->dim[config_of(update)->split_axis]);
  expect_right_on_x86(program);
}

START_TEST(adams_epilogue_is_pipelined) {
  begin_model();
  nn_adam("opt", nn_mean(nn_square(nn_linear("fc", SAMPLE("x", nn_batch(61), 90), 150))));
  const Program *program = end_model();
  ck_assert(config_of(writer_of(scheduled(program, true), "fc.weight"))->pipelines_epilogue);
  expect_right_on_x86(program);
}

START_TEST(a_single_image_is_tiled_along_its_pixels) {
  static const struct {
    int kernel, stride, padding, dilation;
  } cases[] = {{3, 1, 1, 1}, {5, 2, 2, 1}, {3, 1, 4, 3}};
  begin_model();
  nn_output("y", nn_conv2d("conv", SAMPLE("x", 1, 24, 5, 19), 40, cases[_i].kernel, .stride = cases[_i].stride,
                           .padding = cases[_i].padding, .dilation = cases[_i].dilation));
  const Program *program = end_model();
  const Kernel *kernel = first_product(program);
  ck_assert(has_bit(window_axes(kernel), config_of(kernel)->tile.row_axis));
  expect_right_on_x86(program);
}

START_TEST(a_loss_does_not_make_a_product_pack_its_weight_many_times) {
  begin_model();
  nn_output("loss", nn_mean(nn_square(nn_linear("fc", SAMPLE("x", nn_batch(128), 512), 784))));
  ck_assert_int_le(config_of(first_product(end_model()))->fixed_parts, 2);
}

START_TEST(a_long_sum_into_one_tile_keeps_its_accuracy) {
  enum { TERMS = 1 << 20, HEIGHT = 4, WIDTH = 16 };
  begin_model();
  nn_tensor left = nn_rand("left", TERMS, HEIGHT), right = nn_rand("right", TERMS, WIDTH);
  nn_output("sums", nn_narrow(nn_matmul(nn_transpose(left, 0, 1), right), 0, 0, 1));
  nn_output("exact", nn_sum(nn_mul(nn_narrow(left, 1, 0, 1), right), .dim = 0)); // a long reduction is kept in f64
  const Program *program = end_model();
  Compiled *compiled = compiled_create(program, (Build){.cpu = AVX2});
  float sums[WIDTH], exact[WIDTH];
  compiled_call(compiled, program->functions.items[0], with_rows(1), (void *[]){sums, exact});
  for (int i = 0; i < WIDTH; i++)
    ck_assert_float_eq_tol(sums[i] / exact[i], 1, 2e-6F);
  compiled_destroy(compiled);
}

// The harness splits each call among another number of threads.
START_TEST(the_number_of_threads_changes_no_bit) {
  enum { WIDTH = 16, TERMS = 9000, CALLS = 5 };
  begin_model();
  nn_tensor x = nn_sin(SAMPLE("x", TERMS, WIDTH));
  nn_output("squares", nn_matmul(nn_transpose(x, 0, 1), x));
  nn_output("total", nn_sum(x));
  const Program *program = end_model();
  int split = 0;
  FOR_EACH_KERNEL (kernel, scheduled(program, true)->steps)
    split += config_of(kernel)->fixed_parts > 1;
  ck_assert_int_eq(split, 2);

  Compiled *compiled = compiled_create(program, (Build){.cpu = AVX512});
  static float input[WIDTH * TERMS], outputs[CALLS][WIDTH * WIDTH + 1];
  for (int i = 0; i < COUNT_OF(input); i++)
    input[i] = (float)(i % 1000);
  for (int call = 0; compiled && call < CALLS; call++) {
    compiled_call(compiled, program->functions.items[0], with_rows(1),
                  (void *[]){input, outputs[call] + 1, outputs[call]});
    ck_assert_mem_eq(outputs[call], outputs[0], sizeof(outputs[0]));
    ck_assert_float_eq_tol(outputs[call][1], TERMS / 2.0F, 100);
  }
  if (compiled)
    compiled_destroy(compiled);
}

void add_cpu_config_tests(TCase *tests) {
  tcase_add_test(tests, a_small_product_is_left_whole_and_on_one_thread);
  tcase_add_loop_test(tests, a_large_product_is_packed_in_blocks_and_never_transposed_whole, 0, 4);
  tcase_add_test(tests, a_weight_is_updated_by_the_thread_that_multiplies_by_it);
  tcase_add_test(tests, adams_epilogue_is_pipelined);
  tcase_add_loop_test(tests, a_single_image_is_tiled_along_its_pixels, 0, 3);
  tcase_add_test(tests, a_loss_does_not_make_a_product_pack_its_weight_many_times);
  tcase_add_test(tests, a_long_sum_into_one_tile_keeps_its_accuracy);
  tcase_add_test(tests, the_number_of_threads_changes_no_bit);
}
