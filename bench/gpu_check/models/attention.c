// Causal attention with its gradients. A function's name gives the batch, the heads, the length and a head's width.
#include <nncc/model.h>

#ifdef CHECKED

// The lengths are no multiples of a tile.
static void output_with_gradients(int heads, int queries, int keys, int width, bool is_causal) {
  nn_dim rows = nn_batch(2);
  nn_tensor q = nn_input("q", NN_F32, rows, heads, queries, width);
  nn_tensor k = nn_input("k", NN_F32, rows, heads, keys, width);
  nn_tensor v = nn_input("v", NN_F32, rows, heads, keys, width);
  nn_tensor upstream = nn_input("upstream", NN_F32, rows, heads, queries, width);
  nn_tensor y = nn_scaled_dot_product_attention(nn_sub(q, 0.5), nn_mul(nn_sub(k, 0.5), 8), nn_sub(v, 0.5),
                                                .is_causal = is_causal);
  nn_tensor total = nn_sum(nn_mul(y, nn_sub(upstream, 0.5)));
  nn_output("y", y);
  nn_output("dq", nn_grad(total, q));
  nn_output("dk", nn_grad(total, k));
  nn_output("dv", nn_grad(total, v));
}

NN_FUNCTION(causal) { output_with_gradients(1, 150, 150, 64, true); }
NN_FUNCTION(crossed) { output_with_gradients(2, 37, 90, 24, false); }

#else

// All its tensors are variables, so that they stay on the device.
static void keep_gradients(const char *name, int batch, int heads, int length, int width) {
  nn_tensor operands[4];
  for (int i = 0; i < 4; i++)
    operands[i] = nn_param(nn_name("%s.%d", name, i), nn_randn("operands", batch, heads, length, width));
  nn_tensor y = nn_scaled_dot_product_attention(operands[0], operands[1], operands[2], .is_causal = true);
  nn_tensor total = nn_sum(nn_mul(y, operands[3]));
  for (int i = 0; i < 3; i++) {
    nn_state(nn_name("%s.gradient%d", name, i), nn_zeros(batch, heads, length, width));
    nn_assign(nn_name("%s.gradient%d", name, i), nn_grad(total, operands[i]));
  }
}

#define ATTENTION(batch, heads, length, width)                                                                         \
  NN_FUNCTION(attention_##batch##_##heads##_##length##_##width) {                                                      \
    keep_gradients(#batch "x" #heads "x" #length "x" #width, batch, heads, length, width);                             \
  }

#ifdef TOKEN_SIZES
ATTENTION(1, 1, 64, 16)
#else
ATTENTION(8, 12, 1024, 64)
ATTENTION(1, 12, 8192, 64)
ATTENTION(4, 16, 2048, 128)
#endif

#endif
