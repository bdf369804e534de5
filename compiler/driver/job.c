#include "driver/job.h"

#include "driver/files.h"
#include "driver/header.h"
#include "driver/tools.h"
#include "driver/tune.h"
#include "driver/verify.h"
#include "driver/weights.h"
#include "driver/worker.h"
#include "dsl/recorder.h"
#include "transform/check_numerics.h"
#include "transform/frozen_weights.h"

#include <dlfcn.h>
#include <nncc/abi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *temporary_path(const Job *job, const char *path) {
  return path_in(job->arena, job->temporary_output, file_name_of(path));
}

static void *load_model(const char *library) {
  void *model = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (!model) {
    const char *reason = dlerror(), *undefined = strstr(reason, "undefined symbol");
    if (undefined)
      fatal("cannot load the model: %s; name the .c file that defines it after the model's", undefined);
    fatal("cannot load the model: %s", reason);
  }
  return model;
}

static int add_names(Arena *arena, NameList *list, NameList names) {
  FOR_EACH (name, names)
    PUSH(arena, *list, arena_format(arena, "%s", name));
  return names.count;
}

// The model stays loaded, for nodes point to the names of its files.
static Program *record_model(Arena *arena, const char *library, const Options *options) {
  for (NameList frozen = {0}, with_own_precision = {0};;) {
    recorder_begin();
    if (options->compile.is_data_parallel)
      recorder_share_rows();
    recorder_set_precision(options->precision, options->allows_tf32, &with_own_precision);
    FOR_EACH (name, frozen)
      recorder_freeze_from_start(name);
    enter_model();
    void *model = load_model(library);
    recorder_run_functions();
    int too_late = add_names(arena, &frozen, recorder_frozen_too_late());
    too_late += add_names(arena, &with_own_precision, recorder_set_precision_too_late());
    if (too_late > 0)
      dlclose(model); // so that its static variables start afresh
    leave_model();
    if (too_late == 0)
      return recorder_finish();
  }
}

// If there is a `mark`, only a file that holds it, or an empty one, may be replaced.
static void check_replaceable(const char *path, const void *mark, size_t mark_bytes) {
  struct stat status;
  if (stat(path, &status) != 0)
    return;
  if (!S_ISREG(status.st_mode))
    fatal("cannot write %s: it is not a regular file", path);
  if (mark && status.st_size > 0 && !file_contains(path, mark, mark_bytes))
    fatal("will not overwrite %s, which nncc did not write; move it, or choose another output with -o", path);
}

static void check_destinations(const Job *job) {
  const char *folder = folder_of(job->arena, job->temporary_output); // absolute, for the model may have changed folder
  const uint64_t magic = NNCC_ABI_MAGIC;
  const Options *options = &job->options;
  check_replaceable(path_in(job->arena, folder, file_name_of(options->output)),
                    options->output_is_default ? &magic : NULL, sizeof magic);
  check_replaceable(path_in(job->arena, folder, file_name_of(options->header)), HEADER_MARK, strlen(HEADER_MARK));
}

static Libraries compile_to(FILE *out, Job *job, const Program *program, OutputKind kind) {
  CompileOptions options = job->options.compile;
  options.footprint = &job->footprint;
  options.shared = kind == OUTPUT_SHARED;
  options.objects = options.shared && job->objects.count ? &job->objects : NULL;
  options.report = job->options.report && kind == job->options.output_kind ? job->text : NULL;
  return compile_program(program, &options, out);
}

static Libraries write_object(Job *job, const Program *program, OutputKind kind, const char *path) {
  FILE *file = create_file(path);
  Libraries needed = compile_to(file, job, program, kind);
  close_file(file, path);
  return needed;
}

// An archive's member takes this name.
static const char *object_path(const Job *job) {
  return arena_format(job->arena, "%s/%.100s.o", job->scratch, job->options.compile.prefix);
}

static Instance *start_instance(const Job *job, Libraries needed) {
  const Target *platform = platform_of(&job->options.compile);
  if (!job->options.emulator) {
    const char *artifact = path_in(job->arena, job->scratch, "artifact.so");
    link_shared_library(job->arena, platform, job->objects, needed, artifact);
    return open_instance(job->arena, artifact, VERIFY_SEED, 0);
  }
  const char *server = arena_format(job->arena, "%s/server%s", job->scratch, platform->system->program_extension);
  link_server(job->arena, platform, job->objects, needed, NULL, server);
  return serve_instance(job->arena, emulator_command(job->arena, job->options.emulator, server), VERIFY_SEED, 0);
}

static void verify(const Job *job, const Program *program, Libraries needed) {
  Instance *instance = start_instance(job, needed);
  bool matches = verify_instance(program, instance, job->options.verify_steps, job->text);
  close_instance(instance);
  if (!matches)
    fatal("the compiled code did not pass -verify");
}

static void write_artifact(Job *job, const Program *program, Libraries needed) {
  const char *artifact = temporary_path(job, job->options.output), *object = object_path(job);
  const Target *platform = platform_of(&job->options.compile);
  switch (job->options.output_kind) {
  case OUTPUT_SHARED: link_shared_library(job->arena, platform, job->objects, needed, artifact); break;
  case OUTPUT_ARCHIVE:
    needed = write_object(job, program, OUTPUT_ARCHIVE, object);
    create_archive(job->arena, platform, object, artifact);
    break;
  case OUTPUT_OBJECT: needed = write_object(job, program, OUTPUT_OBJECT, artifact); break;
  }
  FILE *header = create_file(temporary_path(job, job->options.header));
  write_header(header, program, &job->options, needed, job->footprint);
  close_file(header, job->options.header);
}

void run_job(void *context) {
  Job *job = context;
  const Options *options = &job->options;
  setenv("TMPDIR", job->scratch, true); // so that an interrupted C compiler leaves nothing behind

  const char *library = path_in(job->arena, job->scratch, "model.so");
  compile_model(job->arena, options, library);
  if (options->depfile)
    write_depfile(job->arena, options); // before the model runs, for it may change folder
  Program *program = record_model(job->arena, library, options);
  if (is_narrow(options->frozen) && choose_frozen_weights(program, options->frozen) == 0)
    fprintf(stderr,
            "nncc: warning: -frozen %s has no effect, as no product or embedding reads a frozen weight; "
            "nn_freeze(\"*\") freezes every parameter\n",
            type_name(options->frozen));
  if (options->weights)
    start_from_weights(program, options->weights, options->compile.prefix, job->scratch);
  if (options->check_numerics)
    check_numerics(program); // here, so that -verify's reference has the checks too
  check_symbols(program, options->compile.prefix);
  if (options->output)
    check_destinations(job);
  if (options->tune)
    job->options.compile.tuning = tune(job, program);

  if (options->compile.stage != STAGE_OBJECT)
    compile_to(job->text, job, program, options->output_kind);
  Libraries needed = {0};
  if (options->verify_steps || (options->output && options->output_kind == OUTPUT_SHARED)) { // it serves both
    PUSH(job->arena, job->objects, object_path(job));
    needed = write_object(job, program, OUTPUT_SHARED, object_path(job));
  }
  if (options->verify_steps)
    verify(job, program, needed);
  if (options->output)
    write_artifact(job, program, needed);
  close_file(job->text, "standard output");
}
