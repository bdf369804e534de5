// --instances: a workload on many instances at once.
#ifndef NNCC_BENCH_INSTANCES_H
#define NNCC_BENCH_INSTANCES_H

#include "workloads.h"

// `first` is an instance of the artifact, and the workload may be NULL. Prints the record; or gives false, after a
// message.
bool time_instances(const Workload *workload, const char *path, nncc_model *first, const Options *options);

#endif
