// nncc-run: lists, trains and calls any artifact, through the public runtime and the library of data files.
#include "commands.h"
#include "common/launcher.h"
#include "files.h"
#include "instance.h"
#include "interrupt.h"
#include "message.h"
#include "ranks.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool run_command(nncc_model *model, const Options *options) {
  const nncc_model_info *info = nncc_info(model);
  if (info->device < 0 && options->device != NOT_GIVEN)
    note("--device does not apply: %s was compiled for %s, not for a GPU", options->artifact, info->processor);
  if (info->device >= 0 && options->threads)
    note("--threads does not apply: %s was compiled for a GPU", options->artifact);
  switch (options->command) {
  case INFO: return run_info(model, options);
  case FIT: return run_fit(model, options);
  case CALL: return run_call(model, options);
  }
  abort();
}

static bool finish_output(void) {
  if (fflush(stdout) != 0)
    return FAIL("cannot write to standard output: %s", strerror(errno));
  return !ferror(stdout) || FAIL("some of the standard output could not be written");
}

int main(int argc, char **argv) {
  signal(SIGXFSZ, SIG_IGN); // a limit on file size fails the write, and not the run
  Options options = parse_options(argc, argv);
  bool is_rank = options.command != INFO && find_launcher().ranks > 1;
  nncc_model *model = is_rank ? open_as_rank(&options) : check_files(&options) ? open_instance(&options) : NULL;
  bool done = model && run_command(model, &options);
  nncc_close(model);
  free_options(&options);
  if (!done)
    return failure_status();
  if (interruption())
    return 128 + interruption();
  return finish_output() ? EXIT_SUCCESS : EXIT_FAILURE;
}
