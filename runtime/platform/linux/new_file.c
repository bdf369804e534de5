#include "platform/posix/new_file.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
  char text[32];
} DescriptorPath;

// The only way to give a name to a file that has none, short of a privilege.
static DescriptorPath path_of(int descriptor) {
  DescriptorPath path;
  snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
  return path;
}

int create_unnamed(int folder, mode_t mode) {
  return access(path_of(folder).text, F_OK) == 0 ? openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, mode) : -1;
}

int give_name(int file, int folder, const char *name) {
  return linkat(AT_FDCWD, path_of(file).text, folder, name, AT_SYMLINK_FOLLOW);
}

// As far as the process and the file system allow: a checkpoint matters more than its owner does.
void inherit_permissions(int file, const struct stat *earlier) {
  bool has_group = fchown(file, earlier->st_uid, earlier->st_gid) == 0 || fchown(file, -1, earlier->st_gid) == 0;
  fchmod(file, earlier->st_mode & (has_group ? ACCESSPERMS : ACCESSPERMS & ~S_IRWXG));
}
