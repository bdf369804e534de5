// Llama (Touvron et al., 2023), frozen, with low-rank adapters (Hu et al., 2021). Its weights have the names and
// layouts that transformers gives them, and its adapters those of peft. By default it is SmolLM2-135M.
#include <nncc/model.h>
#include <string.h>

#ifndef BATCH
#define BATCH 1
#endif
#ifndef CONTEXT // the most tokens in a text
#define CONTEXT 2048
#endif
#ifndef LAYERS
#define LAYERS 30
#endif
#ifndef WIDTH
#define WIDTH 576
#endif
#ifndef HIDDEN // the width inside the feed-forward network
#define HIDDEN 1536
#endif
#ifndef HEADS
#define HEADS 9
#endif
#ifndef KV_HEADS // each serves a group of the heads
#define KV_HEADS 3
#endif
#ifndef HEAD_WIDTH
#define HEAD_WIDTH (WIDTH / HEADS)
#endif
#ifndef VOCABULARY
#define VOCABULARY 49152
#endif
#ifndef TIED // whether the head has the embedding's weights
#define TIED 1
#endif
#ifndef ROPE_BASE
#define ROPE_BASE 100000
#endif
#ifndef NORM_EPS
#define NORM_EPS 1e-5
#endif
#ifndef LORA_RANK
#define LORA_RANK 8
#endif
#ifndef LORA_ALPHA
#define LORA_ALPHA 16
#endif
#ifndef LORA_LAYERS // those that get an adapter
#define LORA_LAYERS "q_proj|v_proj"
#endif

#define ADAPTERS "base_model.model." // peft puts this before a layer's name

// W x + alpha / r B A x
static nn_tensor linear(const char *parent, const char *member, nn_tensor x, int out) {
  nn_tensor y = nn_linear(nn_name("%s.%s", parent, member), x, out, .bias = false);
  if (!strstr(LORA_LAYERS, member))
    return y;
  nn_tensor ax = nn_linear(nn_name(ADAPTERS "%s.%s.lora_A", parent, member), x, LORA_RANK, .bias = false);
  nn_tensor b = nn_param(nn_name(ADAPTERS "%s.%s.lora_B.weight", parent, member), nn_zeros(out, LORA_RANK));
  return nn_add(y, nn_functional_linear(nn_mul(ax, (double)LORA_ALPHA / LORA_RANK), b));
}

// Where tokens stand in their text, and what they may attend to.
typedef struct {
  nn_tensor positions;
  enum { NO_CACHE, FILLS_CACHE, READS_CACHE } cache;
  nn_dim length; // of the text so far
} Context;

// From [rows, tokens, count * HEAD_WIDTH] to [rows, count, tokens, HEAD_WIDTH]
static nn_tensor heads(nn_tensor x, int count) {
  return nn_transpose(nn_reshape(x, nn_dim_of(x, 0), nn_dim_of(x, 1), count, HEAD_WIDTH), 1, 2);
}

// Writes the tokens' keys or values to a cache, and gives those of the whole text.
static nn_tensor remember(const char *layer, const char *member, nn_tensor x, Context context) {
  if (context.cache == NO_CACHE)
    return x;
  const char *name = nn_name("cache.%s.%s", layer, member);
  nn_tensor cache = nn_state(name, nn_zeros(1, KV_HEADS, CONTEXT, HEAD_WIDTH));
  nn_optional(name);
  nn_assign(name, nn_index_copy(cache, 2, context.positions, x));
  return context.cache == READS_CACHE ? nn_narrow(nn_read(name), 2, 0, context.length) : x;
}

// Grouped-query attention, with rotary embeddings
static nn_tensor attend(const char *layer, nn_tensor x, Context context) {
  nn_tensor q = heads(linear(layer, "q_proj", x, HEADS * HEAD_WIDTH), HEADS);
  nn_tensor k = heads(linear(layer, "k_proj", x, KV_HEADS * HEAD_WIDTH), KV_HEADS);
  nn_tensor v = heads(linear(layer, "v_proj", x, KV_HEADS * HEAD_WIDTH), KV_HEADS);
  q = nn_rotary_embedding(q, context.positions, .base = ROPE_BASE);
  k = nn_rotary_embedding(k, context.positions, .base = ROPE_BASE);
  k = remember(layer, "keys", k, context);
  v = remember(layer, "values", v, context);
  nn_tensor y = nn_scaled_dot_product_attention(q, k, v, .is_causal = context.cache != READS_CACHE, .enable_gqa = true);
  return linear(layer, "o_proj", nn_flatten(nn_transpose(y, 1, 2), .start_dim = 2), WIDTH);
}

// SwiGLU
static nn_tensor feed_forward(const char *layer, nn_tensor x) {
  nn_tensor gate = nn_silu(linear(layer, "gate_proj", x, HIDDEN));
  return linear(layer, "down_proj", nn_mul(gate, linear(layer, "up_proj", x, HIDDEN)), WIDTH);
}

static nn_tensor normalize(const char *parent, const char *member, nn_tensor x) {
  return nn_rms_norm(nn_name("%s.%s", parent, member), x, .eps = NORM_EPS);
}

// From [rows, tokens] to [rows, tokens, WIDTH]
static nn_tensor transform(nn_tensor tokens, Context context) {
  nn_freeze("!" ADAPTERS "*");
  nn_optional(ADAPTERS "*");
  nn_ignore_keys("*.rotary_emb.inv_freq"); // older files hold the frequencies
  nn_tensor x = nn_embedding("model.embed_tokens", tokens, VOCABULARY, WIDTH);
  for (int i = 0; i < LAYERS; i++) {
    const char *block = nn_name("model.layers.%d", i);
    x = nn_add(x, attend(nn_name("%s.self_attn", block), normalize(block, "input_layernorm", x), context));
    x = nn_add(x, feed_forward(nn_name("%s.mlp", block), normalize(block, "post_attention_layernorm", x)));
  }
  return normalize("model", "norm", x);
}

static nn_tensor head(nn_tensor x) {
  if (TIED)
    return nn_functional_linear(x, nn_read("model.embed_tokens.weight"));
  return nn_linear("lm_head", x, VOCABULARY, .bias = false);
}

// Declares the input x, and gives the logits of the token after each of its own.
static nn_tensor read_texts(void) {
  nn_dim rows = nn_batch(BATCH), length = nn_dynamic("length", CONTEXT);
  return head(transform(nn_input("x", NN_I32, rows, length), (Context){.positions = nn_arange(length)}));
}

// y has the token after each of x, or -100 where there is nothing to learn.
static nn_tensor score(void) {
  nn_tensor logits = read_texts();
  nn_tensor y = nn_input("y", NN_I32, nn_dim_of(logits, 0), nn_dim_of(logits, 1));
  nn_tensor loss = nn_cross_entropy(nn_flatten(logits, .end_dim = 1), nn_flatten(y));
  nn_output("loss", loss);
  return loss;
}

NN_FUNCTION(train_step) { nn_adamw("opt", score(), .lr = 3e-4, .weight_decay = 0, .clip_norm = 1); }

NN_FUNCTION(eval_step) { score(); }

NN_FUNCTION(predict) { nn_output("logits", read_texts()); }

// Draws the next token from the last one's features. A temperature of 0 takes the likeliest.
static void sample(nn_tensor last, nn_tensor temperature) {
  nn_tensor logits = nn_flatten(head(last));
  nn_tensor drawn = nn_categorical("tokens", nn_div(logits, nn_maximum(temperature, 1e-6)));
  nn_output("token", nn_where(nn_gt(temperature, 0), drawn, nn_argmax(logits)));
  nn_output("logits", logits);
}

// Starts a text with the prompt x.
NN_FUNCTION(prefill) {
  nn_dim length = nn_dynamic("length", CONTEXT);
  nn_tensor x = nn_reshape(nn_input("x", NN_I32, length), 1, length), temperature = nn_input("temperature", NN_F32);
  sample(nn_narrow(transform(x, (Context){nn_arange(length), FILLS_CACHE, length}), 1, -1, 1), temperature);
}

// Adds the token x to the text, which then has that length.
NN_FUNCTION(decode) {
  nn_dim length = nn_dynamic("length", CONTEXT);
  nn_tensor x = nn_reshape(nn_input("x", NN_I32), 1, 1), temperature = nn_input("temperature", NN_F32);
  nn_tensor position = nn_sub(nn_add(nn_arange(1), length), 1);
  sample(transform(x, (Context){position, READS_CACHE, length}), temperature);
}

// The text of adapter_config.json, which peft reads beside the adapters.
NN_FUNCTION(adapter_config) {
  const char *json = nn_name("{\"peft_type\": \"LORA\", \"task_type\": \"CAUSAL_LM\", \"r\": %d, \"lora_alpha\": %g, "
                             "\"target_modules\": \".*[.](%s)\"}\n",
                             LORA_RANK, (double)LORA_ALPHA, LORA_LAYERS);
  nn_output("json", nn_constant((const uint8_t *)json, NN_U8, strlen(json)));
}
