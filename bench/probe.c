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
  void *library;
  const nncc_abi_variant *original, *variants[1];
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
    probe.original->entries[probe.function](frame);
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
static const nncc_program *find_program(const char *path) {
  char absolute[PATH_MAX];
  probe.library = realpath(path, absolute) ? dlopen(absolute, RTLD_NOW | RTLD_NOLOAD) : NULL;
  const nncc_program *const *entry = probe.library ? dlsym(probe.library, NNCC_ABI_ENTRY) : NULL;
  return entry ? *entry : NULL;
}

static bool copy_description(const char *path, const nncc_model_info *info) {
  if (info->device >= 0)
    return FAIL("--profile times the kernels of x86 code, and this was compiled for a GPU; --functions times its "
                "functions");
  const nncc_program *program = find_program(path);
  for (int v = 0; program && v < program->variant_count; v++)
    if (program->variants[v]->cpu == info->processor)
      probe.original = program->variants[v];
  if (!program || !probe.original)
    return FAIL("the file was replaced or removed while it was being opened");

  probe.entries = (nncc_abi_entry **)calloc((size_t)program->function_count + 1, sizeof *probe.entries);
  if (!probe.entries)
    return FAIL("out of memory");
  for (int f = 0; f < program->function_count; f++)
    probe.entries[f] = enter;
  probe.variant = *probe.original;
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
  if (!copy_description(path, nncc_info(model)) || !succeeds(nncc_create(&probe.program, &options, &probe.model)))
    close_probe();
  return probe.model;
}

void close_probe(void) {
  nncc_close(probe.model);
  free((void *)probe.entries);
  if (probe.library)
    dlclose(probe.library);
  probe = (struct Probe){0};
}

const nncc_abi_profiling_table *profiling_table(int function) { return probe.original->profiling_tables[function]; }

void aim_probe(int function, double *seconds) {
  probe.function = function;
  probe.seconds = seconds;
}
