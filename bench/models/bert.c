// A small BERT that classifies texts: 4 layers of width 256, with 4 heads and 1024 inside. Its length varies up to 128,
// or is fixed by -DLENGTH=N.
#include <nncc/model.h>

#ifndef ROWS
#define ROWS 1
#endif

enum { VOCABULARY = 1000, LIMIT = 128, LAYERS = 4, WIDTH = 256, HEADS = 4, INSIDE = 1024, CLASSES = 2 };

static nn_tensor read_tokens(void) {
#ifdef LENGTH
  return nn_input("tokens", NN_I32, nn_batch(ROWS), LENGTH);
#else
  return nn_input("tokens", NN_I32, nn_batch(ROWS), nn_dynamic("length", LIMIT));
#endif
}

static nn_tensor heads_of(const char *name, nn_tensor x) {
  nn_tensor y = nn_reshape(nn_linear(name, x, WIDTH), nn_dim_of(x, 0), nn_dim_of(x, 1), HEADS, WIDTH / HEADS);
  return nn_transpose(y, 1, 2);
}

static nn_tensor layer(int number, nn_tensor x) {
  nn_tensor query = heads_of(nn_name("layers.%d.query", number), x);
  nn_tensor key = heads_of(nn_name("layers.%d.key", number), x);
  nn_tensor value = heads_of(nn_name("layers.%d.value", number), x);
  nn_tensor mixed = nn_flatten(nn_transpose(nn_scaled_dot_product_attention(query, key, value), 1, 2), .start_dim = 2);
  x = nn_add(x, nn_linear(nn_name("layers.%d.mix", number), mixed, WIDTH));
  x = nn_layer_norm(nn_name("layers.%d.norm1", number), x);
  nn_tensor inside = nn_gelu(nn_linear(nn_name("layers.%d.up", number), x, INSIDE));
  x = nn_add(x, nn_linear(nn_name("layers.%d.down", number), inside, WIDTH));
  return nn_layer_norm(nn_name("layers.%d.norm2", number), x);
}

static nn_tensor classify(nn_tensor tokens) {
  nn_tensor x = nn_embedding("words", tokens, VOCABULARY, WIDTH);
  x = nn_layer_norm("norm", nn_add(x, nn_embedding("positions", nn_arange(nn_dim_of(tokens, 1)), LIMIT, WIDTH)));
  for (int number = 0; number < LAYERS; number++)
    x = layer(number, x);
  return nn_linear("head", nn_tanh(nn_linear("pooler", nn_squeeze(nn_narrow(x, 1, 0, 1), .dim = 1), WIDTH)), CLASSES);
}

NN_FUNCTION(predict) { nn_output("logits", classify(read_tokens())); }

NN_FUNCTION(train_step) {
  nn_tensor logits = classify(read_tokens());
  nn_tensor loss = nn_cross_entropy(logits, nn_input("labels", NN_I32, nn_batch(ROWS)));
  nn_adamw("opt", loss, .lr = 1e-4);
  nn_output("loss", loss);
}
