// Settings, counts and violations: the functions of control.h, and the report at exit.
#include "sim/driver.h"
#include "sim/objects.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef struct KernelCounts {
  struct KernelCounts *next;
  nncc_sim_counts counts;
  char name[];
} KernelCounts;

nncc_sim_settings settings = {.driver_version = 13000, .capability = 90, .devices = 1, .memory_bytes = 4LL << 30};
nncc_sim_counts counts;

static KernelCounts *kernel_counts; // in the order of their first runs
static int64_t violations;
static char last_violation[1024];

static void read_setting(const char *name, int64_t *value) {
  char variable[64];
  snprintf(variable, sizeof variable, "NNCC_SIM_%s", name);
  for (char *letter = variable; *letter; letter++)
    *letter = (char)toupper(*letter);
  const char *text = getenv(variable);
  if (!text || !*text)
    return;
  char *end = NULL;
  *value = strtoll(text, &end, 10);
  if (*end || *value < 0) {
    fprintf(stderr, "nncc-sim: %s must be a whole number, and is '%s'\n", variable, text);
    exit(2);
  }
}

void read_environment(void) {
#define READ(name) read_setting(#name, &settings.name)
  READ(stub), READ(driver_version), READ(capability), READ(devices), READ(memory_bytes), READ(eager);
  READ(fail_call), READ(fail_launch), READ(fail_kernel), READ(report);
#undef READ
}

bool strikes(int64_t *countdown) {
  if (*countdown <= 0)
    return false;
  return --*countdown == 0;
}

CUresult violation(CUresult result, const char *format, ...) {
  int used = snprintf(last_violation, sizeof last_violation, "%s: ", call_name());
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_violation + used, sizeof last_violation - used, format, arguments);
  va_end(arguments);
  fprintf(stderr, "nncc-sim: %s\n", last_violation);
  violations++;
  return result;
}

int64_t violation_count(void) { return violations; }

// The link to a kernel's counts, or the empty one at the end.
static KernelCounts **find_kernel_counts(const char *name) {
  KernelCounts **link = &kernel_counts;
  while (*link && strcmp((*link)->name, name) != 0)
    link = &(*link)->next;
  return link;
}

static void add_run(nncc_sim_counts *total, const PtxCounts *run) {
  total->kernels++;
  total->instructions += run->warp_instructions;
  total->uncoalesced_accesses += run->uncoalesced;
  total->bank_conflicts += run->bank_conflicts;
}

void count_kernel(const char *name, const PtxCounts *run) {
  KernelCounts **link = find_kernel_counts(name);
  if (!*link) {
    *link = zeroed(sizeof(KernelCounts) + strlen(name) + 1);
    memcpy((*link)->name, name, strlen(name) + 1);
  }
  add_run(&(*link)->counts, run);
  add_run(&counts, run);
}

static void print_count(const char *name, int64_t value) { fprintf(stderr, " %s=%" PRId64, name, value); }

__attribute__((destructor)) static void report(void) {
  if (!settings.report)
    return;
#define PRINT(counts, name) print_count(#name, (counts).name)
  fputs("nncc-sim: total:", stderr);
  PRINT(counts, calls), PRINT(counts, kernel_launches), PRINT(counts, graph_launches), PRINT(counts, waits);
  PRINT(counts, allocations), PRINT(counts, pinned_allocations), PRINT(counts, pageable_copies);
  PRINT(counts, kernels), PRINT(counts, overlapped_kernels), PRINT(counts, library_calls);
  PRINT(counts, copies_to_device), PRINT(counts, bytes_to_device);
  PRINT(counts, copies_to_host), PRINT(counts, bytes_to_host), PRINT(counts, copies_on_device);
  PRINT(counts, bytes_on_device), PRINT(counts, memsets), PRINT(counts, instructions);
  PRINT(counts, uncoalesced_accesses), PRINT(counts, bank_conflicts), print_count("violations", violations);
  for (const KernelCounts *kernel = kernel_counts; kernel; kernel = kernel->next) {
    fprintf(stderr, "\nnncc-sim: kernel %s:", kernel->name);
    PRINT(kernel->counts, kernels), PRINT(kernel->counts, instructions);
    PRINT(kernel->counts, uncoalesced_accesses), PRINT(kernel->counts, bank_conflicts);
  }
  fputc('\n', stderr);
#undef PRINT
}

nncc_sim_settings *nncc_sim_get_settings(void) {
  lock_driver(); // for the environment to be read
  unlock_driver();
  return &settings;
}

nncc_sim_counts nncc_sim_get_counts(void) {
  lock_driver();
  nncc_sim_counts copy = counts;
  unlock_driver();
  return copy;
}

nncc_sim_counts nncc_sim_get_kernel_counts(const char *kernel) {
  lock_driver();
  const KernelCounts *found = *find_kernel_counts(kernel);
  nncc_sim_counts copy = found ? found->counts : (nncc_sim_counts){0};
  unlock_driver();
  return copy;
}

void nncc_sim_reset_counts(void) {
  lock_driver();
  counts = (nncc_sim_counts){0};
  while (kernel_counts) {
    KernelCounts *first = kernel_counts;
    kernel_counts = first->next;
    free(first);
  }
  unlock_driver();
}

nncc_sim_resources nncc_sim_get_resources(void) {
  lock_driver();
  nncc_sim_resources resources = count_objects();
  for (int i = 0; i < MAX_DEVICES; i++) {
    resources.context_retains += contexts[i].retains;
    resources.allocated_bytes += contexts[i].allocated_bytes;
  }
  resources.context_depth = context_depth();
  resources.library_objects = library_objects;
  unlock_driver();
  return resources;
}

void nncc_sim_forget_faults(void) {
  lock_driver();
  for (int i = 0; i < MAX_DEVICES; i++)
    contexts[i].fault = CUDA_SUCCESS;
  unlock_driver();
}

int64_t nncc_sim_violation_count(void) {
  lock_driver();
  int64_t count = violations;
  unlock_driver();
  return count;
}

const char *nncc_sim_last_violation(void) { return last_violation; }
