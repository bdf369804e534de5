#include "ranks.h"

#include "files.h"
#include "instance.h"
#include "paths.h"

#include <stdio.h>
#include <stdlib.h>

static bool follow(Options *options, int rank) {
  if (options->resume && !options->resume_from && file_exists(options->save))
    options->resume_from = options->save;
  options->resume = options->resume_from != NULL;
  options->save = options->log = options->plot = NULL;
  report_only_errors(rank);
  return freopen("/dev/null", "w", stdout) || FAIL("cannot open /dev/null");
}

nncc_model *open_as_rank(Options *options) {
  if (options->command == CALL) {
    complain_of_usage("only fit runs on several ranks; run call without mpirun");
    return NULL;
  }
  options->is_rank = true;
  nncc_model *model = open_instance(options);
  if (model && !(leads(model) ? check_files(options) : follow(options, nncc_info(model)->rank)))
    end_all_ranks(model);
  return model;
}

void end_all_ranks(const nncc_model *model) {
  if (nncc_info(model)->ranks > 1)
    exit(failure_status());
}
