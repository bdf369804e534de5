// Writes checkpoints so that no run is lost: neither this one, nor one that the file held before, nor the best state
// of one that is getting worse.
#ifndef NNCC_RUNTIME_CLI_SAVER_H
#define NNCC_RUNTIME_CLI_SAVER_H

#include "backup.h"
#include "probe.h"

// Of the checkpoints that were replaced by worse ones, the best.
typedef struct {
  Path path;
  double loss;         // NaN while there is none
  bool is_another_run; // the file is there, and must be backed up
  Backup backup;
} Lowest;

typedef struct {
  nncc_model *model;
  const char *path; // or NULL
  Probe probe;
  bool holds_another_run; // the file, which must then be backed up before it is replaced
  double saved_loss;      // or else the loss of the state in it; NaN while there is none
  int64_t saved_step;     // of the run in the file, or NOT_GIVEN
  Backup backup;
  Lowest lowest;
} Saver;

// `is_loaded` says that the instance is just as the file of --save left it.
Saver create_saver(nncc_model *model, const Options *options, const Inputs *inputs, bool is_loaded);
bool save(Saver *saver, int64_t step);

// Deletes the backups that are no longer needed, and reports one that is better than the saved state.
void close_saver(Saver *saver);

// Saves under a new name in the current folder, or else in the temporary one, and says where.
bool rescue(nncc_model *model, int64_t step);

#endif
