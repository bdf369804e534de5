// A residual network for colour images, with torchvision's names for the parts of a block.
#include <nncc/model.h>

#ifndef BATCH
#define BATCH 32
#endif
#ifndef CHANNELS
#define CHANNELS 32
#endif
#ifndef SIDE
#define SIDE 32
#endif

static nn_tensor convolve(const char *name, nn_tensor x, int channels, int kernel, int stride) {
  return nn_conv2d(name, x, channels, kernel, .stride = stride, .padding = kernel / 2, .bias = false);
}

static nn_tensor block(const char *name, nn_tensor x, int channels, int stride, bool training) {
  nn_tensor y = convolve(nn_name("%s.conv1", name), x, channels, 3, stride);
  y = nn_relu(nn_batch_norm(nn_name("%s.bn1", name), y, .training = training));
  y = convolve(nn_name("%s.conv2", name), y, channels, 3, 1);
  y = nn_batch_norm(nn_name("%s.bn2", name), y, .training = training);
  if (stride > 1) { // the shortcut has to change shape too
    x = convolve(nn_name("%s.downsample.0", name), x, channels, 1, stride);
    x = nn_batch_norm(nn_name("%s.downsample.1", name), x, .training = training);
  }
  return nn_relu(nn_add(x, y));
}

static nn_tensor classify(nn_tensor x, bool training) {
  x = nn_relu(nn_batch_norm("bn1", convolve("conv1", x, CHANNELS, 3, 1), .training = training));
  x = block("layer1", x, CHANNELS, 1, training);     // [rows, 32, 32, 32]
  x = block("layer2", x, 2 * CHANNELS, 2, training); // [rows, 64, 16, 16]
  x = block("layer3", x, 4 * CHANNELS, 2, training); // [rows, 128, 8, 8]
  return nn_linear("fc", nn_mean(x, .dims = NN_DIMS(2, 3)), 10);
}

// Declares the arguments that training and evaluation share, and returns the loss.
static nn_tensor score(bool training) {
  nn_dim rows = nn_batch(BATCH);
  nn_tensor x = nn_input("x", NN_F32, rows, 3, SIDE, SIDE);
  nn_tensor y = nn_input("y", NN_I32, rows);

  nn_tensor loss = nn_cross_entropy(classify(x, training), y);
  nn_output("loss", loss);
  return loss;
}

NN_FUNCTION(train_step) { nn_sgd("opt", score(true), .lr = 0.05, .momentum = 0.9, .weight_decay = 5e-4); }

NN_FUNCTION(eval_step) { score(false); }

NN_FUNCTION(predict) { nn_output("logits", classify(nn_input("x", NN_F32, nn_batch(BATCH), 3, SIDE, SIDE), false)); }
