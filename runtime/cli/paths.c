#include "paths.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

Path make_path(const char *format, ...) {
  Path path;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(path.text, sizeof path.text, format, arguments);
  va_end(arguments);
  return path;
}

const char *name_in_folder(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

Path path_beside(const char *path, const char *name) {
  return make_path("%.*s%s", *name == '/' ? 0 : (int)(name_in_folder(path) - path), path, name);
}

Path link_target(const char *path) {
  Path target = make_path("%s", path);
  for (int links = 0; links < MOST_LINKS; links++) {
    Path next = {0};
    if (readlink(target.text, next.text, PATH_MAX) < 0)
      break;
    target = path_beside(target.text, next.text);
  }
  return target;
}

bool file_exists(const char *path) { return access(path, F_OK) == 0; }

bool is_taken(const char *path) {
  struct stat status;
  return lstat(path, &status) == 0;
}

static bool is_same_node(const char *path, const char *other) {
  struct stat a, b;
  return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino &&
         !S_ISCHR(a.st_mode); // such as /dev/null, which any number may share
}

bool is_same_file(const char *path, const char *other) {
  if (file_exists(path))
    return is_same_node(path, other);
  Path a = link_target(path), b = link_target(other);
  return strcmp(name_in_folder(a.text), name_in_folder(b.text)) == 0 &&
         is_same_node(path_beside(a.text, ".").text, path_beside(b.text, ".").text);
}

bool is_stream(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 &&
         (!S_ISREG(status.st_mode) || is_same_node(path, "/dev/stdout") || is_same_node(path, "/dev/stderr"));
}
