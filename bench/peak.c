#include "peak.h"

#include "clock.h"
#include "peak_loop.h"
#include "report.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const double pause_seconds = 0.005;

typedef struct {
  pthread_t thread;
  atomic_int *awaited; // threads that are not ready yet
  const char *processor;
  double flops, started, ended;
} Racer;

static void *race(void *argument) {
  Racer *racer = argument;
  atomic_fetch_sub(racer->awaited, 1);
  while (atomic_load(racer->awaited) > 0)
    sched_yield();
  racer->started = seconds_now();
  racer->flops = multiply_and_add(racer->processor);
  racer->ended = seconds_now();
  return NULL;
}

static bool measure_peak(int threads, const char *processor, double *flops_per_second) {
  Racer *racers = calloc((size_t)threads, sizeof *racers);
  if (!racers)
    return FAIL("out of memory for %d threads", threads);
  atomic_int awaited = threads;
  for (int k = 0; k < threads; k++)
    racers[k] = (Racer){.awaited = &awaited, .processor = processor};
  int running = 1, error = 0;
  while (running < threads && !error) {
    error = pthread_create(&racers[running].thread, NULL, race, &racers[running]);
    running += !error;
  }
  atomic_fetch_sub(&awaited, threads - running);
  race(&racers[0]);

  // From the first start to the last end, because threads that share a core do not add up.
  double started = racers[0].started, ended = racers[0].ended;
  for (int k = 1; k < running; k++) {
    pthread_join(racers[k].thread, NULL);
    started = fmin(started, racers[k].started);
    ended = fmax(ended, racers[k].ended);
  }
  *flops_per_second = racers[0].flops * threads / (ended - started);
  free(racers);
  return !error || FAIL("cannot start %d threads to measure the peak: %s", threads, strerror(error));
}

bool update_peak(Peak *peak, const nncc_model *model) {
  const nncc_model_info *info = nncc_info(model);
  if (info->device >= 0 || seconds_now() - peak->measured_at < pause_seconds)
    return true;
  double latest = 0;
  if (!measure_peak(info->threads, info->processor, &latest))
    return false;
  *peak = (Peak){fmax(peak->flops_per_second, latest), seconds_now()};
  return true;
}
