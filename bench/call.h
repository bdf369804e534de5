// One function of an instance, with a batch of random valid input to call it on.
#ifndef NNCC_BENCH_CALL_H
#define NNCC_BENCH_CALL_H

#include "arrays.h"
#include "cli/sized.h"
#include "options.h"
#include "peak.h"

typedef struct {
  nncc_model *model;
  const nncc_function_info *function; // at the sizes
  nncc_function_info *sized;          // the same, to free
  const Options *options;
  int64_t rows, sizes[MOST_SIZES];
  bool is_shrunk; // a size is below its maximum, so the listed flops are not the call's
  Arrays inputs, outputs;
  bool faulted;
  Peak peak; // of the time when it was called
} Call;

// These give false after a message. Free the call even if it could not be prepared.
bool prepare_call(Call *call, nncc_model *model, int index, const Options *options);
bool call_once(Call *call);
void free_call(Call *call);

bool is_wanted(const nncc_model *model, int function, const Options *options); // by --only

// Begins the function's record, with the keys that follow from the time of one call.
void begin_call_record(const Call *call, double seconds);

// Notes each option that was given and is only for workloads.
void note_workload_options(const Options *options);

#endif
