// For a process that works with others.
#ifndef NNCC_RUNTIME_PLATFORM_LINUX_PEERS_H
#define NNCC_RUNTIME_PLATFORM_LINUX_PEERS_H

#include <stdint.h>

// Hashes, which are equal for processes on one host; and for those that may also run on the same cores.
uint32_t identify_host(void);
uint32_t identify_cores(void);

double read_seconds(void); // only differences mean anything
void yield_core(void);
void sleep_for(double seconds); // a signal does not cut it short

// NULL unless the process has loaded it already.
void *find_loaded_library(const char *name);

#endif
