// Checks that instances which train together get the same bits as they do alone.
#ifndef NNCC_BENCH_GPU_CHECK_MANY_H
#define NNCC_BENCH_GPU_CHECK_MANY_H

#include <nncc/runtime.h>

#include <stdbool.h>

// Fits train_step in `count` instances of the artifact, each with a seed of its own. False after a message.
bool check_many_instances(const char *path, nncc_options options, int count);

#endif
