// Memory that the application supplies for an instance.
#ifndef NNCC_RUNTIME_CORE_SUPPLIED_H
#define NNCC_RUNTIME_CORE_SUPPLIED_H

#include <nncc/runtime.h>

// Refuses memory in the options that is too small or misaligned. Gives the most threads that it has room for, which is
// MAX_THREADS if the options supply none.
nncc_status check_supplied_memory(const nncc_program *program, const nncc_options *options, int *most_threads);

#endif
