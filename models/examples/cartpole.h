// CartPole-v1, and the steps in which ppo.c learns it. cartpole.c and browser/page.c both run them.
#ifndef CARTPOLE_H
#define CARTPOLE_H

#include "ppo.h"
#include "uniform.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIME_LIMIT = 500, ROLLOUT = 1024, STREAK = 30 };

// The simulation

typedef struct {
  double x, speed, angle, spin;
  int steps;
} Cart;

static double near_zero(void) { return 0.1 * uniform() - 0.05; }

static Cart new_cart(void) {
  Cart cart = {0};
  cart.x = near_zero();
  cart.speed = near_zero();
  cart.angle = near_zero();
  cart.spin = near_zero();
  return cart;
}

// Action 0 pushes left, and 1 right. The equations are those of Barto, Sutton and Anderson (1983), without friction.
static void push(Cart *cart, int32_t action) {
  const double gravity = 9.8, pole_mass = 0.1, total_mass = 1.1, half_length = 0.5, seconds = 0.02;
  double force = action ? 10 : -10, sine = sin(cart->angle), cosine = cos(cart->angle);
  double shove = (force + pole_mass * half_length * cart->spin * cart->spin * sine) / total_mass;
  double turn =
      (gravity * sine - cosine * shove) / (half_length * (4.0 / 3 - pole_mass * cosine * cosine / total_mass));
  cart->x += seconds * cart->speed;
  cart->speed += seconds * (shove - pole_mass * half_length * turn * cosine / total_mass);
  cart->angle += seconds * cart->spin;
  cart->spin += seconds * turn;
  cart->steps++;
}

static bool has_failed(const Cart *cart) { return fabs(cart->x) > 2.4 || fabs(cart->angle) > 12 * M_PI / 180; }
static bool is_over(const Cart *cart) { return has_failed(cart) || cart->steps == TIME_LIMIT; }

static void observe(const Cart *cart, float obs[4]) {
  obs[0] = cart->x;
  obs[1] = cart->speed;
  obs[2] = cart->angle;
  obs[3] = cart->spin;
}

// The learner

typedef struct {
  float obs[ROLLOUT][4], next_obs[ROLLOUT][4], reward[ROLLOUT], done[ROLLOUT];
  int32_t action[ROLLOUT];
} Rollout;

static void check(nncc_status status) {
  if (status != NNCC_OK) {
    fprintf(stderr, "cartpole: %s\n", nncc_error());
    exit(1);
  }
}

static int32_t choose_action(nncc_model *model, const Cart *cart) {
  float obs[4], chances[2];
  observe(cart, obs);
  check(ppo_policy(model, 1, obs, chances));
  return uniform() < chances[1];
}

typedef struct {
  int streak;      // the episodes in a row that have lasted to the time limit
  int last_length; // of an episode
} Record;

// Fills a rollout.
static void play(nncc_model *model, Cart *cart, Rollout *rollout, Record *record) {
  for (int t = 0; t < ROLLOUT; t++) {
    observe(cart, rollout->obs[t]);
    rollout->action[t] = choose_action(model, cart);
    push(cart, rollout->action[t]);
    observe(cart, rollout->next_obs[t]);
    rollout->reward[t] = 0.05f;          // the task's 1, scaled so that values are of a size that is quick to learn
    rollout->done[t] = has_failed(cart); // running out of time is not the policy's fault
    if (is_over(cart)) {
      *record = (Record){has_failed(cart) ? 0 : record->streak + 1, cart->steps};
      *cart = new_cart();
    }
  }
}

static void learn(nncc_model *model, const Rollout *rollout) {
  float logp[ROLLOUT], advantage[ROLLOUT], returns[ROLLOUT];
  check(ppo_advantages(model, ROLLOUT, rollout->obs[0], rollout->action, rollout->reward, rollout->next_obs[0],
                       rollout->done, logp, advantage, returns));

  const void *inputs[] = {rollout->obs, rollout->action, logp, advantage, returns};
  nncc_run_options options = NNCC_RUN_OPTIONS_INIT;
  options.epochs = 4;
  options.shuffle = 1;
  check(nncc_fit(model, "train_step", ROLLOUT, inputs, 5, &options, NULL));
}

#endif
