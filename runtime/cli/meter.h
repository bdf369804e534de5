// Shows how a run is going: a line for each epoch, and in between a bar on a terminal or now and then a plain line.
// Only this looks at the clock, so time decides nothing but what is shown.
#ifndef NNCC_RUNTIME_CLI_METER_H
#define NNCC_RUNTIME_CLI_METER_H

#include "history.h"

typedef struct {
  int64_t epochs, epoch_rows, epoch_steps;
  int64_t first_step; // above 0 if the run is resumed
  int64_t epochs_between_lines;
  bool has_bar;
  double start, last_tick, last_line;
} Meter;

Meter start_meter(int64_t epochs, int64_t epoch_rows, int64_t epoch_steps, int64_t first_step);

void show_epoch(Meter *meter, const History *history, const nncc_progress *progress);

// Cheap to call often. Gives true about ten times a second, when it has brought the output up to date.
bool tick(Meter *meter, const History *history, const nncc_progress *progress);

void show_total(const Meter *meter, int64_t steps);

#endif
