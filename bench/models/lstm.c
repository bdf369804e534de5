// An LSTM that is trained on its last state: as a loop, or with -DUNROLLED as one cell for each step.
#include <nncc/model.h>

#ifndef STEPS
#define STEPS 200
#endif
#ifndef BATCH
#define BATCH 32
#endif
#ifndef WIDTH
#define WIDTH 64
#endif

static nn_tensor last_state(nn_tensor x) {
#ifdef UNROLLED
  nn_tensor zeros = nn_zeros(nn_dim_of(x, 0), WIDTH);
  nn_lstm_state state = {zeros, zeros};
  for (int t = 0; t < STEPS; t++)
    state = nn_lstm_cell("lstm", nn_select(x, 1, t), state.h, state.c);
  return state.h;
#else
  return nn_select(nn_lstm("lstm", x, WIDTH, .batch_first = true).h, 0, 0);
#endif
}

NN_FUNCTION(train_step) {
  nn_dim rows = nn_batch(BATCH);
  nn_tensor x = nn_input("x", NN_F32, rows, STEPS, WIDTH), y = nn_input("y", NN_F32, rows, WIDTH);
  nn_tensor loss = nn_mse_loss(last_state(x), y);
  nn_adam("opt", loss);
  nn_output("loss", loss);
}
