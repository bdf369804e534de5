#include "files.h"

#include "backup.h"
#include "claim.h"
#include "message.h"
#include "stored.h"

#include "data/data.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  const char *flag, *path;
  bool is_replaced; // by renaming a new file; otherwise it is written in place, and may be a pipe or a terminal
} Destination;

// A source is PATH or PATH:SELECTOR, and both may have colons of their own.
static bool is_file_of_source(const char *path, const char *source) {
  char *prefix = allocate_text("%s", source);
  for (char *colon = NULL; !file_exists(prefix) && (colon = strrchr(prefix, ':'));)
    *colon = '\0';
  bool same = file_exists(prefix) && is_same_file(path, prefix);
  free(prefix);
  return same;
}

static bool is_loaded_from(const char *path, const char *load) {
  return is_same_file(path, load) || is_same_file(path, make_path("%s/model.safetensors", load).text);
}

bool is_start(const Options *options, const char *path) {
  for (int l = 0; l < options->loads.count; l++)
    if (is_loaded_from(path, options->loads.items[l]))
      return true;
  return options->resume_from && is_same_file(path, options->resume_from);
}

bool loads_file_to_save(const Options *options) {
  const Names *loads = &options->loads;
  return options->save && loads->count > 0 && !options->skip && !options->rename &&
         is_loaded_from(options->save, loads->items[loads->count - 1]);
}

static bool check_unread(const Destination *file, const Options *options) {
  if (is_same_file(file->path, options->artifact))
    return REFUSE("%s %s would overwrite the artifact", file->flag, file->path);
  for (int i = 0; i < options->inputs.count; i++)
    if (is_file_of_source(file->path, options->inputs.items[i].value))
      return REFUSE("%s %s would overwrite an input", file->flag, file->path);
  if (strcmp(file->flag, "--save") != 0 && is_start(options, file->path))
    return REFUSE("%s %s would overwrite the checkpoint to start from", file->flag, file->path);
  return true;
}

// Tries to write: permissions say nothing about a file system that is full, remote or read-only.
static const char *obstacle_in_folder(const char *path) {
  Path probe = path_beside(link_target(path).text, ".nncc-run-XXXXXX");
  int file = mkstemp(probe.text);
  const char *obstacle = file < 0 || write(file, "", 1) < 0 ? strerror(errno) : NULL;
  if (file >= 0) {
    close(file);
    unlink(probe.text);
  }
  return obstacle;
}

static const char *obstacle_to_writing(const Destination *file) {
  struct stat status;
  if (stat(file->path, &status) != 0)
    return errno == ENOENT ? obstacle_in_folder(file->path) : strerror(errno);
  if (S_ISDIR(status.st_mode))
    return "it is a folder";
  if (file->is_replaced && !S_ISREG(status.st_mode))
    return "it is not an ordinary file";
  if (access(file->path, W_OK) != 0)
    return strerror(errno);
  return file->is_replaced ? obstacle_in_folder(file->path) : NULL;
}

static bool claim(const Destination *file) {
  if (file->is_replaced)
    return claim_name(file->path);
  return is_stream(file->path) || (claim_name(file->path) && claim_contents(file->path));
}

static bool check_destinations(const Destination *files, int count, const Options *options) {
  for (const Destination *file = files; file < files + count; file++) {
    if (!check_unread(file, options))
      return false;
    for (const Destination *other = files; other < file; other++)
      if (is_same_file(file->path, other->path))
        return REFUSE("%s %s and %s %s are the same file", other->flag, other->path, file->flag, file->path);
    const char *obstacle = obstacle_to_writing(file);
    if (obstacle)
      return FAIL("%s %s cannot be written: %s", file->flag, file->path, obstacle);
    if (!claim(file))
      return FAIL("%s %s is being written by another run; wait for that, or name another file", file->flag, file->path);
  }
  return true;
}

// Several outputs may go to one file.
static int count_earlier_uses(const Bindings *outputs, int output) {
  int uses = 0;
  for (int o = 0; o < output; o++)
    uses += strcmp(outputs->items[o].value, outputs->items[output].value) == 0;
  return uses;
}

static bool check_formats(const Options *options) {
  DataMessage error;
  const Bindings *outputs = &options->outputs;
  for (int o = 0; o < outputs->count; o++)
    if (!data_check_output(outputs->items[o].value, 1 + count_earlier_uses(outputs, o), &error))
      return REFUSE("%s", error.text);
  const char *extension = options->plot ? strrchr(name_in_folder(options->plot), '.') : NULL;
  if (extension && strcasecmp(extension, ".svg") != 0)
    return REFUSE("--plot writes SVG, so %s should end in .svg", options->plot);
  return true;
}

bool check_files(const Options *options) {
  Destination *files = allocate(options->outputs.count + 3, sizeof *files);
  int count = 0;
  if (options->save)
    files[count++] = (Destination){"--save", options->save, true};
  if (options->log)
    files[count++] = (Destination){"--log", options->log, false};
  if (options->plot)
    files[count++] = (Destination){"--plot", options->plot, !is_stream(options->plot)};
  for (int o = 0; o < options->outputs.count; o++)
    if (count_earlier_uses(&options->outputs, o) == 0)
      files[count++] = (Destination){"--output", options->outputs.items[o].value, true};
  bool usable = check_destinations(files, count, options) && check_formats(options);
  free(files);
  return usable;
}

bool spare_weights(const char *path, const nncc_function_info *writer) {
  return !holds_weights(path, writer) || back_up_for_renaming(path, &(Backup){0});
}
