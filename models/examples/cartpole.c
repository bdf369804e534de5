// Learns to balance a pole on a cart, with the functions of ppo.c inside a simulation loop. The task is CartPole-v1,
// which counts as solved at a mean return of 475 over 100 episodes.
//
//     nncc ../ppo.c -o ppo.o
//     cc -O2 cartpole.c ppo.o $(pkg-config --cflags --libs nncc) -lm -o cartpole
//     ./cartpole [SEED]
#include "cartpole.h"

enum { MAX_ROLLOUTS = 1000, TEST_EPISODES = 100 };

static double mean_return(nncc_model *model) {
  double steps = 0;
  for (int episode = 0; episode < TEST_EPISODES; episode++) {
    Cart cart = new_cart();
    while (!is_over(&cart))
      push(&cart, choose_action(model, &cart));
    steps += cart.steps;
  }
  return steps / TEST_EPISODES;
}

int main(int argc, char **argv) {
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
  seed_uniform(options.seed);
  nncc_model *model;
  check(nncc_create(&ppo_program, &options, &model));

  static Rollout rollout;
  Cart cart = new_cart();
  Record record = {0};
  int rollouts = 0;
  while (rollouts < MAX_ROLLOUTS && record.streak < STREAK) {
    if (rollouts > 0)
      learn(model, &rollout);
    play(model, &cart, &rollout, &record);
    rollouts++;
  }

  double score = mean_return(model);
  printf("mean return %.1f over %d new episodes, after %d steps of training\n", score, TEST_EPISODES,
         rollouts * ROLLOUT);
  nncc_close(model);
  return score >= 475 ? 0 : 1;
}
