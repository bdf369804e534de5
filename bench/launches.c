// nncc-bench --profile on a GPU. The calls of a function are timed three times over: by the host, by events around all
// the launches, and by events around each. Launches overlap less with events between them, so the first two figures are
// the ones to compare with others. Each figure is the best of any call.
#include "profile.h"

#include "call.h"
#include "clock.h"
#include "common/launch_work.h"
#include "probe.h"
#include "report.h"

#include <stdlib.h>

static const double run_seconds = 0.01;

typedef struct {
  Call call;
  int function;
  const nncc_abi_sequence *sequence;
  bool is_simulated;
  double *latest, *best; // what an event costs, and then each span
} Profile;

// Of the same input each time. With no spans, the host times the call.
static bool take_best(Profile *profile, int spans, double *call_seconds) {
  nncc_model *model = profile->call.model;
  for (int k = 0; k <= spans; k++)
    profile->best[k] = INFINITY;
  *call_seconds = INFINITY;
  int64_t runs = profile->call.options->runs;
  double end = seconds_now() + (profile->is_simulated ? 0 : run_seconds * (double)runs);
  for (int64_t calls = 0; calls < runs || seconds_now() < end; calls++) {
    double started = seconds_now();
    if (!call_once(&profile->call))
      return false;
    *call_seconds = fmin(*call_seconds, seconds_now() - started);
    if (spans > 0 && !succeeds(nncc_abi_read_launch_times(model, profile->function, profile->latest)))
      return false;
    for (int k = 0; spans > 0 && k <= spans; k++)
      profile->best[k] = fmin(profile->best[k], profile->latest[k]);
  }
  return true;
}

static bool time_by_events(Profile *profile, bool times_each) {
  int spans = times_each ? profile->sequence->launch_count : 1;
  double call_seconds = 0;
  if (!succeeds(nncc_abi_time_launches(profile->call.model, profile->function, times_each)) ||
      !take_best(profile, spans, &call_seconds))
    return false;
  for (int k = 1; k <= spans; k++)
    profile->best[k] = fmax(profile->best[k] - profile->best[0], 0);
  return true;
}

static double count_flops(const Call *call, const char *work) {
  double flops = 0;
  for (LaunchedKernel kernel; next_launched_kernel(&work, &kernel);)
    flops += (double)kernel.flops * (double)kernel.copies;
  return call->rows ? flops * (double)call->rows / (double)call->function->max_rows : flops;
}

static void print_record(const Profile *profile, double call_seconds, double device_seconds) {
  double total = 0, unit = profile->is_simulated ? 1e9 : 1e6; // to the simulator, an instruction is a nanosecond
  for (int l = 0; l < profile->sequence->launch_count; l++)
    total += profile->best[l + 1];
  if (profile->is_simulated) {
    begin_record(profile->call.function->name);
    record_hardware();
    record_count("instructions", llround(device_seconds * unit));
  } else {
    begin_call_record(&profile->call, call_seconds);
    record_time("device_us", device_seconds * unit);
    record_time("launches_us", total * unit);
    record_time("event_us", profile->best[0] * unit);
  }
  begin_launches(profile->is_simulated);
  for (int l = 0; l < profile->sequence->launch_count; l++) {
    const nncc_abi_launch *launch = profile->sequence->launches[l];
    double seconds = profile->best[l + 1], flops = count_flops(&profile->call, launch->work);
    bool has_rate = flops > 0 && !profile->call.is_shrunk && seconds > 0 && !profile->is_simulated;
    record_launch(&(LaunchRecord){.number = l,
                                  .launch = launch,
                                  .time = seconds * unit,
                                  .share_of_step = total > 0 ? seconds / total : 0,
                                  .gflop_per_s = has_rate ? flops / seconds / 1e9 : NAN},
                  profile->is_simulated);
  }
  end_kernels();
  end_record();
}

static bool measure(Profile *profile) {
  double call_seconds = 0;
  if (!succeeds(nncc_reset(profile->call.model, (uint64_t)profile->call.options->seed)) ||
      (!profile->is_simulated && !take_best(profile, 0, &call_seconds)) || !time_by_events(profile, false))
    return false;
  double device_seconds = profile->best[1];
  if (!time_by_events(profile, true))
    return false;
  print_record(profile, call_seconds, device_seconds);
  return true;
}

static bool profile_function(Profile profile, nncc_model *model, const Options *options) {
  size_t count = (size_t)profile.sequence->launch_count + 1;
  profile.latest = calloc(count, sizeof(double));
  profile.best = calloc(count, sizeof(double));
  bool done = profile.latest && profile.best
                  ? prepare_call(&profile.call, model, profile.function, options) && measure(&profile)
                  : FAIL("out of memory");
  free_call(&profile.call);
  free(profile.latest);
  free(profile.best);
  return done;
}

bool profile_launches(const char *path, nncc_model *model, const Options *options) {
  char name[DEVICE_NAME_BYTES] = "";
  Description description;
  bool found = find_description(path, model, &description) &&
               succeeds(nncc_device_name(nncc_info(model)->device, name, sizeof name));
  note_workload_options(options);
  if (is_simulated_gpu(name))
    note("the simulator gives counts of instructions, which are not speeds");
  bool all_done = found;
  for (int f = 0; found && f < nncc_info(model)->function_count; f++) {
    Profile profile = {
        .function = f, .sequence = description.variant->device->sequences[f], .is_simulated = is_simulated_gpu(name)};
    all_done &= !is_wanted(model, f, options) || profile_function(profile, model, options);
  }
  close_description(&description);
  return all_done;
}
