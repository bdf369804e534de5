// GPT-2, with the names and layouts of its published weights. By default it is small, and its tokens are bytes.
#include <nncc/model.h>

#ifndef BATCH
#define BATCH 16
#endif
#ifndef LAYERS
#define LAYERS 4
#endif
#ifndef WIDTH
#define WIDTH 128
#endif
#ifndef HEADS
#define HEADS 4
#endif
#ifndef VOCABULARY
#define VOCABULARY 256
#endif
#ifndef CONTEXT // the tokens in a row
#define CONTEXT 64
#endif
#ifndef POSITIONS // published weights may have more than one cares to compute with
#define POSITIONS CONTEXT
#endif
#ifndef ROOT // what every name starts with; some published files have ""
#define ROOT "transformer."
#endif
#ifndef LORA_RANK // if not 0, adapters of this rank are all that is trained
#define LORA_RANK 0
#endif
#ifndef ADAM_EPS
#define ADAM_EPS 1e-8
#endif

_Static_assert(WIDTH % HEADS == 0, "HEADS must divide WIDTH");
_Static_assert(CONTEXT <= POSITIONS, "CONTEXT must not exceed POSITIONS");

static nn_tensor matrix(const char *layer, int64_t height, int64_t width) {
  return nn_param(nn_name("%s.weight", layer), nn_mul(nn_randn("weights", height, width), 0.02));
}

static nn_tensor token_table(void) { return matrix(ROOT "wte", VOCABULARY, WIDTH); }

// Not nn_linear or nn_lora_linear, because GPT-2 stores a weight as [in, out].
static nn_tensor linear(const char *parent, const char *member, nn_tensor x, int out) {
  const char *name = nn_name("%s.%s", parent, member);
  nn_tensor y = nn_matmul(x, matrix(name, nn_size(x, -1), out));
  y = nn_add(y, nn_param(nn_name("%s.bias", name), nn_zeros(out)));
  if (!LORA_RANK)
    return y;
  nn_tensor down = nn_linear(nn_name("%s.lora_A", name), x, LORA_RANK, .bias = false);
  nn_tensor up = nn_param(nn_name("%s.lora_B.weight", name), nn_zeros(out, LORA_RANK));
  return nn_add(y, nn_matmul(down, nn_transpose(up, 0, 1)));
}

// One third of [rows, CONTEXT, 3 * WIDTH], as [rows, HEADS, CONTEXT, WIDTH / HEADS]
static nn_tensor heads(nn_tensor qkv, int third) {
  nn_tensor x = nn_narrow(qkv, 2, third * WIDTH, WIDTH);
  return nn_transpose(nn_reshape(x, nn_dim_of(x, 0), CONTEXT, HEADS, WIDTH / HEADS), 1, 2);
}

static nn_tensor attend(const char *block, nn_tensor x) {
  nn_tensor qkv = linear(block, "attn.c_attn", x, 3 * WIDTH);
  nn_tensor mixed = nn_scaled_dot_product_attention(heads(qkv, 0), heads(qkv, 1), heads(qkv, 2), .is_causal = true);
  return linear(block, "attn.c_proj", nn_flatten(nn_transpose(mixed, 1, 2), .start_dim = 2), WIDTH);
}

static nn_tensor feed_forward(const char *block, nn_tensor x) {
  x = nn_gelu(linear(block, "mlp.c_fc", x, 4 * WIDTH), .approximate = "tanh");
  return linear(block, "mlp.c_proj", x, WIDTH);
}

// From [rows, CONTEXT] to [rows, CONTEXT, WIDTH]
static nn_tensor transform(nn_tensor tokens) {
  nn_ignore_keys(ROOT "h.*.attn.bias," ROOT "h.*.attn.masked_bias"); // published files hold the causal mask
  token_table(); // declared first, so that it starts smaller than nn_embedding would have it
  nn_tensor x = nn_embedding(ROOT "wte", tokens, VOCABULARY, WIDTH);
  x = nn_add(x, nn_narrow(matrix(ROOT "wpe", POSITIONS, WIDTH), 0, 0, CONTEXT));
  for (int layer = 0; layer < LAYERS; layer++) {
    const char *block = nn_name(ROOT "h.%d", layer);
    x = nn_add(x, attend(block, nn_layer_norm(nn_name("%s.ln_1", block), x)));
    x = nn_add(x, feed_forward(block, nn_layer_norm(nn_name("%s.ln_2", block), x)));
  }
  return nn_layer_norm(ROOT "ln_f", x);
}

// The head is tied: it has the embedding's weights.
static nn_tensor logits_of(nn_tensor x) { return nn_matmul(x, nn_transpose(token_table(), 0, 1)); }

// Declares the arguments that training and evaluation share, and returns the loss. y has the token after each of x.
static nn_tensor score(void) {
  nn_dim rows = nn_batch(BATCH);
  nn_tensor x = nn_input("x", NN_I32, rows, CONTEXT);
  nn_tensor y = nn_input("y", NN_I32, rows, CONTEXT);

  nn_tensor loss = nn_cross_entropy(nn_flatten(logits_of(transform(x)), .end_dim = 1), nn_flatten(y));
  nn_output("loss", loss);
  return loss;
}

NN_FUNCTION(train_step) {
  nn_tensor loss = score();
  if (LORA_RANK)
    nn_freeze("!*.lora_*");
  nn_adamw("opt", loss, .lr = 1e-3, .eps = ADAM_EPS, .weight_decay = 0.01, .no_decay = "*.bias,*.ln_*", .clip_norm = 1);
}

NN_FUNCTION(eval_step) { score(); }

NN_FUNCTION(predict) { nn_output("logits", logits_of(transform(nn_input("x", NN_I32, nn_batch(BATCH), CONTEXT)))); }

// Draws the token that follows x[last]; later ones have no effect. A temperature of 0 takes the likeliest.
NN_FUNCTION(sample) {
  nn_tensor x = nn_input("x", NN_I32, 1, CONTEXT);
  nn_tensor last = nn_input("last", NN_I32, 1);
  nn_tensor temperature = nn_input("temperature", NN_F32);

  nn_tensor logits = nn_flatten(logits_of(nn_index_select(transform(x), 1, last)));
  nn_output("token", nn_categorical("tokens", nn_div(logits, nn_maximum(temperature, 1e-6))));
}
