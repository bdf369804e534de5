// A convolutional classifier of 28 by 28 images, given as bytes.
#include <nncc/model.h>

#ifndef BATCH
#define BATCH 64
#endif
#ifndef CHANNELS
#define CHANNELS 32
#endif
#ifndef DECAY_STEPS // three epochs of Fashion-MNIST
#define DECAY_STEPS (3 * 60000 / BATCH)
#endif

// Halves the image's height and width.
static nn_tensor stage(int number, nn_tensor x, int channels, bool training) {
  x = nn_conv2d(nn_name("conv%d", number), x, channels, 3, .padding = 1, .bias = false);
  x = nn_batch_norm(nn_name("bn%d", number), x, .training = training);
  return nn_max_pool2d(nn_relu(x), 2);
}

static nn_tensor classify(nn_tensor pixels, bool training) {
  nn_tensor x = stage(1, nn_div(pixels, 255), CHANNELS, training); // [rows, 32, 14, 14]
  x = stage(2, x, 2 * CHANNELS, training);                         // [rows, 64, 7, 7]
  x = nn_relu(nn_linear("fc1", nn_flatten(x, .start_dim = 1), 4 * CHANNELS));
  return nn_linear("fc2", x, 10);
}

// Declares the arguments that training and evaluation share, and returns the loss.
static nn_tensor score(bool training) {
  nn_dim rows = nn_batch(BATCH);
  nn_tensor x = nn_input("x", NN_U8, rows, 1, 28, 28);
  nn_tensor y = nn_input("y", NN_I32, rows);

  nn_tensor logits = classify(x, training);
  nn_tensor loss = nn_cross_entropy(logits, y);
  nn_output("loss", loss);
  nn_output("accuracy", nn_mean(nn_eq(nn_argmax(logits, .dim = 1), y)));
  return loss;
}

NN_FUNCTION(train_step) {
  nn_tensor decay = nn_cosine_decay(nn_read("opt.step"), DECAY_STEPS, .end_factor = 0.1);
  nn_adam("opt", score(true), .lr = 1e-3, .lr_scale = decay);
}

NN_FUNCTION(eval_step) { score(false); }

NN_FUNCTION(predict) { nn_output("logits", classify(nn_input("x", NN_U8, nn_batch(BATCH), 1, 28, 28), false)); }
