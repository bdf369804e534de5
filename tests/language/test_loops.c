// NN_LOOP, against the same code unrolled by a C loop.
#include "recording.h"

enum { STEPS = 4, WIDTH = 3 };

static nn_tensor begin_with_sequence(void) {
  begin_function("run");
  return nn_input("x", NN_F32, nn_batch(5), STEPS, WIDTH);
}

static nn_tensor zeros_for(nn_tensor x) { return nn_zeros(nn_dim_of(x, 0), WIDTH); }

static void run(void) {
  finish();
  ck_assert_ptr_null(call("run", 2));
}

static void output_derivatives(const char *name, nn_tensor y, nn_tensor x) {
  nn_tensor slope = nn_grad(nn_sum(nn_sin(y)), x), curvature = nn_grad(nn_sum(nn_square(slope)), x);
  nn_output(nn_name("%s", name), y);
  nn_output(nn_name("%s_slope", name), slope);
  nn_output(nn_name("%s_curvature", name), curvature);
}

static void expect_like_unrolled(nn_tensor looped, nn_tensor unrolled, nn_tensor x) {
  output_derivatives("looped", looped, x);
  output_derivatives("unrolled", unrolled, x);
  run();
  expect_values(output("looped"), output("unrolled"));
  expect_values(output("looped_slope"), output("unrolled_slope"));
  expect_values(output("looped_curvature"), output("unrolled_curvature"));
}

static nn_tensor cell(nn_tensor x, nn_tensor h) { return nn_tanh(nn_add(x, nn_linear("fc", h, WIDTH))); }

START_TEST(a_history_is_in_the_order_of_the_index_either_way) {
  nn_tensor x = begin_with_sequence(), h = zeros_for(x), g = h, y = h, ys[STEPS];
  NN_REVERSE_LOOP (t, STEPS, &h) {
    h = cell(nn_select(x, 1, t), h);
    y = nn_mul(h, t);
  }
  for (int t = STEPS - 1; t >= 0; t--) {
    g = cell(nn_select(x, 1, t), g);
    ys[t] = nn_unsqueeze(nn_mul(g, t + 1), 2);
  }
  expect_like_unrolled(nn_add(nn_history(y, 2), nn_history(h, -1)), nn_cat(2, ys[0], ys[1], ys[2], ys[3]), x);
}

// Only after two iterations does a gradient reach the third value.
static void shift(nn_tensor *line, nn_tensor x) {
  nn_tensor last = line[2];
  line[2] = line[1];
  line[1] = line[0];
  line[0] = nn_sin(nn_add(last, x));
}

START_TEST(carried_values_may_change_places) {
  nn_tensor x = begin_with_sequence(), zeros = zeros_for(x), a[] = {zeros, zeros, zeros}, b[] = {zeros, zeros, zeros};
  NN_LOOP (t, STEPS, &a[0], &a[1], &a[2])
    shift(a, nn_select(x, 1, t));
  for (int t = 0; t < STEPS; t++)
    shift(b, nn_select(x, 1, t));
  expect_like_unrolled(a[2], b[2], x);
}

START_TEST(loops_nest) {
  nn_tensor x = begin_with_sequence(), h = nn_zeros(nn_dim_of(x, 0)), g = h;
  NN_LOOP (t, STEPS, &h) {
    nn_tensor features = nn_select(x, 1, t);
    NN_LOOP (k, WIDTH, &h)
      h = nn_sin(nn_add(h, nn_select(features, 1, k)));
    h = nn_mean(nn_history(h, 0), .dim = 0);
  }
  for (int t = 0; t < STEPS; t++) {
    nn_tensor sum = nn_mul(g, 0);
    for (int k = 0; k < WIDTH; k++) {
      g = nn_sin(nn_add(g, nn_select(nn_select(x, 1, t), 1, k)));
      sum = nn_add(sum, g);
    }
    g = nn_div(sum, WIDTH);
  }
  expect_like_unrolled(h, g, x);
}

static void leapfrog(nn_tensor *position, nn_tensor *velocity, nn_tensor stiffness) {
  *position = nn_add(*position, nn_mul(*velocity, 0.25));
  *velocity = nn_sub(*velocity, nn_grad(nn_sum(nn_mul(stiffness, nn_cos(*position))), *position));
}

START_TEST(a_body_may_take_a_gradient) {
  nn_tensor x = begin_with_sequence(), p = nn_select(x, 1, 0), v = zeros_for(x), q = p, w = v;
  NN_LOOP (t, STEPS, &p, &v)
    leapfrog(&p, &v, nn_select(x, 1, t));
  for (int t = 0; t < STEPS; t++)
    leapfrog(&q, &w, nn_select(x, 1, t));
  expect_like_unrolled(p, q, x);
}

static void squashed(nn_backward b) { b.grad_inputs[0] = nn_tanh(nn_mul(b.grad_output, b.output)); }
static nn_tensor with_squashed_gradient(nn_tensor x) { return nn_custom_gradient(nn_sin(x), squashed, NULL, x); }

START_TEST(a_body_may_have_a_custom_gradient) {
  nn_tensor x = begin_with_sequence(), h = zeros_for(x), g = h;
  NN_LOOP (t, STEPS, &h)
    h = with_squashed_gradient(nn_add(h, nn_select(x, 1, t)));
  for (int t = 0; t < STEPS; t++)
    g = with_squashed_gradient(nn_add(g, nn_select(x, 1, t)));
  expect_like_unrolled(h, g, x);
}

START_TEST(the_count_may_be_the_rows) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, nn_batch(5)), product = nn_ones();
  NN_LOOP (t, nn_dim_of(x, 0), &product)
    product = nn_mul(product, nn_select(x, 0, t));
  nn_output("products", nn_history(product, 0));
  nn_output("slope", nn_grad(product, x));
  finish();
  give("x", VALUES(2, 3, 4));
  ck_assert_ptr_null(call("run", 3));
  expect_values(output("products"), VALUES(2, 6, 24));
  expect_values(output("slope"), VALUES(12, 8, 6));
}

static Values draws_after_two_calls(bool loops) {
  begin_function("run");
  nn_tensor sum = nn_rand("noise", WIDTH);
  if (loops)
    NN_LOOP (t, 2, &sum)
      NN_LOOP (k, 3, &sum)
        sum = nn_add(nn_mul(sum, 2), nn_rand("noise", WIDTH));
  for (int t = 0; !loops && t < 2 * 3; t++)
    sum = nn_add(nn_mul(sum, 2), nn_rand("noise", WIDTH));
  nn_output("sum", nn_add(sum, nn_rand("noise", WIDTH)));
  finish();
  call("run", 0);
  call("run", 0);
  Values sums = output("sum");
  sums.at = arena_copy(test_arena(), sums.at, WIDTH * sizeof(double));
  return sums;
}

START_TEST(each_iteration_has_a_draw_of_its_own) {
  Values looped = draws_after_two_calls(true);
  expect_values(looped, draws_after_two_calls(false));
}

START_TEST(a_fault_in_any_iteration_is_reported_and_stops_assignments) {
  begin_function("run");
  nn_tensor at = nn_input("at", NN_I32), table = nn_arange(4), sum = nn_state("sum", nn_cast(nn_zeros(), NN_I32));
  NN_LOOP (t, 3, &sum)
    sum = nn_add(sum, nn_select(table, 0, nn_sub(at, t)));
  nn_assign("sum", sum);
  finish();
  give("at", VALUES(3));
  ck_assert_ptr_null(call("run", 0));
  give("at", VALUES(4)); // only the first index is out of range
  ck_assert_ptr_nonnull(strstr(call("run", 0), "nn_select: an index is out of range"));
  expect_values(variable("sum"), VALUES(6));
}

START_TEST(data_that_a_loop_hides_from_the_loss_stops_the_update) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, 2), w = nn_param("w", nn_ones()), delayed = nn_zeros(), y = nn_zeros();
  NN_LOOP (t, 2, &delayed, &y) {
    y = nn_tanh(nn_mul(delayed, w));
    delayed = nn_select(x, 0, t);
  }
  nn_sgd("opt", y, .lr = 1);
  finish();
  give("x", VALUES(INFINITY, 1));
  ck_assert_ptr_nonnull(call("run", 0));
  expect_values(variable("w"), VALUES(1));
}

// The value stays 0, and its slope by the start is 50^200, which is beyond any float.
START_TEST(a_gradient_that_explodes_stops_the_update) {
  begin_function("run");
  nn_tensor h = nn_param("start", nn_zeros());
  NN_LOOP (t, 200, &h)
    h = nn_sin(nn_mul(h, 50));
  nn_sgd("opt", h);
  finish();
  const char *fault = call("run", 0);
  ck_assert(fault && strstr(fault, "a gradient, perhaps that of NN_LOOP"));
  expect_values(variable("start"), VALUES(0));
}

START_TEST(a_parameter_that_only_an_unused_value_reads_is_not_trained) {
  nn_tensor x = begin_with_sequence(), h = zeros_for(x), unused = h;
  NN_LOOP (t, STEPS, &h, &unused) {
    h = cell(nn_select(x, 1, t), h);
    unused = nn_mul(nn_add(unused, h), nn_param("idle", nn_ones()));
  }
  nn_adamw("opt", nn_sum(h), .weight_decay = 1, .lr = 0.5);
  run();
  expect_values(variable("idle"), VALUES(1));
}

START_TEST(padding_does_not_reach_a_recurrent_layer) {
  begin_function("run");
  nn_tensor x = nn_input("x", NN_F32, 3, 1, 1);
  nn_recurrence padded = nn_lstm("m", x, 2, .bidirectional = true, .lengths = nn_input("lengths", NN_I32, 1));
  nn_recurrence cut = nn_lstm("m", nn_narrow(x, 0, 0, 2), 2, .bidirectional = true);
  nn_output("padded", nn_grad(nn_sum(nn_add(padded.h, padded.c)), nn_read("m.weight_ih_l0_reverse")));
  nn_output("cut", nn_grad(nn_sum(nn_add(cut.h, cut.c)), nn_read("m.weight_ih_l0_reverse")));
  finish();
  give("x", VALUES(0.5, -1, NAN));
  give("lengths", VALUES(2));
  ck_assert_ptr_null(call("run", 0));
  expect_values(output("padded"), output("cut"));
  give("lengths", VALUES(4));
  ck_assert_ptr_nonnull(strstr(call("run", 0), "a length is negative, or more than the steps"));
}

static int count_nodes_of_training(int64_t steps) {
  begin_function("run");
  nn_adam("opt", nn_mean(nn_lstm("m", nn_input("x", NN_F32, steps, 2, WIDTH), WIDTH).output));
  finish();
  return function_named("run")->nodes.count;
}

START_TEST(the_graph_does_not_grow_with_the_count) {
  ck_assert_int_eq(count_nodes_of_training(5), count_nodes_of_training(50000));
}

void add_loops_tests(TCase *tests) {
  tcase_add_test(tests, a_history_is_in_the_order_of_the_index_either_way);
  tcase_add_test(tests, carried_values_may_change_places);
  tcase_add_test(tests, loops_nest);
  tcase_add_test(tests, a_body_may_take_a_gradient);
  tcase_add_test(tests, a_body_may_have_a_custom_gradient);
  tcase_add_test(tests, the_count_may_be_the_rows);
  tcase_add_test(tests, each_iteration_has_a_draw_of_its_own);
  tcase_add_test(tests, a_fault_in_any_iteration_is_reported_and_stops_assignments);
  tcase_add_test(tests, data_that_a_loop_hides_from_the_loss_stops_the_update);
  tcase_add_test(tests, a_gradient_that_explodes_stops_the_update);
  tcase_add_test(tests, a_parameter_that_only_an_unused_value_reads_is_not_trained);
  tcase_add_test(tests, padding_does_not_reach_a_recurrent_layer);
  tcase_add_test(tests, the_graph_does_not_grow_with_the_count);
}
