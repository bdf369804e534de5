// Single calls that wait, and variables.
#include "tally.h"

typedef struct {
  int32_t y[2 * MAX_ROWS], hash;
  float rows;
} Results;

static nncc_status call(nncc_model *model, int count, Rows rows, Results *results) {
  return nncc_call(model, "f", count, ROW_INPUTS(rows), OUTPUTS(results->y, &results->hash, &results->rows));
}

START_TEST(calls_agree_with_x86_at_every_row_count) {
  nncc_model *gpu = create_tally(_i), *x86 = create_tally(ON_X86);
  for (int count = MAX_ROWS; count >= 1; count--) {
    Results got = {0}, wanted = {0};
    expect_ok(call(gpu, count, sample_rows(count), &got));
    expect_ok(call(x86, count, sample_rows(count), &wanted));
    ck_assert_mem_eq(&got, &wanted, sizeof got);
  }
  ck_assert_int_eq(hash_of(gpu), hash_of(x86));
}
END_TEST

START_TEST(each_argument_may_be_on_either_side) {
  enum { COUNT = 3, Y_BYTES = 2 * COUNT * sizeof(int32_t) };
  nncc_model *gpu = create_tally(_i), *x86 = create_tally(ON_X86);
  Rows host = sample_rows(COUNT), device = rows_on_device(host, COUNT);
  Results *far = on_device(NULL, sizeof *far);
  for (int sides = 0; sides < 1 << 5; sides++) {
    Results near = {0}, wanted = {0};
    Rows rows = {sides & 1 ? device.x : host.x, sides & 2 ? device.labels : host.labels,
                 sides & 4 ? device.bias : host.bias};
    expect_ok(nncc_call(gpu, "f", COUNT, ROW_INPUTS(rows),
                        OUTPUTS(sides & 8 ? far->y : near.y, sides & 16 ? &far->hash : &near.hash, NULL)));
    expect_ok(call(x86, COUNT, host, &wanted));
    ck_assert_mem_eq(sides & 8 ? fetched(far->y, Y_BYTES) : near.y, wanted.y, Y_BYTES);
    ck_assert_mem_eq(sides & 16 ? fetched(&far->hash, sizeof near.hash) : &near.hash, &wanted.hash, sizeof near.hash);
  }
}
END_TEST

START_TEST(an_output_may_overlap_an_input) {
  nncc_model *gpu = create_tally(_i), *x86 = create_tally(ON_X86);
  Results wanted = {0};
  Rows host = sample_rows(MAX_ROWS), device = rows_on_device(host, MAX_ROWS);
  expect_ok(call(x86, MAX_ROWS, host, &wanted));
  expect_ok(nncc_call(gpu, "f", MAX_ROWS, ROW_INPUTS(host), OUTPUTS(host.x, NULL, NULL)));
  ck_assert_mem_eq(host.x, wanted.y, sizeof wanted.y);
  expect_ok(nncc_reset(gpu, 5));
  expect_ok(nncc_call(gpu, "f", MAX_ROWS, ROW_INPUTS(device), OUTPUTS(device.x, NULL, NULL)));
  ck_assert_mem_eq(fetched(device.x, sizeof wanted.y), wanted.y, sizeof wanted.y);
}
END_TEST

START_TEST(managed_memory_is_used_in_place) {
  nncc_model *gpu = create_tally(TWO_KERNELS), *x86 = create_tally(ON_X86);
  Results wanted = {0}, *got = in_managed_memory(&wanted, sizeof wanted);
  Rows rows = sample_rows(MAX_ROWS);
  rows.x = in_managed_memory(rows.x, sizeof wanted.y);
  expect_ok(call(x86, MAX_ROWS, rows, &wanted));
  nncc_sim_reset_counts();
  expect_ok(call(gpu, MAX_ROWS, rows, got));
  int64_t downloaded = nncc_sim_get_counts().bytes_to_host;
  ck_assert_mem_eq(got, &wanted, sizeof wanted);
  expect_ok(nncc_call(gpu, "f", MAX_ROWS, ROW_INPUTS(rows), OUTPUTS(NULL, NULL, NULL)));
  ck_assert_int_eq(nncc_sim_get_counts().bytes_to_host, 2 * downloaded); // the run alone, both times
}
END_TEST

START_TEST(a_small_kernel_needs_no_copies) {
  nncc_model *model = create_tally(LOOPING_KERNEL);
  Rows host = sample_rows(MAX_ROWS), device = rows_on_device(host, MAX_ROWS);
  Results *far = on_device(NULL, sizeof *far);
  nncc_sim_reset_counts();
  expect_ok(call(model, MAX_ROWS, host, &(Results){0}));
  ck_assert_int_eq(nncc_sim_get_counts().calls, 6 + 4); // a question about each argument; push, launch, wait and pop
  EXPECT_COST(.kernel_launches = 1, .waits = 1);
  expect_ok(call(model, MAX_ROWS, device, far));
  EXPECT_COST(.kernel_launches = 1, .waits = 1);
}
END_TEST

START_TEST(large_or_many_kernels_take_one_pinned_copy_each_way) {
  enum { BIASES = 100000, BIAS_BYTES = BIASES * sizeof(int32_t) };
  nncc_model *model = close_later(create_toy(new_tally(_i, BIASES)->toy, 0, 0));
  Rows rows = sample_rows(1);
  rows.bias = NEW_ARRAY(test_arena(), int32_t, BIASES);
  rows.bias[0] = 77;
  Results results = {0};
  bool is_graph = _i != LOOPING_KERNEL;
  nncc_sim_reset_counts();
  expect_ok(call(model, 1, rows, &results));
  ck_assert_int_eq(results.y[1], rows.x[1] + 77);
  ck_assert_int_eq(nncc_sim_get_counts().pageable_copies, 0);
  EXPECT_COST(!is_graph, is_graph, .uploads = 1, .downloads = 1, .waits = 1);

  rows.bias = on_device(rows.bias, BIAS_BYTES);
  nncc_sim_reset_counts();
  expect_ok(call(model, 1, rows, &results));
  ck_assert_int_lt(nncc_sim_get_counts().bytes_to_device, 1024);
  EXPECT_COST(!is_graph, is_graph, .uploads = is_graph, .downloads = is_graph, .waits = 1);
}
END_TEST

START_TEST(an_argument_that_crosses_in_small_pieces_is_copied_sooner) {
  int biases = 5000 + _i; // the odd number goes four bytes at a time
  nncc_model *model = close_later(create_toy(new_tally(LOOPING_KERNEL, biases)->toy, 0, 0));
  Rows rows = sample_rows(1);
  rows.bias = NEW_ARRAY(test_arena(), int32_t, biases);
  nncc_sim_reset_counts();
  expect_ok(call(model, 1, rows, &(Results){0}));
  EXPECT_COST(.kernel_launches = 1, .uploads = _i, .downloads = _i, .waits = 1);
}
END_TEST

START_TEST(a_graph_that_cannot_fail_writes_small_outputs_directly) {
  Tally *tally = new_tally(TWO_KERNELS, 1);
  tally->toy->function.fault_count = 0;
  nncc_model *model = close_later(create_toy(tally->toy, 0, 0));
  Results results = {0};
  nncc_sim_reset_counts();
  expect_ok(call(model, 3, sample_rows(3), &results));
  EXPECT_COST(.graph_launches = 1, .uploads = 1, .waits = 1);
  ck_assert_int_eq(results.hash, hash_of(model));
}
END_TEST

START_TEST(a_bad_label_changes_nothing_on_either_side) {
  nncc_model *model = create_tally(_i);
  Rows host = sample_rows(3);
  host.labels[2] = -4;
  Rows sides[] = {host, rows_on_device(host, 3)};
  for (int s = 0; s < COUNT_OF(sides); s++) {
    Results results = {.hash = 99};
    ck_assert_int_eq(call(model, 3, sides[s], &results), NNCC_ERROR_ARGUMENT);
    ck_assert_str_eq(nncc_error(), "f: input label[2] is -4, and must be from 0 to 2");
    ck_assert_int_eq(results.hash, 99);
    ck_assert_int_eq(hash_of(model), 6);
  }
  expect_ok(call(model, 2, sides[1], &(Results){0}));
}
END_TEST

START_TEST(a_step_that_faults_has_run) {
  nncc_model *gpu = create_tally(_i), *x86 = create_tally(ON_X86);
  Rows rows = sample_rows(2);
  rows.x[1] = -1;
  Results got = {0}, wanted = {0};
  ck_assert_int_eq(call(x86, 2, rows, &wanted), NNCC_ERROR_FAULT);
  ck_assert_int_eq(call(gpu, 2, rows, &got), NNCC_ERROR_FAULT);
  ck_assert_str_eq(nncc_error(), "f: x is negative");
  ck_assert_mem_eq(&got, &wanted, sizeof got);
  expect_ok(call(gpu, 2, sample_rows(2), &got));
}
END_TEST

START_TEST(a_device_buffer_must_be_aligned_and_on_the_right_gpu) {
  nncc_sim_get_settings()->devices = 2;
  nncc_model *model = create_tally(ONE_KERNEL);
  Rows rows = sample_rows(1);
  expect_refused(nncc_call(model, "f", 1, ROW_INPUTS(rows), OUTPUTS((char *)on_device(NULL, 16) + 2, NULL, NULL)),
                 NNCC_ERROR_ARGUMENT, "f: output y is on the GPU, where it must be aligned to its 4-byte elements");
  use_gpu(1);
  Rows far = rows_on_device(rows, 1);
  expect_refused(call(model, 1, far, &(Results){0}), NNCC_ERROR_ARGUMENT,
                 "f: input x is on GPU 1, and the instance is on GPU 0");
  expect_refused(nncc_get(model, "hash", far.bias, sizeof *far.bias), NNCC_ERROR_ARGUMENT, "in the host's memory");
  expect_refused(nncc_set(model, "hash", in_managed_memory(rows.bias, sizeof *rows.bias), sizeof *rows.bias),
                 NNCC_ERROR_ARGUMENT, "managed memory");

  nncc_model *second = NULL;
  expect_ok(nncc_create(&new_tally(ONE_KERNEL, 1)->toy->program,
                        &(nncc_options){.size = sizeof(nncc_options), .device = 1}, &second));
  ck_assert_int_eq(nncc_info(close_later(second))->device, 1);
  expect_ok(call(second, 1, far, &(Results){0}));
}
END_TEST

START_TEST(variables_keep_their_neighbours_and_reset_clears_them) {
  nncc_model *model = create_tally(ONE_KERNEL);
  float left[] = {1, 2, 3, 4, 5, 6}, right[] = {7, 8, 9, 10, 11, 12}, got[6];
  expect_ok(nncc_set(model, "left", left, sizeof left));
  expect_ok(nncc_set(model, "right", right, sizeof right));
  expect_ok(nncc_get(model, "left", got, sizeof got));
  ck_assert_mem_eq(got, left, sizeof got);
  expect_ok(nncc_get(model, "right", got, sizeof got));
  ck_assert_mem_eq(got, right, sizeof got);

  nncc_sim_reset_counts();
  expect_ok(nncc_set(model, "hash", &(int32_t){44}, sizeof(int32_t)));
  EXPECT_COST(.uploads = 1, .waits = 1);
  ck_assert_int_eq(hash_of(model), 44);
  expect_ok(nncc_reset(model, 20));
  ck_assert_int_eq(hash_of(model), 21);
  expect_ok(nncc_get(model, "left", got, sizeof got));
  ck_assert_mem_eq(got, (float[6]){0}, sizeof got);
}
END_TEST

START_TEST(a_kernel_may_have_much_shared_memory) {
  Tally *tally = new_tally(_i, 1);
  tally->launches[0].shared_bytes = 100 * 1024;
  expect_ok(call(close_later(create_toy(tally->toy, 0, 0)), 1, sample_rows(1), &(Results){0}));
}
END_TEST

void add_calls_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_loop_test(tests, calls_agree_with_x86_at_every_row_count, 0, GPU_FORMS);
  tcase_add_loop_test(tests, each_argument_may_be_on_either_side, 0, GPU_FORMS);
  tcase_add_loop_test(tests, an_output_may_overlap_an_input, 0, GPU_FORMS);
  tcase_add_test(tests, managed_memory_is_used_in_place);
  tcase_add_test(tests, a_small_kernel_needs_no_copies);
  tcase_add_loop_test(tests, large_or_many_kernels_take_one_pinned_copy_each_way, 0, GPU_FORMS);
  tcase_add_loop_test(tests, an_argument_that_crosses_in_small_pieces_is_copied_sooner, 0, 2);
  tcase_add_test(tests, a_graph_that_cannot_fail_writes_small_outputs_directly);
  tcase_add_loop_test(tests, a_bad_label_changes_nothing_on_either_side, 0, GPU_FORMS);
  tcase_add_loop_test(tests, a_step_that_faults_has_run, 0, GPU_FORMS);
  tcase_add_test(tests, a_device_buffer_must_be_aligned_and_on_the_right_gpu);
  tcase_add_test(tests, variables_keep_their_neighbours_and_reset_clears_them);
  tcase_add_loop_test(tests, a_kernel_may_have_much_shared_memory, 0, GPU_FORMS);
}
