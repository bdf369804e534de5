// Detects a stalled loss scaler, from snapshots of its variables that the back end takes between steps.
#ifndef NNCC_RUNTIME_FIT_SCALER_H
#define NNCC_RUNTIME_FIT_SCALER_H

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

typedef struct {
  float scale;
  int64_t skipped_steps, updates;
} ScalerSnapshot;

typedef struct {
  const nncc_abi_scaler *scaler;
  float scale;            // in the last snapshot
  bool is_at_floor;       // that scale cannot fall
  bool has_never_updated; // the run has made no update
  bool has_skipped;       // since the last snapshot that showed an update
  int64_t stalled_steps;  // the latest ones in a row that are known to have made no update, at the floor
} ScalerMonitor;

// Gives how many of the steps were skipped. The float mode is the step's.
int64_t update_monitor(ScalerMonitor *monitor, const ScalerSnapshot *before, const ScalerSnapshot *after,
                       int64_t steps);

// Says that the optimizer skipped the function's last `steps` steps, and that its scale is at the floor.
nncc_status report_stall(const nncc_abi_function *function, const ScalerMonitor *monitor, int64_t steps);

#endif
