// The arrays of a run, on the device.
#ifndef NNCC_RUNTIME_CUDA_FIT_DATASET_H
#define NNCC_RUNTIME_CUDA_FIT_DATASET_H

#include "cuda/gpu.h"
#include "fit/fit.h"

Dataset *dataset_of(const nncc_model *model, const Run *run);

// Checks the indices, wherever they lie.
nncc_status check_arrays(Gpu *gpu, const Job *job);

// Checks the indices, and makes room. Free the block even if this fails.
nncc_status prepare_dataset(nncc_model *model, const Run *run);

// Before a chunk of steps is chosen: a callback may have put other arrays in the place of the run's.
nncc_status revisit_arrays(nncc_model *model, const Run *run);

// Brings the inputs of the next steps up to date, once the shuffler has their order. If it `gathers`, their rows lie
// in the order in which the steps take them, so the device must not follow the order again.
nncc_status supply_steps(nncc_model *model, const Run *run, int64_t steps, bool *gathers);

// For a step that the device has refused: names the index that is out of range.
nncc_status report_refused_step(nncc_model *model, const Run *run);

// Brings the outputs that the host collects up to date, from row `first` to the last that is done.
nncc_status download_rows(nncc_model *model, const Run *run, int64_t first);

#endif
