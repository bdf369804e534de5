// Times each kernel inside whole calls of its function, so that the caches are as warm as in normal use.
// The machine's speed drifts. So short rounds alternate between the peak, ordinary calls and timed ones, and each
// figure is the best of any round.
#include "profile.h"

#include "call.h"
#include "clock.h"
#include "probe.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

static const double turn_seconds = 0.001, run_seconds = 0.1;

typedef struct {
  Call call;
  int function;
  const nncc_abi_profiling_table *table;
  double *turn; // for each kernel, its time in all the calls of the latest turn

  // The best so far.
  double *kernel_seconds;
  double call_seconds, clock_cost;
} Profile;

static bool take_turn(Profile *profile, double *kernel_seconds, int *calls, double *seconds) {
  aim_probe(profile->function, kernel_seconds);
  double started = seconds_now();
  for (*calls = 0, *seconds = 0; *seconds < turn_seconds; *seconds = seconds_now() - started)
    for (int goal = 2 * *calls + 1; *calls < goal; ++*calls) // doubling, to read the clock seldom
      if (!call_once(&profile->call))
        return false;
  return true;
}

static bool play_round(Profile *profile) {
  int calls = 0, kernels = profile->table->kernel_count;
  double seconds = 0;
  memset(profile->turn, 0, (size_t)kernels * sizeof *profile->turn);
  if (!update_peak(&profile->call.peak, profile->call.model) || !take_turn(profile, NULL, &calls, &seconds))
    return false;
  profile->call_seconds = fmin(profile->call_seconds, seconds / calls);
  if (!take_turn(profile, profile->turn, &calls, &seconds))
    return false;
  for (int k = 0; k < kernels; k++)
    profile->kernel_seconds[k] = fmin(profile->kernel_seconds[k], profile->turn[k] / calls);
  profile->clock_cost = fmin(profile->clock_cost, measure_clock_cost());
  return true;
}

static bool measure(Profile *profile) {
  profile->call_seconds = profile->clock_cost = INFINITY;
  for (int k = 0; k < profile->table->kernel_count; k++)
    profile->kernel_seconds[k] = INFINITY;
  if (!succeeds(nncc_reset(profile->call.model, (uint64_t)profile->call.options->seed)))
    return false;
  for (int64_t run = 0; run < profile->call.options->runs; run++) {
    double started = seconds_now();
    do {
      if (!play_round(profile))
        return false;
    } while (seconds_now() - started < run_seconds);
  }
  for (int k = 0; k < profile->table->kernel_count; k++)
    profile->kernel_seconds[k] = fmax(profile->kernel_seconds[k] - profile->clock_cost, 0);
  return true;
}

static void print_record(const Profile *profile) {
  const Call *call = &profile->call;
  double total = 0;
  for (int k = 0; k < profile->table->kernel_count; k++)
    total += profile->kernel_seconds[k];
  begin_call_record(call, profile->call_seconds);
  record_time("kernels_us", total * 1e6);

  double share_of_rows = call->rows ? (double)call->rows / (double)call->function->max_rows : 1;
  begin_kernels();
  for (int k = 0; k < profile->table->kernel_count; k++) {
    const nncc_abi_kernel *kernel = profile->table->kernels[k];
    double seconds = profile->kernel_seconds[k];
    double rate =
        kernel->flops && !call->is_shrunk && seconds > 0 ? (double)kernel->flops * share_of_rows / seconds : NAN;
    record_kernel(&(KernelRecord){.number = k,
                                  .form = kernel->form,
                                  .axes = kernel->axes,
                                  .lines = kernel->lines,
                                  .is_shared = kernel->is_shared,
                                  .us = seconds * 1e6,
                                  .share_of_step = total > 0 ? seconds / total : 0,
                                  .gflop_per_s = rate / 1e9,
                                  .share_of_peak = rate / call->peak.flops_per_second});
  }
  end_kernels();
  end_record();
}

static bool profile_function(nncc_model *probe, int function, const Options *options) {
  Profile profile = {.function = function, .table = profiling_table(function)};
  size_t count = (size_t)profile.table->kernel_count + 1; // calloc may refuse 0
  profile.turn = calloc(count, sizeof(double));
  profile.kernel_seconds = calloc(count, sizeof(double));
  bool done = profile.turn && profile.kernel_seconds
                  ? prepare_call(&profile.call, probe, function, options) && measure(&profile)
                  : FAIL("out of memory");
  if (done)
    print_record(&profile);
  free_call(&profile.call);
  free(profile.turn);
  free(profile.kernel_seconds);
  return done;
}

bool profile_functions(const char *path, const nncc_model *model, const Options *options) {
  nncc_model *probe = open_probe(path, model);
  if (!probe)
    return false;
  note_workload_options(options);
  bool all_done = true;
  for (int f = 0; f < nncc_info(probe)->function_count; f++)
    all_done &= !is_wanted(probe, f, options) || profile_function(probe, f, options);
  close_probe();
  return all_done;
}
