#include "launch_work.h"

#include <stdlib.h>
#include <string.h>

static void read_text(const char **at, char *text) {
  size_t length = strcspn(*at, "\t\n"), kept = length < WORK_TEXT_BYTES ? length : WORK_TEXT_BYTES - 1;
  memcpy(text, *at, kept);
  text[kept] = '\0';
  *at += length + ((*at)[length] != '\0');
}

static int64_t read_number(const char **at) {
  char text[WORK_TEXT_BYTES];
  read_text(at, text);
  return strtoll(text, NULL, 10);
}

bool next_launched_kernel(const char **work, LaunchedKernel *kernel) {
  if (!*work || !**work)
    return false;
  kernel->site = read_number(work);
  kernel->copies = read_number(work);
  kernel->flops = read_number(work);
  kernel->cycles = read_number(work);
  read_text(work, kernel->form);
  read_text(work, kernel->axes);
  read_text(work, kernel->mapping);
  read_text(work, kernel->lines);
  return true;
}

bool is_simulated_gpu(const char *device_name) { return strncmp(device_name, "Simulated ", strlen("Simulated ")) == 0; }
