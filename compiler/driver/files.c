#include "driver/files.h"

#include "support/diagnostic.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *file_name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *folder_of(Arena *arena, const char *path) {
  int length = (int)(file_name_of(path) - path);
  return length == 0 ? "." : arena_format(arena, "%.*s", length > 1 ? length - 1 : length, path);
}

const char *extension_of(const char *path) {
  const char *dot = strrchr(file_name_of(path), '.');
  return dot ? dot : path + strlen(path);
}

const char *without_extension(Arena *arena, const char *path) {
  return arena_format(arena, "%.*s", (int)(extension_of(path) - path), path);
}

const char *path_in(Arena *arena, const char *folder, const char *name) {
  return arena_format(arena, "%s/%s", folder, name);
}

const char *absolute_path(Arena *arena, const char *path) {
  char here[PATH_MAX];
  return path[0] != '/' && getcwd(here, sizeof(here)) ? path_in(arena, here, path) : path;
}

const char *create_folder_in(Arena *arena, const char *parent) {
  char absolute[PATH_MAX];
  return realpath(parent, absolute) ? mkdtemp(arena_format(arena, "%s/.nncc-XXXXXX", absolute)) : NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  remove(path);
  return 0;
}

void remove_folder(const char *path) { nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS); }

FILE *create_file(const char *path) {
  FILE *file = fopen(path, "we");
  if (!file)
    fatal("cannot write %s: %s", path, strerror(errno));
  return file;
}

void close_file(FILE *file, const char *name) {
  bool failed_earlier = ferror(file); // errno no longer says why
  if (fclose(file) != 0)
    fatal("cannot write %s: %s", name, strerror(errno));
  if (failed_earlier)
    fatal("cannot write %s; is the disk full?", name);
}

FILE *begin_text(Text *text) {
  text->file = open_memstream(&text->string, &text->bytes);
  if (!text->file)
    fatal("out of memory");
  return text->file;
}

char *end_text(Text *text) {
  if (fclose(text->file) != 0 || !text->string)
    fatal("out of memory");
  return text->string;
}

bool file_contains(const char *path, const void *part, size_t bytes) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return false;
  size_t size = (size_t)lseek(file, 0, SEEK_END);
  void *contents = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (contents == MAP_FAILED)
    return false;
  bool found = memmem(contents, size, part, bytes) != NULL;
  munmap(contents, size);
  return found;
}
