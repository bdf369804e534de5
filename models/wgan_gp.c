// A Wasserstein GAN of points in the plane. Its gradient penalty trains the critic through the gradient of a gradient.
#include <nncc/model.h>

#ifndef BATCH
#define BATCH 64
#endif
#ifndef HIDDEN
#define HIDDEN 64
#endif

static const double penalty_weight = 0.1; // 10 is usual for images

static nn_tensor generate(nn_dim rows) {
  nn_tensor h = nn_relu(nn_linear("g.fc1", nn_randn("z", rows, 4), HIDDEN));
  return nn_linear("g.fc3", nn_relu(nn_linear("g.fc2", h, HIDDEN)), 2);
}

static nn_tensor rate(nn_tensor x) {
  x = nn_silu(nn_linear("d.fc1", x, HIDDEN));
  x = nn_silu(nn_linear("d.fc2", x, HIDDEN));
  return nn_linear("d.fc3", x, 1, .bias = false); // only differences between ratings matter
}

// How far the critic's slope is from 1, somewhere between each real point and a generated one
static nn_tensor gradient_penalty(nn_tensor real, nn_tensor fake) {
  nn_tensor between = nn_add(real, nn_mul(nn_rand("mix", nn_dim_of(real, 0), 1), nn_sub(fake, real)));
  nn_tensor gradient = nn_grad(nn_sum(rate(between)), between);
  nn_tensor slope = nn_sqrt(nn_add(nn_sum(nn_square(gradient), .dim = 1), 1e-12));
  return nn_mse_loss(slope, 1);
}

NN_FUNCTION(train_step) {
  nn_dim rows = nn_batch(BATCH);
  nn_tensor real = nn_input("real", NN_F32, rows, 2);

  nn_tensor fake = generate(rows);
  nn_tensor penalty = gradient_penalty(real, fake);
  nn_tensor d_loss = nn_add(nn_mean(nn_sub(rate(fake), rate(real))), nn_mul(penalty_weight, penalty));
  nn_adam("d_opt", d_loss, .params = "d.*", .lr = 2e-3, .beta1 = 0.5, .beta2 = 0.9);

  nn_tensor g_loss = nn_neg(nn_mean(rate(fake))); // sees the updated critic
  nn_adam("g_opt", g_loss, .params = "g.*", .lr = 2e-4, .beta1 = 0.5, .beta2 = 0.9);

  nn_output("d_loss", d_loss);
  nn_output("g_loss", g_loss);
  nn_output("penalty", penalty);
}

NN_FUNCTION(sample) { nn_output("x", generate(nn_batch(1024))); }
