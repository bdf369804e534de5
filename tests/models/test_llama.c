// A tiny llama.c. ./dev check-llama holds the published model to transformers and peft.
#include "instances.h"

#include <math.h>

enum { CONTEXT = 7, VOCABULARY = 21 }; // as small_model has them

// The text counts in twos, round and round.
static const int32_t text[CONTEXT + 1] = {15, 17, 19, 0, 2, 4, 6, 8};

static float loss_of(nncc_model *model, const char *function, int64_t length) {
  float loss = 0;
  expect_ok(nncc_call_with_sizes(model, function, 1, &length, 1, INPUTS(text, text + 1), OUTPUTS(&loss)));
  return loss;
}

static void train(nncc_model *model, int steps) {
  expect_ok(nncc_set(model, "opt.lr", &(float){0.02F}, sizeof(float)));
  for (int step = 0; step < steps; step++)
    loss_of(model, "train_step", 2 + step % (CONTEXT - 1));
}

static void expect_likeliest(int32_t token, const float *logits, const float *wanted) {
  for (int i = 0; i < VOCABULARY; i++) {
    ck_assert_float_eq_tol(logits[i], wanted[i], 1e-4);
    ck_assert_float_le(logits[i], logits[token]);
  }
}

// A shorter prompt comes second, so the cache holds the end of an earlier text.
static void expect_cache_agrees(nncc_model *model) {
  float wanted[CONTEXT][VOCABULARY], logits[VOCABULARY], temperature = 0;
  expect_ok(nncc_call_with_sizes(model, "predict", 1, &(int64_t){CONTEXT}, 1, INPUTS(text), OUTPUTS(wanted)));
  int32_t token = 0;
  for (int64_t prompt = 5; prompt > 0; prompt -= 2)
    for (int64_t length = prompt; length <= CONTEXT; length++) {
      expect_ok(nncc_call_with_sizes(model, length == prompt ? "prefill" : "decode", 0, &length, 1,
                                     INPUTS(length == prompt ? text : &text[length - 1], &temperature),
                                     OUTPUTS(&token, logits)));
      expect_likeliest(token, logits, wanted[length - 1]);
    }
}

static void expect_config(nncc_model *model) {
  char json[256] = "";
  ck_assert_uint_lt(nncc_find_function(model, "adapter_config")->outputs[0]->bytes, sizeof json);
  expect_ok(nncc_call(model, "adapter_config", 0, NULL, 0, OUTPUTS(json)));
  ck_assert_str_eq(json, "{\"peft_type\": \"LORA\", \"task_type\": \"CAUSAL_LM\", \"r\": 2, \"lora_alpha\": 16, "
                         "\"target_modules\": \".*[.](v_proj|down_proj)\"}\n");
  ck_assert_ptr_nonnull(nncc_find_variable(model, "base_model.model.model.layers.0.mlp.down_proj.lora_B.weight"));
}

START_TEST(adapters_learn_and_restore_the_model_and_the_cache_gives_its_logits) {
  nncc_model *model = open_model(small_model("llama"), "-frozen=i8");
  expect_config(model);
  expect_ok(nncc_save_matching(model, "model.safetensors", "model.*"));
  float base = loss_of(model, "eval_step", CONTEXT);
  train(model, 200);
  float tuned = loss_of(model, "eval_step", CONTEXT);
  ck_assert_float_lt(tuned, base / 4);
  expect_cache_agrees(model);
  expect_ok(nncc_save_matching(model, "adapter_model.safetensors", "base_model.*"));

  expect_ok(nncc_reset(model, 1));
  expect_ok(nncc_load(model, "model.safetensors", 0));
  ck_assert_float_eq(loss_of(model, "eval_step", CONTEXT), base);
  expect_ok(nncc_load_files(model, (const char *[]){"model.safetensors", "adapter_model.safetensors"}, 2, NULL, NULL));
  ck_assert_float_eq(loss_of(model, "eval_step", CONTEXT), tuned);
  nncc_close(model);
}

// Weights by a formula, from which transformers' LlamaForCausalLM gives these logits.
START_TEST(the_logits_are_those_of_transformers) {
  static const float wanted[] = {-0.5726719F, 0.6015960F, -0.1525225F, 0.0180930F, 0.1615578F, 0.1000136F, 0.6183142F};
  nncc_model *model = open_model(small_model("llama"), "-O2");
  const nncc_model_info *info = nncc_info(model);
  for (int v = 0; v < info->variable_count; v++) {
    const nncc_tensor_info *weight = info->variables[v];
    float values[VOCABULARY * 16];
    for (size_t i = 0; weight->role == NNCC_ROLE_FROZEN && i < weight->bytes / sizeof(float); i++)
      values[i] = (float)sin((double)(i * i) + weight->name[strlen(weight->name) - strlen("q_proj.weight")]) / 2;
    if (weight->role == NNCC_ROLE_FROZEN)
      expect_ok(nncc_set(model, weight->name, values, weight->bytes));
  }
  float logits[CONTEXT][VOCABULARY];
  expect_ok(nncc_call_with_sizes(model, "predict", 1, &(int64_t){CONTEXT}, 1, INPUTS(text), OUTPUTS(logits)));
  for (int t = 0; t < CONTEXT; t++)
    ck_assert_float_eq_tol(logits[t][t], wanted[t], 1e-5);
  nncc_close(model);
}

void add_llama_tests(TCase *tests) {
  tcase_add_test(tests, the_logits_are_those_of_transformers);
  tcase_add_test(tests, adapters_learn_and_restore_the_model_and_the_cache_gives_its_logits);
}
