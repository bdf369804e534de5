// Products and convolutions of small whole numbers, with their gradients. Every sum is exact in f32, in any order and
// on tensor cores too, so at 16 bits two targets must still agree to the last bit. Compile with -precision.
#include <nncc/model.h>

// From (0, 1) to the whole numbers from -4 to 3.
static nn_tensor whole(nn_tensor x) { return nn_sub(nn_cast(nn_cast(nn_mul(x, 8), NN_I32), NN_F32), 4); }

#define WHOLE_INPUT(name, ...) whole(nn_input(name, NN_F32, __VA_ARGS__))
#define WHOLE_WEIGHT(name, ...) nn_param(name, whole(nn_rand(name, __VA_ARGS__)))

static void output_with_gradients(nn_tensor y, nn_tensor upstream, nn_tensor x, nn_tensor w) {
  nn_tensor total = nn_sum(nn_mul(y, upstream));
  nn_output("y", y);
  nn_output("dx", nn_grad(total, x));
  nn_output("dw", nn_grad(total, w));
}

static void linear(const char *layer, int batch, int in, int out) {
  nn_dim rows = nn_batch(batch);
  nn_tensor x = WHOLE_INPUT("x", rows, in), w = WHOLE_WEIGHT(nn_name("%s.weight", layer), out, in);
  output_with_gradients(nn_linear(layer, x, out, .bias = false), WHOLE_INPUT("upstream", rows, out), x, w);
}

#ifdef LARGE // for the widest tiles, several rounds of every stage, and more blocks than a card runs at once

NN_FUNCTION(whole_tiles) { linear("wide", 2048, 512, 1280); }
NN_FUNCTION(ragged_tiles) { linear("odd", 1001, 264, 1531); }

#else

NN_FUNCTION(whole_tiles) { linear("wide", 128, 256, 128); }

// No row starts on 16 bytes, and every tile has a remainder.
NN_FUNCTION(ragged_tiles) { linear("odd", 77, 203, 139); }

NN_FUNCTION(batched) {
  nn_dim rows = nn_batch(3);
  nn_tensor x = WHOLE_INPUT("x", rows, 72, 88), w = WHOLE_INPUT("w", rows, 88, 104);
  output_with_gradients(nn_matmul(x, w), WHOLE_INPUT("upstream", rows, 72, 104), x, w);
}

NN_FUNCTION(convolution) {
  nn_dim rows = nn_batch(8);
  nn_tensor x = WHOLE_INPUT("x", rows, 16, 13, 13), w = WHOLE_WEIGHT("conv.weight", 32, 16, 3, 3);
  nn_tensor y = nn_conv2d("conv", x, 32, 3, .stride = 2, .padding = 1, .bias = false);
  output_with_gradients(y, WHOLE_INPUT("upstream", rows, 32, 7, 7), x, w);
}

#endif
