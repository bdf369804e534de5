// -tune: finds where this machine disagrees with the cost model.
#ifndef NNCC_DRIVER_TUNE_H
#define NNCC_DRIVER_TUNE_H

#include "driver/job.h"

// From the cache, or else by building and timing versions of the program. Says on stderr what it gains.
const Tuning *tune(const Job *job, const Program *program);

#endif
