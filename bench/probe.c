// The probe is an instance of a copy of the artifact's description, in which every function's entry is ours. So the
// runtime prepares each call as it always does, and needs to know nothing of profiles.
#include "probe.h"

#include "clock.h"
#include "report.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

// An entry is given nothing but its frame.
static struct Probe {
  Description original;
  const nncc_abi_variant *variants[1];
  nncc_abi_variant variant;
  nncc_abi_entry **entries;
  nncc_program program;
  nncc_model *model;
  int function;
  double *seconds;
} probe;

// Not inlined, so that measure_clock_cost times this very loop.
__attribute__((noinline)) static void time_kernels(const nncc_abi_profiling_table *table, const nncc_abi_frame *frame,
                                                   double *seconds) {
  double before = seconds_now();
  for (int k = 0; k < table->kernel_count; k++) {
    table->run_kernel(frame, k);
    double after = seconds_now();
    seconds[k] += after - before;
    before = after;
  }
}

static void enter(const nncc_abi_frame *frame) {
  if (probe.seconds)
    time_kernels(profiling_table(probe.function), frame, probe.seconds);
  else
    probe.original.variant->entries[probe.function](frame);
}

static void run_nothing(const nncc_abi_frame *frame, int32_t kernel) { (void)frame, (void)kernel; }

double measure_clock_cost(void) {
  enum { KERNELS = 1000 };
  double seconds[KERNELS] = {0}, total = 0;
  time_kernels(&(nncc_abi_profiling_table){.kernel_count = KERNELS, .run_kernel = run_nothing}, NULL, seconds);
  for (int k = 0; k < KERNELS; k++)
    total += seconds[k];
  return total / KERNELS;
}

// The runtime has checked and loaded the file already, so this only finds it.
bool find_description(const char *path, const nncc_model *model, Description *found) {
  char absolute[PATH_MAX];
  *found = (Description){.library = realpath(path, absolute) ? dlopen(absolute, RTLD_NOW | RTLD_NOLOAD) : NULL};
  const nncc_program *const *entry = found->library ? dlsym(found->library, NNCC_ABI_ENTRY) : NULL;
  found->program = entry ? *entry : NULL;
  for (int v = 0; found->program && v < found->program->variant_count; v++)
    if (found->program->variants[v]->cpu == nncc_info(model)->processor)
      found->variant = found->program->variants[v];
  return (found->program && found->variant) || FAIL("the file was replaced or removed while it was being opened");
}

void close_description(const Description *description) {
  if (description->library)
    dlclose(description->library);
}

static bool copy_description(const char *path, const nncc_model *model) {
  if (!find_description(path, model, &probe.original))
    return false;
  const nncc_program *program = probe.original.program;
  probe.entries = (nncc_abi_entry **)calloc((size_t)program->function_count + 1, sizeof *probe.entries);
  if (!probe.entries)
    return FAIL("out of memory");
  for (int f = 0; f < program->function_count; f++)
    probe.entries[f] = enter;
  probe.variant = *probe.original.variant;
  probe.variant.entries = probe.entries;
  probe.variants[0] = &probe.variant;
  probe.program = *program;
  probe.program.variant_count = 1;
  probe.program.variants = probe.variants;
  return true;
}

nncc_model *open_probe(const char *path, const nncc_model *model) {
  nncc_options options = NNCC_OPTIONS_INIT;
  options.threads = nncc_info(model)->threads;
  if (!copy_description(path, model) || !succeeds(nncc_create(&probe.program, &options, &probe.model)))
    close_probe();
  return probe.model;
}

void close_probe(void) {
  nncc_close(probe.model);
  free((void *)probe.entries);
  close_description(&probe.original);
  probe = (struct Probe){0};
}

const nncc_abi_profiling_table *profiling_table(int function) {
  return probe.original.variant->profiling_tables[function];
}

void aim_probe(int function, double *seconds) {
  probe.function = function;
  probe.seconds = seconds;
}
