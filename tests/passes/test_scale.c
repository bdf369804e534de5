// Long and wide programs. The passes get a stack that a frame for each node would overflow.
#include "passes/claims.h"
#include "reference/reference.h"
#include "schedule/free_list.h"
#include "support/compiled.h"

#include <pthread.h>

enum { LENGTH = 6000, STACK_BYTES = 256 * 1024 };

static nn_tensor elementwise(nn_tensor x) {
  for (int i = 0; i < LENGTH; i++)
    x = nn_add(nn_tanh(x), 1e-4 * i);
  return x;
}

static nn_tensor views_then_a_rounding(nn_tensor x) {
  for (int i = 0; i < LENGTH / 3; i++)
    x = nn_reshape(nn_transpose(nn_reshape(x, 2, 3), 0, 1), 6);
  return nn_cast(nn_cast(x, NN_F16), NN_F32);
}

static nn_tensor many_users(nn_tensor x) {
  nn_tensor sum = x;
  for (int i = 0; i < LENGTH; i++)
    sum = nn_add(sum, nn_mul(x, i));
  return sum;
}

// Each partial result is read, so none can be left out.
static nn_tensor a_slice_of_nested_pieces(nn_tensor x) {
  nn_tensor all = x;
  for (int i = 0; i < LENGTH / 3; i++)
    x = nn_add(x, nn_narrow(all = nn_cat(0, all, nn_narrow(x, 0, 0, 1)), 0, 0, 6));
  return x;
}

static nn_tensor variables_that_start_from_one_another(nn_tensor x) {
  nn_tensor first = nn_ones(6);
  for (int i = 0; i < LENGTH; i++)
    first = nn_state(nn_name("s%d", i), nn_neg(first));
  return nn_mul(x, first);
}

static nn_tensor (*const chains[])(nn_tensor) = {elementwise, views_then_a_rounding, many_users,
                                                 a_slice_of_nested_pieces, variables_that_start_from_one_another};

static void *take_through_the_passes(void *chain) {
  begin_model();
  nn_tensor w = nn_param("w", nn_ones(6));
  nn_output("slope", nn_grad(nn_sum(chains[*(int *)chain](w)), w));
  nn_output("y", chains[*(int *)chain](w));
  const Program *program = end_model();
  Reference *reference = reference_create(program, 0);
  reference_call(reference, program->functions.items[0], with_rows(0), (Scalar *[]){NULL, NULL});
  reference_destroy(reference);
  return (void *)scheduled(program, true);
}

START_TEST(no_pass_recurses_along_a_chain) {
  pthread_attr_t attributes;
  pthread_t thread;
  void *routine = NULL;
  pthread_attr_init(&attributes);
  ck_assert_int_eq(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
  ck_assert_int_eq(pthread_create(&thread, &attributes, take_through_the_passes, &_i), 0);
  pthread_join(thread, &routine);
  pthread_attr_destroy(&attributes);
  ck_assert_int_gt(((const Routine *)routine)->steps.count, 0);
}

START_TEST(appending_in_a_loop_makes_one_concatenation) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(3), 2), all = x;
  for (int i = 0; i < 20; i++) {
    x = nn_tanh(x);
    all = i % 3 ? nn_cat(1, all, x) : nn_cat(1, x, all, x);
  }
  nn_output("all", all);
  const Program *program = end_model();
  ck_assert_int_eq(count_ops(simplified(program), OP_CONCAT), 1);
  expect_matches_reference(program);
}

START_TEST(a_chain_of_slices_has_one_for_each_dimension) {
  begin_model();
  nn_tensor x = SAMPLE("x", 14, 13, 12);
  for (int i = 0; i < 15; i++)
    x = nn_narrow(x, 2 - i % 3, i % 2, nn_size(x, 2 - i % 3) - 2);
  nn_output("y", x);
  const Program *program = end_model();
  ck_assert_int_eq(count_ops(simplified(program), OP_SLICE), 3);
  expect_matches_reference(program);
}

// The schedule's verifier checks that no two overlap.
START_TEST(thousands_of_buffers_stay_near_their_lower_bound) {
  static const int widths[] = {48, 100, 16};
  begin_model();
  nn_tensor x = SAMPLE("x", 8, 16);
  for (int i = 0; i < 1500; i++)
    x = nn_tanh(nn_linear(nn_name("fc%d", i % 3), x, widths[i % 3]));
  nn_sgd("opt", nn_sum(x));
  const Routine *routine = scheduled(end_model(), true);
  ck_assert_int_gt(routine->scratch.count, 4500);
  ck_assert_int_le(routine->scratch_bytes, routine->scratch_bound * 5 / 4);
}

START_TEST(the_free_list_coalesces_holes_and_takes_the_best_fit) {
  FreeList holes = {.arena = test_arena(), .end = 100};
  for (int i = 0; i < 7; i++)
    ck_assert_int_eq(take_hole(&holes, 10), 100 + 10 * i);
  for (int i = 0; i < 5; i++)
    leave_hole(&holes, (int[]){100, 120, 110, 140, 160}[i], 10);
  ck_assert_int_eq(take_hole(&holes, 8), 140);
  ck_assert_int_eq(take_hole(&holes, 30), 100);
  ck_assert_int_eq(take_hole(&holes, 25), 160);
  ck_assert_int_eq(holes.end, 185);
}

START_TEST(offsets_past_32_bits_reach_the_code) {
  write_file("far.c", "#include <nncc/model.h>\n"
                      "NN_FUNCTION(f) {\n"
                      "  nn_tensor a = nn_state(\"a\", nn_zeros(1100000000)), z = nn_state(\"z\", nn_full(7, 1));\n"
                      "  nn_output(\"y\", nn_add(z, nn_narrow(a, 0, 1099999999, 1)));\n"
                      "}\n");
  expect_contains(MUST_RUN(NNCC, "far.c", "-emit", "schedule"), "z: f32[1], strides 0, 4 bytes at 44000000");
  const char *code = MUST_RUN(NNCC, "far.c", "-emit", "llvm", "-target", _i ? "nvptx" : "x86");
  expect_contains(code, "4399999996");
}

START_TEST(a_gpu_refuses_what_it_cannot_hold) {
  write_file("large.c", "#include <nncc/model.h>\n"
                        "static float data[1 << 25 | 1];\n"
                        "NN_FUNCTION(f) { nn_output(\"y\", nn_neg(X)); }\n");
  Outcome outcome = RUN(NNCC, "large.c", "-target", "nvptx", "-emit", "asm",
                        _i ? "-DX=nn_constant(data, NN_F32, 1 << 25 | 1)" : "-DX=nn_arange(2147483647)");
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.err, "large.c:3: error:");
  expect_contains(outcome.err, _i ? "-target nvptx allows 134217728" : "-target nvptx allows 2130706431");
}

void add_scale_tests(TCase *tests) {
  tcase_add_loop_test(tests, no_pass_recurses_along_a_chain, 0, COUNT_OF(chains));
  tcase_add_test(tests, appending_in_a_loop_makes_one_concatenation);
  tcase_add_test(tests, a_chain_of_slices_has_one_for_each_dimension);
  tcase_add_test(tests, thousands_of_buffers_stay_near_their_lower_bound);
  tcase_add_test(tests, the_free_list_coalesces_holes_and_takes_the_best_fit);
  tcase_add_loop_test(tests, offsets_past_32_bits_reach_the_code, 0, 2);
  tcase_add_loop_test(tests, a_gpu_refuses_what_it_cannot_hold, 0, 2);
}
