// What the worker does: from model files to an artifact and its header, or to printed text.
#ifndef NNCC_DRIVER_JOB_H
#define NNCC_DRIVER_JOB_H

#include "driver/options.h"

typedef struct {
  Arena *arena;
  Options options;
  FILE *text;                   // nncc's standard output, which a model cannot reach
  const char *scratch;          // a folder for temporary files
  const char *temporary_output; // a folder beside the output; NULL if there is no output
  PathList objects;             // that make up the shared library
  Footprint footprint;          // of the code that has been compiled
} Job;

// Takes a Job. Leaves the artifact and the header in `temporary_output`, or ends the process with a message.
void run_job(void *context);

// Where the job leaves the file that is to become `path`.
const char *temporary_path(const Job *job, const char *path);

#endif
