#include "backup.h"

#include "message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

// Contents

static bool is_start_of(const char *path, const char *other) {
  FILE *part = fopen(path, "r"), *whole = fopen(other, "r");
  bool agrees = part && whole;
  for (char a[BUFSIZ], b[BUFSIZ]; agrees && !feof(part);) {
    size_t bytes = fread(a, 1, sizeof a, part);
    agrees = !ferror(part) && fread(b, 1, bytes, whole) == bytes && memcmp(a, b, bytes) == 0;
  }
  if (part)
    fclose(part);
  if (whole)
    fclose(whole);
  return agrees;
}

// A symbolic link is no copy.
static bool is_copy_of(const char *path, const char *other) {
  struct stat a, b;
  return lstat(path, &a) == 0 && S_ISREG(a.st_mode) && stat(other, &b) == 0 && a.st_size == b.st_size &&
         is_start_of(path, other);
}

// Closes `to`, once all is on the disk.
static bool send_file(const char *path, off_t offset, int to) {
  int from = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t sent = from < 0 ? -1 : 1;
  while (sent > 0)
    sent = sendfile(to, from, &offset, INT_MAX);
  bool is_sent = sent == 0 && fsync(to) == 0;
  int error = errno;
  if (from >= 0)
    close(from);
  close(to);
  errno = error;
  return is_sent;
}

bool append_file(const char *from, int64_t offset, const char *to) {
  int file = open(to, O_WRONLY | O_CLOEXEC);
  if (file >= 0)
    lseek(file, 0, SEEK_END);
  return file >= 0 && send_file(from, offset, file);
}

static bool copy_file(const char *path, const char *name) {
  struct stat status;
  int file = stat(path, &status) == 0 ? open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;
  if (file < 0)
    return false;
  bool has_group = fchown(file, status.st_uid, status.st_gid) == 0 || fchown(file, -1, status.st_gid) == 0;
  fchmod(file, status.st_mode & (has_group ? ACCESSPERMS : ACCESSPERMS & ~S_IRWXG));
  if (send_file(path, 0, file))
    return true;
  int error = errno;
  unlink(name);
  errno = error;
  return false;
}

bool link_or_copy(const char *path, const char *name) {
  return linkat(AT_FDCWD, path, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 || copy_file(path, name);
}

// Names

static Path numbered_backup(const char *path, int number) {
  return number == 1 ? make_path("%s.bak", path) : make_path("%s.bak%d", path, number);
}

static Backup choose_backup(const char *path) {
  for (int number = 1;; number++) {
    Path name = numbered_backup(path, number);
    bool is_free = !is_taken(name.text);
    if (is_free || is_copy_of(name.text, path))
      return (Backup){name, is_free};
  }
}

Path latest_backup(const char *path) {
  int count = 0;
  while (is_taken(numbered_backup(path, count + 1).text))
    count++;
  return count ? numbered_backup(path, count) : (Path){0};
}

// Keeping and dropping

void announce_backup(const char *path) {
  note("%s exists, and will be kept as %s before it is replaced", path, choose_backup(path).path.text);
}

static bool back_up(const char *path, Backup *backup, bool (*keep)(const char *, const char *)) {
  if (!file_exists(path))
    return true;
  Backup chosen = choose_backup(path);
  if (chosen.is_new && !keep(path, chosen.path.text))
    return FAIL("cannot keep the earlier %s as %s: %s", path, chosen.path.text, strerror(errno));
  note("the earlier %s is kept as %s", path, chosen.path.text);
  *backup = chosen;
  return true;
}

bool back_up_for_renaming(const char *path, Backup *backup) { return back_up(path, backup, link_or_copy); }

// A copy, so that links to the file, and whoever follows it, get what is written next.
bool back_up_for_writing(const char *path, Backup *backup) { return back_up(path, backup, copy_file); }

static void drop(Backup *backup, const char *path) {
  if (unlink(backup->path.text) == 0)
    note("%s is removed again, since %s holds all of it", backup->path.text, path);
  backup->is_new = false;
}

void drop_backup_if_repeated(Backup *backup, const char *path) {
  if (backup->is_new && is_copy_of(backup->path.text, path))
    drop(backup, path);
}

void drop_backup_if_extended(Backup *backup, const char *path) {
  if (backup->is_new && is_start_of(backup->path.text, path))
    drop(backup, path);
}
