#include "instances.h"

#include <math.h>

enum { BATCH = 3, CONTEXT = 7, VOCABULARY = 21 }; // as small_model has them

typedef struct {
  int32_t x[BATCH][CONTEXT], y[BATCH][CONTEXT];
} Batch;

// The text counts in twos, round and round.
static int32_t token_after(int32_t token) { return (token + 2) % VOCABULARY; }

static Batch counting(void) {
  Batch batch;
  int32_t token = 0;
  for (int row = 0; row < BATCH; row++)
    for (int t = 0; t < CONTEXT; t++) {
      batch.x[row][t] = token;
      batch.y[row][t] = token = token_after(token);
    }
  return batch;
}

static float loss_of(nncc_model *model, const char *function) {
  Batch batch = counting();
  float loss;
  expect_ok(nncc_call(model, function, BATCH, INPUTS(batch.x, batch.y), OUTPUTS(&loss)));
  return loss;
}

static void train(nncc_model *model, int steps) {
  for (int step = 0; step < steps; step++)
    loss_of(model, "train_step");
}

static int32_t sample(nncc_model *model, const int32_t x[CONTEXT], int32_t last, float temperature) {
  int32_t token;
  expect_ok(nncc_call(model, "sample", 0, INPUTS(x, &last, &temperature), OUTPUTS(&token)));
  return token;
}

static void expect_no_look_ahead(nncc_model *model) {
  Batch batch = counting();
  float before[CONTEXT][VOCABULARY], after[CONTEXT][VOCABULARY];
  expect_ok(nncc_call(model, "predict", 1, INPUTS(batch.x), OUTPUTS(before)));
  batch.x[0][4]++;
  expect_ok(nncc_call(model, "predict", 1, INPUTS(batch.x), OUTPUTS(after)));
  for (int t = 0; t < CONTEXT; t++)
    ck_assert_int_eq(before[t][0] == after[t][0], t < 4);
}

static void expect_samples_follow_the_logits(nncc_model *model, float temperature) {
  enum { DRAWS = 2000, LAST = 3 };
  Batch batch = counting();
  float logits[CONTEXT][VOCABULARY];
  expect_ok(nncc_call(model, "predict", 1, INPUTS(batch.x), OUTPUTS(logits)));
  int counts[VOCABULARY] = {0};
  for (int draw = 0; draw < DRAWS; draw++)
    counts[sample(model, batch.x[0], LAST, temperature)]++;

  double total = 0;
  for (int token = 0; token < VOCABULARY; token++)
    total += expf(logits[LAST][token] / temperature);
  for (int token = 0; token < VOCABULARY; token++) {
    double chance = expf(logits[LAST][token] / temperature) / total;
    ck_assert_double_eq_tol(counts[token], DRAWS * chance, 4 * sqrt(DRAWS * chance * (1 - chance)) + 1);
  }
}

START_TEST(gpt_learns_to_count_and_samples_from_what_it_has_learnt) {
  nncc_model *model = open_model(small_model("gpt"), "-O2");
  ck_assert_float_eq_tol(loss_of(model, "eval_step"), logf(VOCABULARY), 0.1);
  train(model, 300);
  Batch batch = counting();
  for (int last = 0; last < CONTEXT; last++)
    ck_assert_int_eq(sample(model, batch.x[1], last, 0), batch.y[1][last]);
  expect_no_look_ahead(model);
  expect_samples_follow_the_logits(model, 1);
  expect_samples_follow_the_logits(model, 3);
  nncc_close(model);
}

START_TEST(adapters_alone_restore_a_tuned_model) {
  nncc_model *model = open_model(small_model("gpt"), "-DLORA_RANK=2");
  expect_ok(nncc_save_matching(model, "base.safetensors", "transformer.*,!*.lora_*"));
  float base = loss_of(model, "eval_step");
  train(model, 100);
  float tuned = loss_of(model, "eval_step");
  ck_assert_float_lt(tuned, base - 0.1);
  expect_ok(nncc_save_matching(model, "adapters.safetensors", "*.lora_*,!opt.*"));

  expect_ok(nncc_reset(model, 1));
  expect_ok(nncc_load(model, "base.safetensors", NNCC_LOAD_PARTIAL));
  ck_assert_float_eq(loss_of(model, "eval_step"), base);
  expect_ok(nncc_load(model, "adapters.safetensors", NNCC_LOAD_PARTIAL));
  ck_assert_float_eq(loss_of(model, "eval_step"), tuned);
  nncc_close(model);
}

START_TEST(the_masks_in_published_weights_are_passed_over_and_a_deeper_block_is_not) {
  write_file("more.c", "#include <nncc/model.h>\n"
                       "NN_FUNCTION(f) { nn_state(\"transformer.h.0.attn.bias\", nn_ones(1, 1, 7, 7));\n"
                       "  nn_state(\"transformer.h.9.attn.c_attn.bias\", nn_ones(3)); }\n");
  MUST_RUN(NNCC, "more.c", "-o", "more.so");
  nncc_model *model = open_model(small_model("gpt"), "-O0"), *more = NULL;
  expect_ok(nncc_open("./more.so", NULL, &more));
  expect_ok(nncc_save_matching(model, "base", "transformer.*"));
  expect_ok(nncc_save_matching(more, "mask", "*.attn.bias"));
  expect_ok(nncc_save_matching(more, "block", "*.c_attn.bias"));
  expect_ok(nncc_load_files(model, (const char *[]){"base", "mask"}, 2, NULL, NULL));
  ck_assert_int_eq(nncc_load_files(model, (const char *[]){"base", "block"}, 2, NULL, NULL), NNCC_ERROR_FORMAT);
  expect_contains(nncc_error(), "no variable for transformer.h.9.attn.c_attn.bias");
  nncc_close(model);
  nncc_close(more);
}

void add_gpt_tests(TCase *tests) {
  tcase_add_test(tests, the_masks_in_published_weights_are_passed_over_and_a_deeper_block_is_not);
  tcase_add_test(tests, gpt_learns_to_count_and_samples_from_what_it_has_learnt);
  tcase_add_test(tests, adapters_alone_restore_a_tuned_model);
}
