// Opens the other instances like the first. The trial then runs as for one, but on all of them.
#include "instances.h"

#include "report.h"
#include "runs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

static bool open_others(nncc_model **models, const char *path, const Options *options) {
  nncc_options instance = NNCC_OPTIONS_INIT;
  instance.threads = options->threads;
  instance.device = MAX(nncc_info(models[0])->device, 0);
  for (int64_t k = 1; k < options->instances; k++)
    if (!succeeds(nncc_open(path, &instance, &models[k])))
      return false;
  return true;
}

bool time_instances(const Workload *workload, const char *path, nncc_model *first, const Options *options) {
  if (!workload || workload->run != run_epochs)
    return FAIL("--instances needs a standard workload whose run is one nncc_fit; dqn, ppo and mnist are not");
  nncc_model **models = (nncc_model **)calloc((size_t)options->instances, sizeof *models);
  if (!models)
    return FAIL("not enough memory for %" PRId64 " instances", options->instances);
  models[0] = first;
  bool timed = open_others(models, path, options) && time_workload(workload, models, options);
  for (int64_t k = 1; k < options->instances; k++)
    nncc_close(models[k]);
  free((void *)models);
  return timed;
}
