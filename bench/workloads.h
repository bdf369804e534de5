// The standard workloads: what each expects of an artifact, its data, and one run of it.
#ifndef NNCC_BENCH_WORKLOADS_H
#define NNCC_BENCH_WORKLOADS_H

#include "arrays.h"
#include "options.h"
#include "peak.h"
#include "random.h"

typedef struct Trial Trial;

typedef struct {
  const char *name, *signature; // as describe_function writes it
} Expectation;

typedef struct {
  const char *name;
  const char *train_step; // its signature
  Expectation helper;     // the second function of a run, if there is one
  int64_t classes;        // how many labels, actions or tokens the data has
  int64_t samples;        // 0 for one batch, or for all that the files hold
  int64_t epochs;         // 0 if it has none
  bool in_order, reads_files;
  bool (*prepare)(Trial *trial); // makes `data`, and all else that a run needs
  bool (*run)(Trial *trial);
} Workload;

typedef struct {
  double loss, accuracy;
} Score;

// What one run did.
typedef struct {
  int64_t steps, samples; // of training, over all instances
  int64_t epochs;
  double flops, last_loss;
  bool has_scalers;
  int64_t skipped_steps; // by them all
  bool validated;
  Score training, validation;
} Tally;

// A workload on one artifact.
struct Trial {
  const Workload *workload;
  const Options *options;
  nncc_model *model;         // the first of these:
  nncc_model *const *models; // as many as --instances says, or one
  const nncc_function_info *train_step, *helper;
  int64_t samples, batch_size, epochs;
  Random random;
  Arrays data;
  Arrays buffers; // what a run passes from one call to the next
  Tally tally;
  Peak peak;
  double *epoch_losses; // under --verbose, tally.epochs of them
  int64_t epoch_capacity;
};

// The workload of the program's name; or NULL if there is none, or, after a note, if its functions are not these.
const Workload *find_workload(const nncc_model *model);

// Runs it and prints its record; or gives false, after a message.
bool time_workload(const Workload *workload, nncc_model *const *models, const Options *options);

#endif
