// The loop is assembly, so that the peak is the same with every compiler and its flags.
#include "peak.h"

#include "clock.h"
#include "report.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const double pause_seconds = 0.005;

// Two units with a latency of 4 or 5 cycles need 10 independent sums to stay busy.
enum { SUMS = 12, TURNS = 500000 };
#define EACH_SUM(instruction) ".irp sum, 0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr\n"

// clang-format off
#define MULTIPLY_ADD_LOOP(vector, factors, turns)                                                                      \
  __asm__ volatile("vmovups %1, %%" vector "15\n"                                                                      \
                   EACH_SUM("vmovaps %%" vector "15, %%" vector "\\sum")                                               \
                   ".p2align 6\n1:\n"                                                                                  \
                   EACH_SUM("vfmadd231ps %%" vector "15, %%" vector "15, %%" vector "\\sum")                           \
                   "dec %0\njnz 1b\nvzeroupper"                                                                        \
                   : "+r"(turns)                                                                                       \
                   : "m"(factors)                                                                                      \
                   : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",    \
                     "xmm11", "xmm15")
// clang-format on

static void multiply_and_add(int lanes) {
  float factors[16];
  for (int lane = 0; lane < 16; lane++)
    factors[lane] = 1 / (float)(lane + 3); // zeros would draw less power than real work, and might be clocked higher
  int64_t turns = TURNS;
  if (lanes == 16)
    MULTIPLY_ADD_LOOP("zmm", factors, turns);
  else
    MULTIPLY_ADD_LOOP("ymm", factors, turns);
}

typedef struct {
  pthread_t thread;
  atomic_int *awaited; // threads that are not ready yet
  int lanes;
  double started, ended;
} Racer;

static void *race(void *argument) {
  Racer *racer = argument;
  atomic_fetch_sub(racer->awaited, 1);
  while (atomic_load(racer->awaited) > 0)
    sched_yield();
  racer->started = seconds_now();
  multiply_and_add(racer->lanes);
  racer->ended = seconds_now();
  return NULL;
}

static bool measure_peak(int threads, int lanes, double *flops_per_second) {
  Racer *racers = calloc((size_t)threads, sizeof *racers);
  if (!racers)
    return FAIL("out of memory for %d threads", threads);
  atomic_int awaited = threads;
  for (int k = 0; k < threads; k++)
    racers[k] = (Racer){.awaited = &awaited, .lanes = lanes};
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
  free(racers);
  *flops_per_second = 2.0 * lanes * SUMS * TURNS * threads / (ended - started);
  return !error || FAIL("cannot start %d threads to measure the peak: %s", threads, strerror(error));
}

// A processor that runs an x86 artifact has AVX2 and FMA.
bool update_peak(Peak *peak, const nncc_model *model) {
  const nncc_model_info *info = nncc_info(model);
  if (info->device >= 0 || seconds_now() - peak->measured_at < pause_seconds)
    return true;
  double latest = 0;
  if (!measure_peak(info->threads, strcmp(info->processor, "x86-64-v3") == 0 ? 8 : 16, &latest))
    return false;
  *peak = (Peak){fmax(peak->flops_per_second, latest), seconds_now()};
  return true;
}
