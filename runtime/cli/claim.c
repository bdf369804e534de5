// A name is claimed by a lock on its folder, at a byte that the name decides. A folder takes only read locks, which do
// not exclude each other, so a run first takes its own and then looks for another's.
#include "claim.h"

#include "common/crc.h"
#include "paths.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { ATTEMPTS = 4, LONGEST_PAUSE_MICROSECONDS = 20000 };

static bool try_lock(const char *path, off_t byte) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return true;
  struct flock own = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1}, other = own;
  other.l_type = F_WRLCK;
  if (fcntl(file, F_OFD_SETLK, &own) != 0 || fcntl(file, F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK)
    return true;
  close(file);
  return false;
}

// Two runs that start at once may see each other, so each backs off for a pseudo-random time.
static bool lock(const char *path, off_t byte) {
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (try_lock(path, byte))
      return true;
    usleep(extend_crc(getpid(), &attempt, sizeof attempt) % LONGEST_PAUSE_MICROSECONDS);
  }
  return false;
}

bool claim_name(const char *path) {
  Path target = link_target(path);
  const char *name = name_in_folder(target.text);
  return lock(path_beside(target.text, ".").text, (off_t)extend_crc(0, name, strlen(name)));
}

bool claim_contents(const char *path) { return lock(path, 0); }
