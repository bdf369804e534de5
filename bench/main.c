// nncc-bench: times artifacts through the public runtime. One that fails does not stop the rest, but sets the exit
// status. No instance is made asynchronous, so every call that is timed has waited for its GPU.
#include "functions.h"
#include "instances.h"
#include "options.h"
#include "profile.h"
#include "report.h"
#include "workloads.h"

#include <stdio.h>
#include <stdlib.h>

static bool list_devices(void) {
  int count = 0;
  if (!succeeds(nncc_device_count(&count)))
    return false;
  for (int device = 0; device < count; device++) {
    char name[DEVICE_NAME_BYTES];
    if (!succeeds(nncc_device_name(device, name, sizeof name)))
      return false;
    printf("GPU %d: %s\n", device, name);
  }
  return true;
}

static bool time_instance(const char *path, nncc_model *model, const Options *options) {
  if (options->only && !nncc_find_function(model, options->only))
    return FAIL("there is no function %s", options->only);
  if (options->profile)
    return nncc_info(model)->device >= 0 ? profile_launches(path, model, options)
                                         : profile_functions(path, model, options);
  const Workload *workload = options->functions ? NULL : find_workload(model);
  if (options->instances)
    return time_instances(workload, path, model, options);
  return workload ? time_workload(workload, &model, options) : time_functions(model, options);
}

typedef struct {
  bool timed;
  bool depends_on_device; // another GPU might give another result
} Attempt;

static Attempt time_on_device(const char *path, int64_t device, const Options *options) {
  nncc_options instance = NNCC_OPTIONS_INIT;
  instance.threads = options->threads;
  instance.device = device;
  nncc_model *model = NULL;
  nncc_status status = nncc_open(path, &instance, &model);
  if (!succeeds(status)) // the runtime's message names the file
    return (Attempt){false, status != NNCC_ERROR_FILE && status != NNCC_ERROR_FORMAT};

  report_on(path, model);
  bool on_gpu = nncc_info(model)->device >= 0;
  if (!on_gpu && options->device != NOT_GIVEN)
    note("--device does not apply: this was compiled for %s, not for a GPU", nncc_info(model)->processor);
  if (on_gpu && options->threads)
    note("--threads does not apply: this was compiled for a GPU");
  bool timed = time_instance(path, model, options);
  report_on(NULL, NULL);
  nncc_close(model);
  return (Attempt){timed, on_gpu};
}

static bool time_artifact(const char *path, const Options *options) {
  if (options->device != ALL_DEVICES)
    return time_on_device(path, given_or(options->device, 0), options).timed;
  // The first try needs no count: an artifact for a CPU runs without a GPU, and any other says why there is none.
  Attempt attempt = time_on_device(path, 0, options);
  int count = 0;
  if (attempt.depends_on_device && nncc_device_count(&count) != NNCC_OK)
    return attempt.timed && FAIL("%s", nncc_error());
  for (int device = 1; device < count; device++)
    attempt.timed &= time_on_device(path, device, options).timed;
  return attempt.timed;
}

int main(int argc, char **argv) {
  Options options = parse_options(argc, argv);
  begin_report(options.json);
  bool all_done = !options.list_devices || list_devices();
  for (int k = 0; k < options.artifact_count; k++)
    all_done &= time_artifact(options.artifacts[k], &options);
  return end_report() && all_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
