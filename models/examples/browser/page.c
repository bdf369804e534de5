// What cartpole.html calls. One cart trains, and another is shown.
#include "../cartpole.h"

static nncc_model *model;
static Cart learner, shown;
static Record record;

void start(int seed) {
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = (uint64_t)seed;
  seed_uniform(seed);
  nncc_close(model);
  check(nncc_create(&ppo_program, &options, &model));
  learner = new_cart();
  shown = new_cart();
  record = (Record){0};
}

// Plays one rollout and learns from it. Gives the length of its last episode.
int train(void) {
  static Rollout rollout;
  play(model, &learner, &rollout, &record);
  learn(model, &rollout);
  return record.last_length;
}

bool is_solved(void) { return record.streak >= STREAK; }

// Takes one step of the cart that is shown, whose first and third doubles are its place and its pole's angle.
const Cart *move_cart(void) {
  if (is_over(&shown))
    shown = new_cart();
  push(&shown, choose_action(model, &shown));
  return &shown;
}
