// Learns the torque that a motor loses to friction, from its speed and its temperature. The first layer is frozen, and
// has its values from this file, so it stays in flash. With -weights, a layer trained elsewhere would too.
#include <nncc/model.h>

enum { INPUTS = 2, FEATURES = 48, HIDDEN = 16, BATCH = 4 };

// Soft thresholds, spread evenly over the range of each input in turn.
static nn_tensor features(nn_tensor x) {
  float weight[FEATURES][INPUTS] = {0}, bias[FEATURES];
  for (int f = 0; f < FEATURES; f++) {
    weight[f][f % INPUTS] = 6;
    bias[f] = 12.0f * (float)f / FEATURES - 6;
  }
  nn_tensor w = nn_param("features.weight", nn_constant(weight, NN_F32, FEATURES, INPUTS));
  nn_tensor b = nn_param("features.bias", nn_constant(bias, NN_F32, FEATURES));
  return nn_tanh(nn_add(nn_matmul(x, nn_transpose(w, 0, 1)), b));
}

static nn_tensor torque(nn_tensor x) {
  nn_freeze("features.*");
  return nn_linear("fc2", nn_relu(nn_linear("fc1", features(x), HIDDEN)), 1);
}

NN_FUNCTION(learn) {
  nn_tensor x = nn_input("x", NN_F32, BATCH, INPUTS), measured = nn_input("measured", NN_F32, BATCH, 1);
  nn_adam("opt", nn_mse_loss(torque(x), measured), .lr = 2e-3);
}

NN_FUNCTION(predict) { nn_output("torque", torque(nn_input("x", NN_F32, 1, INPUTS))); }
