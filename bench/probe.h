// An instance whose calls can be timed kernel by kernel. There is one at a time.
#ifndef NNCC_BENCH_PROBE_H
#define NNCC_BENCH_PROBE_H

#include <nncc/abi.h>
#include <nncc/runtime.h>

#include <stdbool.h>

// What an artifact says about itself, and the variant that an instance of it runs.
typedef struct {
  void *library;
  const nncc_program *program;
  const nncc_abi_variant *variant;
} Description;

// The model was opened from the path. False after a message; close the description either way.
bool find_description(const char *path, const nncc_model *model, Description *found);
void close_description(const Description *description);

// Gives an instance that is like `model`, which was opened from the path; or NULL, after a message.
nncc_model *open_probe(const char *path, const nncc_model *model);
void close_probe(void);

const nncc_abi_profiling_table *profiling_table(int function);

// The calls that follow must be of this function. Each adds the time of kernel k, with that of reading the clock, to
// seconds[k]; or, if that is NULL, is an ordinary call.
void aim_probe(int function, double *seconds);

// What reading the clock adds to a kernel's time.
double measure_clock_cost(void);

#endif
