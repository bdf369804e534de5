// Steps are counted in stretches. After some in the usual way come two in the other: one for the data to move between
// the caches, and one that is timed. The longer the usual way wins, the rarer the trials.
#include "gauge.h"

enum { STRETCH_TICKS = 1000000, FIRST_WAIT = 8, MOST_DOUBLINGS = 6 };

// A tie goes to one thread, which leaves the other cores free.
static double price(Tally tally, bool alone) { return (double)tally.ticks / (double)tally.rows * (alone ? 1 : 1.02); }

static void end_trial(Gauge *gauge) {
  if (price(gauge->recent, gauge->alone) < price(gauge->usual, !gauge->alone)) {
    gauge->wins = 0;
  } else {
    gauge->alone = !gauge->alone;
    gauge->wins += gauge->wins < MOST_DOUBLINGS;
  }
  gauge->stretch = 0;
  gauge->usual = (Tally){0};
}

void gauge_step(Gauge *gauge, uint64_t ticks, int64_t rows) {
  gauge->recent.ticks += ticks;
  gauge->recent.rows += rows > 0 ? rows : 1;
  if (gauge->recent.ticks < STRETCH_TICKS)
    return;
  int wait = FIRST_WAIT << gauge->wins, stretch = ++gauge->stretch;
  if (stretch > 1 && stretch <= wait) { // the first pays for page faults, or for the trial before it
    gauge->usual.ticks += gauge->recent.ticks;
    gauge->usual.rows += gauge->recent.rows;
  }
  if (stretch == wait)
    gauge->alone = !gauge->alone;
  else if (stretch == wait + 2)
    end_trial(gauge);
  gauge->recent = (Tally){0};
}
