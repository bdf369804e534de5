// Attention over sequences long enough for the primitive, against the same thing composed from other calls.
#include "recording.h"

#include "dsl/call.h"
#include "graph/attention.h"
#include "graph/views.h"
#include "support/compiled.h"

typedef enum { NO_MASK, CAUSAL, BOOLEAN, ADDED, ADDED_TO_KEYS, HIDING_ALL } Masking;

typedef struct {
  Masking masking;
  int queries, keys;
  double dropout_p;
  bool shares_keys, is_one_tensor;
} Case;

static const Case cases[] = {
    {CAUSAL, 67, 67, .dropout_p = 0.25},    {ADDED, 35, 64, .shares_keys = true},
    {NO_MASK, 32, 71, .dropout_p = 0.5},    {CAUSAL, 64, 64, .is_one_tensor = true},
    {CAUSAL, 38, 100, .shares_keys = true}, {CAUSAL, 140, 60, .dropout_p = 0},
    {BOOLEAN, 33, 72, .dropout_p = 0},      {ADDED_TO_KEYS, 32, 33, .dropout_p = 0},
    {HIDING_ALL, 32, 32, .dropout_p = 0},
};

enum { HEADS = 2, WIDTH = 4 };

static nn_tensor mask_for(Case c, nn_tensor bias) {
  nn_tensor query = nn_unsqueeze(nn_arange(c.queries), 1);
  switch (c.masking) {
  case NO_MASK: break;
  case CAUSAL: return nn_le(nn_arange(c.keys), query);
  case BOOLEAN: return nn_where(nn_gt(query, 1), nn_gt(bias, 0), nn_gt(query, 1)); // two queries see nothing
  case ADDED:
  case ADDED_TO_KEYS: return bias;
  case HIDING_ALL: return nn_sub(bias, 1048576);
  }
  return NN_NO_TENSOR_;
}

static nn_tensor composed(Case c, nn_tensor q, nn_tensor k, nn_tensor v, nn_tensor mask) {
  nn_tensor scores = nn_mul(nn_matmul(q, nn_transpose(k, -1, -2)), 1 / sqrt(WIDTH)), weights;
  if (c.masking == CAUSAL || c.masking == BOOLEAN)
    weights = nn_where(mask, nn_softmax(nn_where(mask, scores, -1e30), -1), 0);
  else
    weights = nn_softmax(c.masking == NO_MASK ? scores : nn_add(scores, mask), -1);
  return nn_matmul(nn_dropout("dropout", weights, c.dropout_p), v);
}

// The outputs are the result, its gradients, and up to that order theirs.
static const Program *record(Case c, bool is_composed, int order, nn_type precision) {
  begin_function("run");
  nn_mixed_precision(precision);
  nn_dim rows = nn_batch(2);
  nn_tensor q = nn_input("q", NN_F32, rows, HEADS, c.queries, WIDTH);
  nn_tensor k = c.is_one_tensor ? q : nn_input("k", NN_F32, rows, c.shares_keys ? 1 : HEADS, c.keys, WIDTH);
  nn_tensor v = c.is_one_tensor ? q : nn_input("v", NN_F32, rows, c.shares_keys ? 1 : HEADS, c.keys, WIDTH - 1);
  nn_tensor bias = nn_input("bias", NN_F32, c.masking == ADDED_TO_KEYS ? 1 : c.queries, c.keys);
  nn_tensor mask = mask_for(c, bias), inputs[] = {q, k, v, bias};
  nn_tensor y = is_composed ? composed(c, q, k, v, mask)
                            : nn_scaled_dot_product_attention(q, k, v, .is_causal = c.masking == CAUSAL,
                                                              .attn_mask = c.masking == CAUSAL ? NN_NO_TENSOR_ : mask,
                                                              .dropout_p = c.dropout_p, .stream = "dropout");
  nn_output("y", y);
  nn_tensor loss = nn_sum(nn_sin(y));
  for (int n = 1; n <= order; n++) {
    nn_tensor next = nn_zeros(1);
    for (int i = 0; i < (c.masking >= ADDED ? 4 : 3); i++) {
      nn_tensor gradient = nn_grad(loss, inputs[i]);
      nn_output(nn_name("gradient_%d_%d", n, i), gradient);
      next = nn_add(next, nn_sum(nn_sin(gradient)));
    }
    loss = next;
  }
  return finish();
}

static Values *outputs_of(const Program *program) {
  const ArgumentList *outputs = &program->functions.items[0]->outputs;
  Values *values = NEW_ARRAY(test_arena(), Values, outputs->count);
  ck_assert_ptr_null(call("run", 1));
  for (int i = 0; i < outputs->count; i++)
    values[i] = output(outputs->items[i]->name);
  return values;
}

static void expect_like_composed(Case c, int order, nn_type precision, double tolerance) {
  const Values *wanted = outputs_of(record(c, true, order, NN_F32));
  const Program *program = record(c, false, order, precision);
  const Values *got = outputs_of(program);
  const ArgumentList *outputs = &program->functions.items[0]->outputs;
  for (int i = 0; i < outputs->count; i++) {
    int64_t worst = 0;
    for (int64_t at = 0; at < got[i].count && !isnan(got[i].at[worst]); at++)
      if (!(fabs(got[i].at[at] - wanted[i].at[at]) <= fabs(got[i].at[worst] - wanted[i].at[worst])))
        worst = at;
    expect_close(got[i].at[worst], wanted[i].at[worst], tolerance, outputs->items[i]->name);
  }
}

START_TEST(it_gives_the_same_result_and_two_derivatives) { expect_like_composed(cases[_i], 2, NN_F32, 1e-9); }

START_TEST(in_16_bits_it_differs_only_by_rounding) { expect_like_composed(cases[0], 1, NN_F16, 1e-2); }

START_TEST(compiled_it_matches_the_reference) {
  static const Build builds[] = {{.cpu = AVX512, .threads = 2, .fuzz_seed = 1}, {.cpu = AVX2}, {.cpu = GPU}};
  static const nn_type precisions[] = {NN_F32, NN_BF16, NN_F32, NN_F16};
  const Program *program =
      record(cases[_i / COUNT_OF(builds)], false, 1, precisions[_i / COUNT_OF(builds) % COUNT_OF(precisions)]);
  expect_build_matches_reference(program, builds[_i % COUNT_OF(builds)]);
}

// The widest heads fill a GPU's shared memory and registers, and get the smallest tiles.
START_TEST(wide_heads_match_the_reference) {
  begin_function("run");
  nn_mixed_precision(_i % 2 ? NN_F16 : NN_F32);
  nn_tensor x = nn_input("x", NN_F32, 33, _i < 2 ? 256 : 200), y = nn_input("y", NN_F32, 33, nn_size(x, 1));
  nn_tensor result = nn_scaled_dot_product_attention(x, y, y, .is_causal = true);
  nn_output("slope", nn_grad(nn_sum(nn_mul(result, x)), y));
  expect_build_matches_reference(finish(), (Build){.cpu = _i < 2 ? "sm_75" : _i < 4 ? GPU : AVX2});
}

// Each query gives all its weight to one key. Rounding error in the scores' gradient would be magnified by the keys.
START_TEST(a_saturated_softmax_passes_no_gradient_to_the_query) {
  enum { LENGTH = 40, COUNT = LENGTH * WIDTH };
  begin_function("run");
  nn_tensor q = nn_input("q", NN_F32, LENGTH, WIDTH), k = nn_input("k", NN_F32, LENGTH, WIDTH);
  nn_output("slope", nn_grad(nn_sum(nn_sin(nn_scaled_dot_product_attention(q, k, nn_cos(k)))), q));
  const Program *program = finish();
  float query[COUNT], key[COUNT], slope[COUNT];
  for (int i = 0; i < COUNT; i++) {
    query[i] = 3e4F * sinf((float)(i * i));
    key[i] = 3e4F * cosf((float)(i * i * i));
  }
  Compiled *compiled = compiled_create(program, (Build){.cpu = _i ? GPU : AVX2});
  compiled_call(compiled, program->functions.items[0], with_rows(0), (void *[]){query, key, slope});
  for (int i = 0; i < COUNT; i++)
    ck_assert_float_eq(slope[i], 0);
  compiled_destroy(compiled);
}

START_TEST(grouped_queries_are_fused_and_read_their_keys_in_place) {
  begin_function("run");
  nn_dim rows = nn_batch(2);
  nn_tensor q = nn_input("q", NN_F32, rows, 6, 33, WIDTH), k = nn_input("k", NN_F32, rows, 2, 33, WIDTH);
  nn_tensor y = nn_scaled_dot_product_attention(q, k, k, .is_causal = true, .enable_gqa = true);
  nn_tensor repeated = nn_index_select(k, 1, nn_floor_divide(nn_arange(6), 3));
  nn_tensor wanted = nn_scaled_dot_product_attention(q, repeated, repeated, .is_causal = true);
  const Node *attention = view_base(node_of(y));
  ck_assert(attention->op == OP_ATTENTION && view_base(attention->operands[KEY]) == node_of(k));
  nn_output("y", y);
  nn_output("wanted", wanted);
  nn_output("slope", nn_grad(nn_sum(nn_sin(y)), k));
  nn_output("wanted_slope", nn_grad(nn_sum(nn_sin(wanted)), k));
  finish();
  call("run", 2);
  expect_values(output("y"), output("wanted"));
  expect_values(output("slope"), output("wanted_slope"));
}
END_TEST

void add_attention_tests(TCase *tests) {
  tcase_add_test(tests, grouped_queries_are_fused_and_read_their_keys_in_place);
  tcase_add_loop_test(tests, it_gives_the_same_result_and_two_derivatives, 0, COUNT_OF(cases));
  tcase_add_test(tests, in_16_bits_it_differs_only_by_rounding);
  tcase_add_loop_test(tests, compiled_it_matches_the_reference, 0, 3 * COUNT_OF(cases));
  tcase_add_loop_test(tests, wide_heads_match_the_reference, 0, 5);
  tcase_add_loop_test(tests, a_saturated_softmax_passes_no_gradient_to_the_query, 0, 2);
}
