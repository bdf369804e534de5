// Follows a loss scaler through a run, from readings that the back end takes before and after spans of steps.
#ifndef NNCC_RUNTIME_FIT_SCALER_H
#define NNCC_RUNTIME_FIT_SCALER_H

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

typedef struct {
  float scale;
  int64_t skipped_steps, updates;
} Reading;

typedef struct {
  const nncc_abi_scaler *scaler;
  float scale;           // after the last span
  bool is_at_floor;      // that scale cannot fall
  bool is_fruitless; // the run has made no update
  bool has_skipped; // since the last span with an update
  int64_t futile_steps;  // the latest ones in a row that are known to have made no update, at the floor
} Watch;

// Gives how many of the steps were skipped. The float mode is the step's.
int64_t watch_span(Watch *watch, const Reading *before, const Reading *after, int64_t steps);

// Says that the optimizer skipped the function's last `steps` steps, and that its scale is at the floor.
nncc_status report_stall(const nncc_abi_function *function, const Watch *watch, int64_t steps);

#endif
