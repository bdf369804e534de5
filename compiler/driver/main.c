// The nncc program. A worker process does the compilation; this one prepares its folders, moves the results into
// place if all went well, and tidies up whatever happened.
#include "driver/files.h"
#include "driver/job.h"
#include "driver/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// While it loads, before main, OpenBLAS starts a spinning thread for each usable core. They would slow every run, take
// our signals and complicate fork, all for the small products of -verify. So libraries load with one core in sight.
static cpu_set_t usable_cores;

static void hide_cores(void) {
  cpu_set_t one_core = {0};
  CPU_SET(sched_getcpu(), &one_core);
  if (sched_getaffinity(0, sizeof usable_cores, &usable_cores) == 0)
    sched_setaffinity(0, sizeof one_core, &one_core);
}

__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(void) = hide_cores;

static void reveal_cores(void) { sched_setaffinity(0, sizeof usable_cores, &usable_cores); }

static Verdict cannot(const Job *job, const char *verb, const char *path) {
  return (Verdict){.failure = arena_format(job->arena, "cannot %s %s: %s", verb, path, strerror(errno))};
}

// A rename is atomic, and a process that has loaded the old library keeps it.
static Verdict move_into_place(const Job *job) {
  const char *paths[] = {job->options.output, job->options.header};
  for (int i = 0; i < COUNT_OF(paths); i++)
    if (rename(temporary_path(job, paths[i]), paths[i]) != 0)
      return cannot(job, "write", paths[i]);
  return (Verdict){0};
}

static Verdict carry_out(Job *job) {
  const char *output = job->options.output, *temporary = getenv("TMPDIR");
  if (!temporary || !*temporary)
    temporary = "/tmp";
  job->scratch = create_folder_in(job->arena, temporary);
  if (!job->scratch)
    return cannot(job, "create a temporary folder in", temporary);
  job->temporary_output = output ? create_folder_in(job->arena, folder_of(job->arena, output)) : NULL;
  if (output && !job->temporary_output)
    return cannot(job, "write", output);
  Verdict verdict = run_worker(job->arena, run_job, job, job->options.timeout);
  return output && !verdict.failure && !verdict.signal ? move_into_place(job) : verdict;
}

// Standard streams that the caller closed become /dev/null, lest a file of ours take their place.
static FILE *copy_standard_output(void) {
  int spare = 0;
  do
    spare = open("/dev/null", O_RDWR);
  while (spare >= 0 && spare <= STDERR_FILENO);
  FILE *copy = spare < 0 || dup3(STDOUT_FILENO, spare, O_CLOEXEC) < 0 ? NULL : fdopen(spare, "w");
  if (!copy)
    fatal("cannot write standard output: %s", strerror(errno));
  setlinebuf(copy); // -verify's lines show as they come, and in order with messages
  return copy;
}

int main(int argc, char **argv) {
  reveal_cores();
  Job job = {.arena = arena_create()};
  job.options = parse_options(job.arena, argc, argv);
  job.text = copy_standard_output();

  hold_signals();
  Verdict verdict = carry_out(&job);
  if (job.scratch)
    remove_folder(job.scratch);
  if (job.temporary_output)
    remove_folder(job.temporary_output);

  if (verdict.signal)
    end_by_signal(verdict.signal);
  if (verdict.failure && *verdict.failure)
    fatal("%s", verdict.failure);
  fclose(job.text);
  arena_destroy(job.arena);
  return verdict.failure ? 1 : 0;
}
