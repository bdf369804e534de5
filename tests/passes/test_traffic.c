// How often large tensors pass through memory.
#include "passes/claims.h"
#include "support/compiled.h"

static int count_accesses(const AccessList *accesses, int64_t elements) {
  int count = 0;
  FOR_EACH (access, *accesses)
    count += access->buffer->space != SPACE_POSITION && element_count(&access->buffer->shape) == elements;
  return count;
}

typedef struct {
  int reads, writes;
} Traffic;

// Of tensors with this many elements, transpositions aside.
static Traffic traffic_of(const Program *program, int64_t elements) {
  Traffic traffic = {0};
  FOR_EACH_KERNEL (kernel, scheduled(program, true)->steps)
    if (kernel->form != FORM_TRANSPOSE) {
      traffic.reads += count_accesses(&kernel->reads, elements);
      traffic.writes += count_accesses(&kernel->writes, elements);
    }
  expect_build_matches_reference(program, (Build){.cpu = AVX512});
  return traffic;
}

START_TEST(a_composed_activation_keeps_only_its_input_and_result) {
  enum { ROWS = 160, WIDTH = 272 };
  begin_model();
  nn_tensor h = nn_linear("fc1", SAMPLE("x", nn_batch(ROWS), 8), WIDTH), cube = nn_mul(nn_square(h), h);
  nn_tensor y = nn_mul(nn_add(cube, 1), nn_add(nn_square(nn_sub(h, 2)), 3));
  nn_sgd("opt", nn_mean(nn_linear("fc2", y, 8)));
  ck_assert_int_eq(traffic_of(end_model(), (int64_t)ROWS * WIDTH).writes, 3); // and the input's gradient
}

START_TEST(rematerialization_does_not_see_a_later_update) {
  begin_model();
  nn_tensor gain = nn_param("gain", nn_randn("gain", 272));
  nn_tensor y = nn_mul(SAMPLE("x", nn_batch(160), 272), gain), mean = nn_mean(y, .dim = 0);
  nn_assign("gain", nn_add(gain, mean));
  nn_output("y", nn_sub(y, nn_sum(nn_read("gain"))));
  expect_matches_reference(end_model());
}

START_TEST(a_pool_joins_the_map_before_it) {
  begin_model();
  nn_output("y", nn_max_pool2d(nn_tanh(SAMPLE("x", nn_batch(3), 5, 6, 8)), 2));
  expect_kernel_count(end_model(), 1);
}

enum { IMAGES = 16, CHANNELS = 16, SIDE = 12, PIXELS = IMAGES * CHANNELS * SIDE * SIDE };

START_TEST(a_batch_norm_finds_both_moments_in_one_pass) {
  begin_model();
  nn_output("y", nn_batch_norm("norm", SAMPLE("x", nn_batch(IMAGES), CHANNELS, SIDE, SIDE), .training = true));
  Traffic traffic = traffic_of(end_model(), PIXELS);
  ck_assert_int_eq(traffic.reads, 2);
  ck_assert_int_eq(traffic.writes, 1);
}

enum { POOLED_SIDE = 18, POOLED_PIXELS = IMAGES * CHANNELS * POOLED_SIDE * POOLED_SIDE };

static nn_tensor pooled_images(void) { return SAMPLE("x", nn_batch(IMAGES), CHANNELS, POOLED_SIDE, POOLED_SIDE); }
static nn_tensor overlapping_pool(nn_tensor x) { return nn_max_pool2d(x, 3, .stride = 2, .padding = 1); }

START_TEST(an_overlapping_pool_applies_the_norm_before_it) {
  begin_model();
  nn_tensor x =
      _i ? SAMPLE("x", nn_batch(IMAGES), CHANNELS, POOLED_SIDE, nn_dynamic("width", POOLED_SIDE)) : pooled_images();
  nn_tensor y = overlapping_pool(nn_relu(nn_batch_norm("norm", x, .training = true)));
  nn_sgd("opt", nn_mean(nn_square(y)));
  const Program *program = end_model();
  ck_assert_int_eq(traffic_of(program, POOLED_PIXELS).writes, 1); // the pool's gradient
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

START_TEST(an_overlapping_pool_of_dynamic_sizes_copies_nothing) {
  begin_model();
  nn_dim rows = nn_batch(IMAGES), height = nn_dynamic("height", POOLED_SIDE);
  nn_tensor x = _i ? SAMPLE("x", rows, CHANNELS, height, nn_dynamic("width", POOLED_SIDE))
                   : SAMPLE("x", rows, CHANNELS, height, POOLED_SIDE);
  nn_output("y", overlapping_pool(x));
  const Program *program = end_model();
  ck_assert_int_eq(traffic_of(program, POOLED_PIXELS).writes, 0);
  expect_matches_reference(program);
}

// There the activation is free, and one tensor is stored either way.
START_TEST(an_overlapping_pool_leaves_an_epilogue_alone) {
  begin_model();
  nn_output("y", overlapping_pool(nn_relu(nn_conv2d("conv", pooled_images(), CHANNELS, 1))));
  const Graph *graph = transformed(end_model(), (Build){.cpu = AVX2});
  FOR_EACH (node, graph->nodes)
    ck_assert(node->op != OP_RELU || element_count(&node->shape) == POOLED_PIXELS);
}

START_TEST(rows_of_the_batch_are_picked_before_they_are_scaled) {
  enum { ROWS = 256, WIDTH = 272 };
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(ROWS), WIDTH), y = nn_mul(x, nn_sum(x, .dim = 0));
  nn_output("y", nn_index_select(y, 0, nn_input("i", NN_I32, 4)));
  const Program *program = end_model();
  ck_assert_int_eq(traffic_of(program, (int64_t)ROWS * WIDTH).writes, 0);
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

START_TEST(a_gather_over_merged_rows_stores_no_broadcast) {
  enum { ROWS = 4, LENGTH = 20, CLASSES = 1000 };
  begin_model();
  nn_tensor y = nn_reshape(nn_log_softmax(SAMPLE("x", ROWS, LENGTH, CLASSES), 2), -1, CLASSES);
  nn_output("y", nn_gather(y, 1, nn_input("i", NN_I32, (int64_t)ROWS * LENGTH, 1)));
  ck_assert_int_le(traffic_of(end_model(), (int64_t)ROWS * LENGTH * CLASSES).writes, 1);
}

START_TEST(sums_of_one_tensor_share_a_pass_with_rows_for_many_threads) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(IMAGES), CHANNELS, SIDE, SIDE);
  nn_tensor sum = nn_sum(x, .dims = NN_DIMS(0, 2, 3));
  nn_output("y", nn_mul(sum, nn_amax(nn_square(x), .dims = NN_DIMS(0, 2, 3))));
  const Program *program = end_model();
  const Kernel *first = scheduled(program, true)->steps.items[0].kernel;
  ck_assert_int_eq(count_points(first, outer_axes(first)), (int64_t)CHANNELS * IMAGES);
  ck_assert_int_eq(traffic_of(program, PIXELS).reads, 1);
}

void add_traffic_tests(TCase *tests) {
  tcase_add_test(tests, a_composed_activation_keeps_only_its_input_and_result);
  tcase_add_test(tests, rematerialization_does_not_see_a_later_update);
  tcase_add_test(tests, a_pool_joins_the_map_before_it);
  tcase_add_test(tests, a_batch_norm_finds_both_moments_in_one_pass);
  tcase_add_loop_test(tests, an_overlapping_pool_applies_the_norm_before_it, 0, 2);
  tcase_add_loop_test(tests, an_overlapping_pool_of_dynamic_sizes_copies_nothing, 0, 2);
  tcase_add_test(tests, an_overlapping_pool_leaves_an_epilogue_alone);
  tcase_add_test(tests, rows_of_the_batch_are_picked_before_they_are_scaled);
  tcase_add_test(tests, a_gather_over_merged_rows_stores_no_broadcast);
  tcase_add_test(tests, sums_of_one_tensor_share_a_pass_with_rows_for_many_threads);
}
