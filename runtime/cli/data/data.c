// Splits each source into a path and a selector, and reads each file.
#include "data.h"

#include "formats.h"
#include "origin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// A key may hold commas, so this option is known only at the end.
static void take_classes_option(DataOrigin *origin) {
  char *comma = strrchr(origin->selector, ',');
  origin->are_all_classes = strcmp(comma ? comma + 1 : origin->selector, "classes=yes") == 0;
  if (origin->are_all_classes)
    *(comma ? comma : origin->selector) = '\0';
}

// A path may hold colons too, so it is the longest start of the source that names a file.
static bool split_source(DataInput *input, DataMessage *error) {
  input->path = strdup(input->source);
  input->origin = calloc(1, sizeof *input->origin);
  if (!input->path || !input->origin)
    return OUT_OF_MEMORY(error, input->source);
  struct stat status;
  while (stat(input->path, &status) != 0) {
    char *colon = strrchr(input->path, ':');
    if (!colon)
      return FAIL(error, "cannot open %s: %s", input->source, strerror(errno));
    *colon = '\0';
  }
  const char *rest = input->source + strlen(input->path);
  input->origin->selector = strdup(rest + (*rest == ':'));
  if (!input->origin->selector)
    return OUT_OF_MEMORY(error, input->source);
  take_classes_option(input->origin);
  return !S_ISDIR(status.st_mode) || FAIL(error, "%s is a folder; name a file in it", input->path);
}

static bool is_same_file(const char *path, const char *other_path) {
  struct stat file, other;
  return stat(path, &file) == 0 && stat(other_path, &other) == 0 && file.st_dev == other.st_dev &&
         file.st_ino == other.st_ino;
}

static bool read_first(DataInput *inputs, int count, DataMessage *error) {
  DataInput *sharers[count];
  int sharer_count = 0;
  for (int k = 0; k < count; k++)
    if (k == 0 || is_same_file(inputs[0].path, inputs[k].path))
      sharers[sharer_count++] = &inputs[k];
  Stream stream;
  bool is_read = open_stream(&stream, inputs[0].path, error) && read_stream(&stream, sharers, sharer_count);
  close_stream(&stream);
  return is_read;
}

// A row that may be a header is data if the input then has just as many rows as it must have.
static bool settle_doubt(const DataInput *input, const DataInput *inputs, int count, DataMessage *error) {
  if (!*input->origin->doubt.text || input->rows == 0)
    return true;
  for (const DataInput *other = inputs; other < inputs + count; other++)
    if (!*other->origin->doubt.text && other->rows == input->rows)
      return true;
  *error = input->origin->doubt;
  return false;
}

bool data_read(DataInput *inputs, int count, DataMessage *error) {
  for (DataInput *input = inputs; input < inputs + count; input++)
    *input = (DataInput){input->source, input->tensor, input->known_classes,
                         .array = {input->tensor->name, input->tensor->type}};
  for (int k = 0; k < count; k++)
    if (!split_source(&inputs[k], error))
      return false;
  for (int k = 0; k < count; k++)
    if (!inputs[k].array.elements && !read_first(inputs + k, count - k, error))
      return false;
  for (int k = 0; k < count; k++)
    if (!settle_doubt(&inputs[k], inputs, count, error))
      return false;
  return true;
}

bool data_find_shape(const DataInput *input, DataArray *found, DataMessage *error) {
  DataInput own = {input->source, input->tensor, .array = {input->tensor->name, input->tensor->type}, .found = found};
  found->rank = -1;
  struct stat status;
  bool is_sound = split_source(&own, error);
  if (is_sound && stat(own.path, &status) == 0 && S_ISREG(status.st_mode))
    is_sound = read_first(&own, 1, error) || found->rank >= 0;
  data_free(&own, 1);
  return is_sound;
}

void data_free(DataInput *inputs, int count) {
  for (DataInput *input = inputs; input < inputs + count; input++) {
    free(input->path);
    data_release(input->array.elements);
    for (size_t k = 0; k < input->classes.count; k++)
      free(input->classes.names[k]);
    free(input->classes.names);
    free_origin(input->origin);
    *input = (DataInput){.source = input->source, .tensor = input->tensor, .known_classes = input->known_classes};
  }
}
