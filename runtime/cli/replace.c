#include "replace.h"

#include "files.h"
#include "message.h"
#include "paths.h"

#include "platform/replacement.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool write_stream(const char *path, const void *data, size_t bytes) {
  fflush(stdout);
  FILE *file = fopen(path, "a");
  bool is_written = file && fwrite(data, 1, bytes, file) == bytes;
  return (file && fclose(file) == 0 && is_written) || FAIL("cannot write %s: %s", path, strerror(errno));
}

bool replace_file(const char *path, const void *data, size_t bytes) {
  if (is_stream(path))
    return write_stream(path, data, bytes);
  if (!spare_weights(path, NULL))
    return false;
  Replacement file;
  bool is_replaced =
      begin_replacement(&file, path) && append_to_replacement(&file, data, bytes) && commit_replacement(&file);
  end_replacement(&file);
  return is_replaced || FAIL("%s", file.problem);
}
