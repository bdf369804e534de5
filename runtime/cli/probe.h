// Measures how good a state is, on a few batches of the data. The losses of a run would not do: each is of other rows,
// and of the state before a step, which may be the step that ruins it.
#ifndef NNCC_RUNTIME_CLI_PROBE_H
#define NNCC_RUNTIME_CLI_PROBE_H

#include "inputs.h"

typedef struct {
  const nncc_function_info *function;
  nncc_run_options options;
  int64_t rows;         // no rows if the function gives no loss for them
  void **samples;       // for each input
  void *state;          // what a measurement must put back
  nncc_model *stand_in; // is measured in place of an instance that is one of several ranks; or NULL
} Probe;

Probe create_probe(const nncc_model *model, const Inputs *inputs);
void free_probe(Probe *probe);

// The sum of the function's losses; or, if it has none, the digits before the point of the largest parameter. Infinity
// stands for a failure too. The instance, which may be any of the program, is left as it was.
double measure_loss(const Probe *probe, nncc_model *model);

#endif
