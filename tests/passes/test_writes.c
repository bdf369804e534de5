// An assignment of a write, or a sparse update, costs only what it writes. And sorts of long rows.
#include "passes/claims.h"

enum { LENGTH = 1024, WIDTH = 32 };

// No kernel passes over the whole of a large variable to write it, and no scratch could hold one.
static void expect_partial(const Program *program, Build build) {
  const Routine *routine = scheduled_for(program, build);
  ck_assert_int_lt(routine->scratch_bytes, LENGTH * WIDTH);
  FOR_EACH_KERNEL (kernel, routine->steps)
    FOR_EACH (access, kernel->writes)
      ck_assert_int_lt(count_points(kernel, access_axes(access)), LENGTH * WIDTH / 8);
  expect_build_matches_reference(program, build);
}

// Some calls have one out of range, which is a fault.
static nn_tensor computed_indices(const char *name, nn_dim count) {
  return nn_cast(nn_mul(nn_add(SAMPLE(name, count), 1.9), 2), NN_I32);
}

static nn_tensor new_cache(nn_type type) { return nn_state("cache", nn_cast(nn_randn("start", LENGTH, WIDTH), type)); }

static void guarded_chain(nn_dim rows) {
  nn_tensor x = SAMPLE("x", rows, WIDTH), at = computed_indices("at", rows);
  nn_assign("cache", nn_index_add(nn_index_copy(new_cache(NN_F32), 0, at, x), 0, nn_add(at, 1), x));
}

static void attended_cache(nn_dim rows, nn_type type) {
  nn_tensor x = SAMPLE("x", rows, WIDTH), cache = nn_index_copy(new_cache(type), 0, computed_indices("at", rows), x);
  nn_assign("cache", cache);
  nn_output("y", nn_matmul(nn_softmax(nn_matmul(nn_narrow(x, 0, 0, 1), nn_transpose(cache, 0, 1)), -1), cache));
}

static void cache_in_f32(nn_dim rows) { attended_cache(rows, NN_F32); }
static void cache_in_f16(nn_dim rows) { attended_cache(rows, NN_F16); }

static void cache_with_a_rounded_copy(nn_dim rows) {
  nn_mixed_precision(NN_BF16);
  attended_cache(rows, NN_F32);
}

static void sums_in_bf16(nn_dim rows) {
  nn_tensor index = nn_input("index", NN_I32, rows, WIDTH);
  nn_assign("cache", nn_scatter_add(new_cache(NN_BF16), 0, nn_clamp(index, 0, 2), SAMPLE("x", rows, WIDTH)));
}

static void old_value_read_afterwards(nn_dim rows) {
  nn_tensor old = new_cache(NN_F32), at = computed_indices("at", rows);
  nn_assign("cache", nn_index_copy(old, 0, at, nn_expand(nn_narrow(old, 0, 9, 1), rows, WIDTH)));
  nn_output("change", nn_sub(nn_index_select(nn_read("cache"), 0, at), nn_index_select(old, 0, at)));
}

static void cache_read_in_a_loop(nn_dim rows) {
  nn_tensor old = new_cache(NN_F32), x = SAMPLE("x", rows, WIDTH), at = computed_indices("at", rows), sum = x;
  nn_tensor cache = nn_index_copy(old, 0, at, x);
  nn_assign("cache", cache);
  NN_LOOP (t, 3, &sum)
    sum = nn_add(sum, nn_index_select(old, 0, t));
  NN_LOOP (t, 3, &sum)
    sum = nn_add(nn_tanh(sum), nn_index_select(cache, 0, t));
  nn_output("sum", sum);
}

// Whether the write stays depends on the loss, which depends on the write.
static void replay_buffer(nn_dim rows) {
  nn_tensor buffer = nn_index_copy(new_cache(NN_F32), 0, computed_indices("at", rows), SAMPLE("x", rows, WIDTH));
  nn_assign("cache", buffer);
  nn_sgd("opt", nn_mean(nn_square(nn_linear("fc", nn_index_select(buffer, 0, nn_arange(8)), 2))));
}

static nn_tensor embedding_loss(nn_dim rows) {
  nn_tensor a = nn_embedding("e", nn_clamp(nn_input("a", NN_I32, rows, 3), 0, 5), LENGTH, WIDTH, .padding_idx = 0);
  nn_tensor b = nn_embedding("e", nn_input("b", NN_I32, 2), LENGTH, WIDTH);
  return nn_mean(nn_square(nn_matmul(a, nn_transpose(b, 0, 1))));
}

static void plain_sgd(nn_dim rows) { nn_sgd("opt", embedding_loss(rows), .lr = 0.1); }
static void sparse_adam(nn_dim rows) { nn_sparse_adam("opt", embedding_loss(rows), .lr = 0.1, .clip_norm = 0.5); }

static void sgd_with_clipping_and_a_scaler(nn_dim rows) {
  nn_mixed_precision(NN_F16, .init_scale = 8, .grad_dtype = NN_F16);
  nn_sgd("opt", embedding_loss(rows), .lr = 0.1, .clip_norm = 0.5, .maximize = true);
}

static void (*const models[])(nn_dim) = {
    guarded_chain,
    cache_in_f32,
    cache_in_f16,
    cache_with_a_rounded_copy,
    sums_in_bf16,
    old_value_read_afterwards,
    cache_read_in_a_loop,
    replay_buffer,
    plain_sgd,
    sparse_adam,
    sgd_with_clipping_and_a_scaler,
};

START_TEST(a_step_costs_only_what_it_writes) {
  begin_model();
  models[_i / 2](nn_batch(4));
  expect_partial(end_model(), (Build){.cpu = _i % 2 ? GPU : AVX2});
}
END_TEST

START_TEST(a_variable_that_is_needed_before_and_after_at_once_is_copied) {
  begin_model();
  nn_tensor old = nn_state("cache", nn_randn("start", 9, 5));
  nn_assign("cache", nn_index_add(old, 0, nn_input("at", NN_I32, 3), SAMPLE("x", 3, 5)));
  nn_output("change", nn_sub(nn_read("cache"), old));
  expect_matches_reference(end_model());
}
END_TEST

// Rounding makes ties. The fuzz seeds vary the thread groups, and whether the kernel is persistent.
START_TEST(long_rows_are_sorted) {
  begin_model();
  nn_dim rows = nn_batch(700);
  nn_tensor x = SAMPLE("x", 2, rows), whole = nn_mul(nn_cast(nn_mul(x, 8), NN_I64), INT64_C(1) << 40);
  nn_output("all", nn_argsort(nn_cast(x, NN_BF16), .descending = true));
  nn_output("first", nn_topk(nn_div(nn_relu(x), nn_relu(nn_add(x, 1))), 1).indices);
  nn_output("some", nn_topk(nn_transpose(whole, 0, 1), 37, .dim = 0, .largest = false).indices);
  expect_build_matches_reference(end_model(),
                                 (Build){.cpu = _i ? GPU : AVX2, .fuzz_seed = (uint64_t)max_of(_i - 1, 0)});
}
END_TEST

void add_writes_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_step_costs_only_what_it_writes, 0, 2 * COUNT_OF(models));
  tcase_add_test(tests, a_variable_that_is_needed_before_and_after_at_once_is_copied);
  tcase_add_loop_test(tests, long_rows_are_sorted, 0, 5);
}
