// Steps are timed in windows of about a million ticks. After an interval of some windows on the current thread count
// comes a trial of the other count, and the faster one is kept. Each trial that loses doubles the interval.
#include "tuner.h"

enum {
  WINDOW_TICKS = 1000000,
  TRIAL_WINDOWS = 2, // one for the data to move between the caches, and one that is timed
  FIRST_INTERVAL = 32,
  SHORT_INTERVAL = 8,  // after a switch
  LONG_INTERVAL = 512, // where the doubling stops
  MOST_INTERVAL = 16384,
};

// The share of the time that trials of one thread may waste.
static const double TRIAL_BUDGET = 0.01;

// A near tie goes to one thread, which leaves the other cores free.
static const double THREADED_PENALTY = 1.02;

static double unit_cost(Timing timing, bool alone) {
  return (double)timing.ticks / timing.work * (alone ? 1 : THREADED_PENALTY);
}

static int interval_of(const ThreadTuner *tuner) { return tuner->interval ? tuner->interval : FIRST_INTERVAL; }

// With many threads, a trial of one is costly, so the interval grows until trials fit the budget. A costly trial of all
// threads only means that the machine was busy, which may soon pass.
static int next_interval(const ThreadTuner *tuner) {
  int interval = interval_of(tuner) < LONG_INTERVAL ? 2 * interval_of(tuner) : LONG_INTERVAL;
  double window_ticks = (double)tuner->baseline.ticks / (interval_of(tuner) - 1);
  double wasted = (double)tuner->window.ticks - tuner->window.work * unit_cost(tuner->baseline, true);
  double affordable = TRIAL_WINDOWS * wasted / window_ticks / TRIAL_BUDGET;
  return tuner->alone && affordable > interval ? (int)(affordable < MOST_INTERVAL ? affordable : MOST_INTERVAL)
                                               : interval;
}

static void end_trial(ThreadTuner *tuner) {
  if (unit_cost(tuner->window, tuner->alone) < unit_cost(tuner->baseline, !tuner->alone)) {
    tuner->interval = SHORT_INTERVAL; // in case it won by chance
  } else {
    tuner->interval = next_interval(tuner);
    tuner->alone = !tuner->alone;
  }
  tuner->windows = 0;
  tuner->baseline = (Timing){0};
}

void record_step_time(ThreadTuner *tuner, uint64_t ticks, double work) {
  tuner->window.ticks += ticks;
  tuner->window.work += work;
  if (tuner->window.ticks < WINDOW_TICKS)
    return;
  int interval = interval_of(tuner), windows = ++tuner->windows;
  if (windows > 1 && windows <= interval) { // the first pays for page faults, or for the trial before it
    tuner->baseline.ticks += tuner->window.ticks;
    tuner->baseline.work += tuner->window.work;
  }
  if (windows == interval)
    tuner->alone = !tuner->alone;
  else if (windows == interval + TRIAL_WINDOWS)
    end_trial(tuner);
  tuner->window = (Timing){0};
}
