#include "platform/files.h"

#include "platform/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static FileStamp stamp_of(const struct stat *status) {
  uint64_t modified = (uint64_t)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec; // it may wrap
  return (FileStamp){status->st_size, modified};
}

bool has_stamp(FileHandle file, FileStamp stamp) {
  struct stat status;
  return fstat(file, &status) == 0 && stamp_of(&status).bytes == stamp.bytes &&
         stamp_of(&status).modified == stamp.modified;
}

nncc_status open_input_file(const char *path, FileHandle *file, FileStamp *stamp) {
  *file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe would wait for a writer
  if (*file < 0)
    return FAIL(NNCC_ERROR_FILE, "cannot open %s: %s", path, strerror(errno));
  struct stat status;
  if (fstat(*file, &status) != 0 || !S_ISREG(status.st_mode))
    return FAIL(NNCC_ERROR_FILE, "%s is not a regular file", path);
  *stamp = stamp_of(&status);
  return NNCC_OK;
}

void close_input_file(FileHandle file) {
  if (file != NO_FILE)
    close(file);
}

nncc_status read_input_file(FileHandle file, const char *path, uint64_t offset, void *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t count = TEMP_FAILURE_RETRY(pread(file, (char *)data + done, bytes - done, offset + done));
    if (count < 0)
      return FAIL(NNCC_ERROR_FILE, "cannot read %s: %s", path, strerror(errno));
    if (count == 0)
      return FAIL(NNCC_ERROR_FORMAT, "%s: truncated while it was being read", path);
    done += count;
  }
  return NNCC_OK;
}

bool is_regular_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

nncc_status list_folder(const char *path, nncc_status (*visit)(const char *name, void *context), void *context) {
  DIR *folder = opendir(path);
  if (!folder)
    return FAIL(NNCC_ERROR_FILE, "cannot open %s: %s", path, strerror(errno));
  nncc_status status = NNCC_OK;
  for (const struct dirent *entry; status == NNCC_OK && (entry = readdir(folder));)
    status = visit(entry->d_name, context);
  closedir(folder);
  return status;
}
