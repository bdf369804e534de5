#include "peers.h"

#include "common/crc.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

uint32_t identify_host(void) {
  char name[HOST_NAME_MAX + 1] = "";
  gethostname(name, sizeof name);
  return extend_crc(0, name, sizeof name);
}

uint32_t identify_cores(void) {
  cpu_set_t cores = {0};
  sched_getaffinity(0, sizeof cores, &cores);
  return extend_crc(identify_host(), &cores, sizeof cores);
}

double read_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void yield_core(void) { sched_yield(); }

void sleep_for(double seconds) {
  struct timespec left = {.tv_sec = (time_t)seconds};
  left.tv_nsec = (long)(1e9 * (seconds - (double)left.tv_sec));
  while (nanosleep(&left, &left) != 0 && errno == EINTR)
    continue;
}

void *find_loaded_library(const char *name) { return dlopen(name, RTLD_NOW | RTLD_NOLOAD); }
