#include "passes/claims.h"
#include "support/compiled.h"
#include "target/cpu/config.h"

static void expect_contiguous(const Kernel *kernel, const AccessList *accesses) {
  FOR_EACH (access, *accesses) {
    bool is_source =
        is_product_operand(kernel, access) || (kernel->form == FORM_TRANSPOSE && accesses == &kernel->reads);
    int axis = is_source ? kernel->plan.operand_axis : kernel->plan.vector_axis;
    ck_assert(axis == NONE || access->buffer->space == SPACE_POSITION || access->stride[axis] <= 1);
  }
}

static void expect_only_whole_vectors(const Routine *routine) {
  FOR_EACH_KERNEL (kernel, routine->steps) {
    ck_assert(kernel->plan.operand_axis != NONE || !loop_axes(kernel));
    expect_contiguous(kernel, &kernel->reads);
    expect_contiguous(kernel, &kernel->writes);
  }
}

START_TEST(a_weight_is_stored_as_its_product_wants_it) {
  begin_model();
  nn_output("y", nn_linear("fc", SAMPLE("x", nn_batch(24), 100), 96));
  const Routine *routine = scheduled(end_model(), true);
  ck_assert_int_eq(routine->steps.count, 1);
  ck_assert_int_eq(routine->steps.items[0].kernel->anchor->operands[RIGHT]->access->buffer->minor_dim, 0);
}

START_TEST(a_narrow_layer_wastes_no_lanes) {
  begin_model();
  nn_output("y", nn_log_softmax(nn_linear("fc", SAMPLE("x", nn_batch(64), 48), 2), 1));
  const Routine *routine = scheduled(end_model(), true);
  FOR_EACH_KERNEL (kernel, routine->steps)
    ck_assert(kernel->form == FORM_TRANSPOSE || kernel->axes[kernel->plan.operand_axis].size >= 16);
}

START_TEST(a_network_trains_on_contiguous_vectors) {
  begin_model();
  nn_dim rows = nn_batch(24);
  nn_tensor h = nn_relu(nn_conv2d("conv1", SAMPLE("x", rows, 3, 8, 8), 20, 3));
  h = nn_relu(nn_conv2d("conv2", h, 16, 3, .stride = 2));
  h = nn_tanh(nn_linear("fc1", nn_flatten(h, .start_dim = 1), 40));
  nn_sgd("opt", nn_cross_entropy(nn_linear("fc2", h, 3), nn_input("y", NN_I32, rows)), .lr = 0.1);
  const Program *program = end_model();
  expect_only_whole_vectors(scheduled(program, true));
  expect_matches_reference(program);
}

// The gradient of the flattened images comes from a matrix product.
START_TEST(a_pool_before_a_linear_layer_keeps_its_channels_in_the_lanes) {
  begin_model();
  nn_tensor h = nn_max_pool2d(nn_tanh(nn_conv2d("conv", SAMPLE("x", nn_batch(16), 2, 6, 6), 32, 3, .padding = 1)), 2);
  nn_sgd("opt", nn_mean(nn_square(nn_linear("fc", nn_flatten(h, .start_dim = 1), 32))), .lr = 0.1);
  const Program *program = end_model();
  FOR_EACH_KERNEL (kernel, scheduled_for(program, (Build){.cpu = AVX512})->steps)
    if (kernel->form == FORM_LOOP && count_points(kernel, loop_axes(kernel)) == (int64_t)16 * 32 * 6 * 6)
      ck_assert(!is_dynamic(kernel->axes[kernel->plan.vector_axis]));
  expect_matches_reference(program);
}

// One reader fits the two dimensions, one starts inside them, and one runs across them.
START_TEST(a_product_may_be_read_in_several_shapes) {
  begin_model();
  nn_dim rows = nn_batch(3);
  nn_tensor flat = nn_linear("fc", SAMPLE("x", rows, 5), 17 * 6);
  nn_tensor images = nn_reshape(flat, rows, 17, 2, 3);
  nn_output("a", nn_amax(images, .dim = 2));
  nn_output("b", nn_exp(nn_narrow(nn_narrow(images, 1, 4, 9), 3, 1, 2)));
  nn_output("c", nn_tanh(nn_narrow(flat, 1, 5, 40)));
  const Program *program = end_model();
  const Kernel *product = scheduled(program, true)->steps.items[0].kernel;
  ck_assert_int_eq(product->writes.items[0]->buffer->shape.rank, 3);
  expect_matches_reference(program);
}

START_TEST(the_loops_of_a_dense_map_collapse_into_one) {
  begin_model();
  nn_output("y", nn_exp(SAMPLE("x", nn_batch(9), 5, 3)));
  const Kernel *kernel = writer_of(scheduled(end_model(), true), "y");
  ck_assert_int_eq(per_row(kernel->axes[kernel->plan.vector_axis]).size, 15);
}

START_TEST(every_shape_of_transposition_is_right) {
  static const int sizes[] = {2, 3, 4, 7, 16, 37};
  begin_model();
  nn_dim rows = nn_batch(sizes[_i]);
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    nn_output(nn_name("a%d", i), nn_transpose(nn_exp(SAMPLE(nn_name("x%d", i), rows, sizes[i])), 0, 1));
    nn_output(nn_name("b%d", i), nn_transpose(nn_gt(SAMPLE(nn_name("y%d", i), sizes[i], rows), 0), 0, 1));
  }
  expect_matches_reference(end_model());
}

static int divides_planes_among_threads(const Routine *routine) {
  FOR_EACH_KERNEL (kernel, routine->steps) {
    Bits square = bit(kernel->plan.vector_axis) | bit(kernel->plan.operand_axis);
    if (kernel->form == FORM_TRANSPOSE && !config_of(kernel)->is_cold &&
        has_bit(loop_axes(kernel) & ~square, config_of(kernel)->split_axis) &&
        is_dynamic(kernel->axes[kernel->plan.vector_axis]))
      return true;
  }
  return false;
}

// A thread's chunk of the planes is shorter than an unrolled loop.
START_TEST(a_transposition_of_one_row_is_right_on_threads) {
  begin_model();
  nn_output("y", nn_permute(nn_exp(SAMPLE("x", nn_batch(17), 4, 4, 2)), 3, 1, 2, 0));
  const Program *program = end_model();
  Build build = {.cpu = AVX2, .threads = 3};
  for (int builds = 0; builds < 6; builds++) {
    build = next_build_with(program, build, divides_planes_among_threads);
    expect_build_matches_reference(program, build);
  }
}

void add_layout_tests(TCase *tests) {
  tcase_add_test(tests, a_transposition_of_one_row_is_right_on_threads);
  tcase_add_test(tests, a_weight_is_stored_as_its_product_wants_it);
  tcase_add_test(tests, a_narrow_layer_wastes_no_lanes);
  tcase_add_test(tests, a_network_trains_on_contiguous_vectors);
  tcase_add_test(tests, a_pool_before_a_linear_layer_keeps_its_channels_in_the_lanes);
  tcase_add_test(tests, a_product_may_be_read_in_several_shapes);
  tcase_add_test(tests, the_loops_of_a_dense_map_collapse_into_one);
  tcase_add_loop_test(tests, every_shape_of_transposition_is_right, 0, 6);
}
