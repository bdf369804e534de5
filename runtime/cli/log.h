// A row of CSV for each epoch. It holds no times, so that a resumed run writes just what the unbroken one would.
#ifndef NNCC_RUNTIME_CLI_LOG_H
#define NNCC_RUNTIME_CLI_LOG_H

#include "backup.h"
#include "history.h"

#include <stdio.h>

typedef struct {
  const char *path; // or NULL, and then nothing is written
  bool counts_skips;
  char *header;
  long kept_bytes;        // of the file as it was
  long first_lost_row;    // the offset of this run's own rows that are to be replaced, or 0
  bool holds_another_run; // the file, which must then be backed up before it is replaced
  Backup backup;
  FILE *file;
  bool failed;
} Log;

Log create_log(const char *path, const History *history, bool counts_skips);

// Reads the epochs up to this step into the history. Later ones, which the checkpoint missed, will be replaced.
bool resume_log(Log *log, History *history, int64_t step);

// For a restart that begins a new run: a log with the same columns is that of the runs before.
void follow_log(Log *log);

// The file is untouched until this is first called. A failure gets a message, and does not stop the run.
void begin_log(Log *log);
void log_epoch(Log *log, const History *history, const nncc_progress *progress);
void flush_log(Log *log);

bool close_log(Log *log); // false if anything failed

#endif
