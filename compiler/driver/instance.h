// An instance of an artifact, driven as an application would: in this process, or else in a program for another
// platform, which runtime/server/ makes answer on its standard streams.
#ifndef NNCC_DRIVER_INSTANCE_H
#define NNCC_DRIVER_INSTANCE_H

#include "driver/options.h"

#include <nncc/runtime.h>

typedef struct Instance Instance;

// `threads` is as in nncc_options. Both end the process if there is no instance, and so does any call if the program
// has gone.
Instance *open_instance(Arena *arena, const char *artifact, int64_t seed, int threads);
Instance *serve_instance(Arena *arena, Words command, int64_t seed, int threads);
void close_instance(Instance *instance);

const char *instance_processor(const Instance *instance);
const char *instance_error(const Instance *instance); // as nncc_error

// Tensors are dense, with their sizes in the call. `arguments` has the inputs, then room for the outputs.
nncc_status instance_get(Instance *instance, const Variable *variable, void *data);
nncc_status instance_set(Instance *instance, const Variable *variable, const void *data);
nncc_status instance_call(Instance *instance, const Graph *function, Sizes sizes, void *const *arguments);

#endif
