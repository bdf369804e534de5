// Steps are counted in stretches. After some in the usual way come two in the other: one for the data to move between
// the caches, and one that is timed. The longer the usual way wins, the rarer the trials.
#include "tuner.h"

enum {
  STRETCH_TICKS = 1000000,
  FIRST_WAIT = 32,
  SHORT_WAIT = 8,
  LONG_WAIT = 512,
  MOST_WAIT = 16384,
  TRIAL_STRETCHES = 2
};

// Of the time, for trials of one thread.
static const double TRIAL_BUDGET = 0.01;

// A tie goes to one thread, which leaves the other cores free.
static double price(Timing tally, bool alone) { return (double)tally.ticks / (double)tally.rows * (alone ? 1 : 1.02); }

static int wait_of(const Gauge *gauge) { return gauge->wait ? gauge->wait : FIRST_WAIT; }

// With many threads a step on one is costly, and is put off until it hardly counts. A costly trial of the threads only
// means that the machine was busy, which may soon pass.
static int next_wait(const Gauge *gauge) {
  int wait = wait_of(gauge) < LONG_WAIT ? 2 * wait_of(gauge) : LONG_WAIT;
  double stretch_ticks = (double)gauge->usual.ticks / (wait_of(gauge) - 1);
  double wasted = (double)gauge->recent.ticks - (double)gauge->recent.rows * price(gauge->usual, true);
  double affordable = TRIAL_STRETCHES * wasted / stretch_ticks / TRIAL_BUDGET;
  return gauge->alone && affordable > wait ? (int)(affordable < MOST_WAIT ? affordable : MOST_WAIT) : wait;
}

static void end_trial(Gauge *gauge) {
  if (price(gauge->recent, gauge->alone) < price(gauge->usual, !gauge->alone)) {
    gauge->wait = SHORT_WAIT; // in case it won by chance
  } else {
    gauge->wait = next_wait(gauge);
    gauge->alone = !gauge->alone;
  }
  gauge->stretch = 0;
  gauge->usual = (Timing){0};
}

void gauge_step(Gauge *gauge, uint64_t ticks, int64_t rows) {
  gauge->recent.ticks += ticks;
  gauge->recent.rows += rows > 0 ? rows : 1;
  if (gauge->recent.ticks < STRETCH_TICKS)
    return;
  int wait = wait_of(gauge), stretch = ++gauge->stretch;
  if (stretch > 1 && stretch <= wait) { // the first pays for page faults, or for the trial before it
    gauge->usual.ticks += gauge->recent.ticks;
    gauge->usual.rows += gauge->recent.rows;
  }
  if (stretch == wait)
    gauge->alone = !gauge->alone;
  else if (stretch == wait + TRIAL_STRETCHES)
    end_trial(gauge);
  gauge->recent = (Timing){0};
}
