// A recurrent network that follows several time series of any length, a few steps to a call.
#include <nncc/model.h>

#ifndef BATCH // the series; every call has them all, since the shape of a variable cannot follow the rows
#define BATCH 16
#endif
#ifndef STEPS // in a call; a gradient goes back no further
#define STEPS 16
#endif
#ifndef FEATURES
#define FEATURES 1
#endif
#ifndef HIDDEN
#define HIDDEN 64
#endif

// Gives an estimate for each step of x. It starts from the state that the last call left, and leaves its own.
static nn_tensor follow(nn_tensor x) {
  nn_tensor hidden = nn_state("hidden", nn_zeros(BATCH, HIDDEN));
  NN_LOOP (t, STEPS, &hidden)
    hidden = nn_gru_cell("gru", nn_select(x, 1, t), hidden);
  nn_assign("hidden", hidden);
  return nn_linear("fc", nn_history(hidden, 1), FEATURES);
}

NN_FUNCTION(train_step) {
  nn_tensor x = nn_input("x", NN_F32, BATCH, STEPS, FEATURES);
  nn_tensor y = nn_input("y", NN_F32, BATCH, STEPS, FEATURES);

  nn_tensor loss = nn_mse_loss(follow(x), y);
  nn_adam("opt", loss, .lr = 0.01, .clip_norm = 1);
  nn_output("loss", loss);
}

NN_FUNCTION(predict) { nn_output("y", follow(nn_input("x", NN_F32, BATCH, STEPS, FEATURES))); }

// For the start of new series
NN_FUNCTION(reset) { nn_assign("hidden", 0); }
