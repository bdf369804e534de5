// Where the file system allows, the new file has no name until it is complete, so that a kill leaves nothing behind.
#include "platform/replacement.h"

#include "new_file.h"
#include "platform/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40, NEW_FILE_MODE = 0666 };

// Sets the message, and gives false.
#define REFUSE(replacement, format, ...)                                                                               \
  (snprintf((replacement)->problem, sizeof(replacement)->problem, format, (replacement)->path, __VA_ARGS__), false)

static bool fail(Replacement *replacement, int error) {
  return REFUSE(replacement, "cannot write %s: %s", strerror(error));
}

// Not realpath, as the last link may lead to a file that does not exist yet.
static bool follow_links(Replacement *replacement) {
  char link[PATH_MAX], *target = replacement->target, *name = target;
  const char *next = replacement->path;
  for (int links = 0; links <= MOST_LINKS; links++) {
    char *start = next[0] == '/' ? target : name;
    if (!memccpy(start, next, '\0', target + PATH_MAX - start))
      return fail(replacement, ENAMETOOLONG);
    char *slash = strrchr(target, '/');
    replacement->name = name = slash ? slash + 1 : target;
    ssize_t length = readlink(target, link, sizeof link - 1);
    if (length < 0)
      return true;
    link[length] = '\0';
    next = link;
  }
  return fail(replacement, ELOOP);
}

static bool open_folder(Replacement *replacement) {
  char folder[PATH_MAX + 1];
  snprintf(folder, sizeof folder, "%.*s.", (int)(replacement->name - replacement->target), replacement->target);
  replacement->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return replacement->folder >= 0 || fail(replacement, errno);
}

// Links the file under a name that is free, or creates it there if it is not open yet.
static bool take_temporary_name(Replacement *replacement, mode_t mode) {
  char *name = replacement->temporary;
  for (unsigned attempt = 0;; attempt++) {
    snprintf(name, sizeof replacement->temporary, ".nncc-%ld-%u.tmp", current_process(), attempt);
    int result = 0;
    if (replacement->file >= 0)
      result = give_name(replacement->file, replacement->folder, name);
    else
      result = replacement->file = openat(replacement->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (result >= 0)
      return true;
    name[0] = '\0';
    if (errno != EEXIST)
      return fail(replacement, errno);
  }
}

static bool create_file(Replacement *replacement, mode_t mode) {
  replacement->file = create_unnamed(replacement->folder, mode);
  return replacement->file >= 0 || take_temporary_name(replacement, mode);
}

bool begin_replacement(Replacement *replacement, const char *path) {
  *replacement = (Replacement){.path = path, .folder = -1, .file = -1};
  struct stat earlier;
  bool exists = stat(path, &earlier) == 0;
  if (!exists && (errno != ENOENT || path[0] == '\0'))
    return fail(replacement, errno);
  if (exists && !S_ISREG(earlier.st_mode))
    return REFUSE(replacement, "cannot write %s: %s", "it is not a regular file");
  if (!follow_links(replacement) || !open_folder(replacement) ||
      !create_file(replacement, exists ? S_IRUSR | S_IWUSR : NEW_FILE_MODE))
    return false;
  if (exists)
    inherit_permissions(replacement->file, &earlier);
  return true;
}

bool rewind_replacement(Replacement *replacement) {
  return lseek(replacement->file, 0, SEEK_SET) == 0 || fail(replacement, errno);
}

bool append_to_replacement(Replacement *replacement, const void *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t written = TEMP_FAILURE_RETRY(write(replacement->file, (const char *)data + done, bytes - done));
    if (written <= 0)
      return fail(replacement, written < 0 ? errno : ENOSPC);
    done += written;
  }
  return true;
}

bool commit_replacement(Replacement *replacement) {
  if (TEMP_FAILURE_RETRY(fsync(replacement->file)) != 0)
    return fail(replacement, errno);
  if (!replacement->temporary[0] && !take_temporary_name(replacement, 0))
    return false;
  if (renameat(replacement->folder, replacement->temporary, replacement->folder, replacement->name) != 0)
    return fail(replacement, errno);
  replacement->temporary[0] = '\0';
  if (TEMP_FAILURE_RETRY(fsync(replacement->folder)) != 0 && errno != EINVAL) // some file systems have no such thing
    return REFUSE(replacement, "%s has been written, but may not outlast a power cut: %s", strerror(errno));
  return true;
}

void end_replacement(const Replacement *replacement) {
  if (replacement->temporary[0])
    unlinkat(replacement->folder, replacement->temporary, 0);
  if (replacement->file >= 0)
    close(replacement->file);
  if (replacement->folder >= 0)
    close(replacement->folder);
}
