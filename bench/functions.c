// Times each function alone, on one batch of random valid input. A run is as many calls as the clock needs, from the
// initial state.
#include "functions.h"

#include "call.h"
#include "clock.h"
#include "report.h"

static const double shortest_run_seconds = 0.01;

static bool run_once(Call *call, int64_t calls, double *seconds) {
  if (!succeeds(nncc_reset(call->model, (uint64_t)call->options->seed)))
    return false;
  double started = seconds_now();
  for (int64_t k = 0; k < calls; k++)
    if (!call_once(call))
      return false;
  *seconds = seconds_now() - started;
  return true;
}

// Finding the number of calls is also the warm-up. The very first call may set things up, so it decides nothing.
static bool measure(Call *call, double *seconds_per_call) {
  int64_t calls = 1;
  double seconds = 0;
  if (!call_once(call))
    return false;
  for (;; calls *= 2) {
    if (!run_once(call, calls, &seconds))
      return false;
    if (seconds >= shortest_run_seconds)
      break;
  }
  *seconds_per_call = INFINITY;
  for (int64_t run = 0; run < call->options->runs; run++) {
    if (!update_peak(&call->peak, call->model) || !run_once(call, calls, &seconds))
      return false;
    *seconds_per_call = fmin(*seconds_per_call, seconds / (double)calls);
  }
  return true;
}

bool time_functions(nncc_model *model, const Options *options) {
  note_workload_options(options);
  bool all_timed = true;
  for (int f = 0; f < nncc_info(model)->function_count; f++) {
    if (!is_wanted(model, f, options))
      continue;
    Call call;
    double seconds = 0;
    if (prepare_call(&call, model, f, options) && measure(&call, &seconds)) {
      begin_call_record(&call, seconds);
      end_record();
    } else {
      all_timed = false;
    }
    free_call(&call);
  }
  return all_timed;
}
