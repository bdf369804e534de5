// A mapped file that someone overwrites changes under the run, and one that is truncated raises SIGBUS. There are two
// defences. A lease makes a writer wait, which leaves time to move the array to a temporary file. Where there is no
// lease, or it runs out, the change is noticed afterwards.
#include "mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_MAPPED_BYTES = 32 << 20, NO_FILE = -1 };

typedef struct Mapping {
  struct Mapping *next;
  char *start, *elements;
  size_t bytes; // from the start

  // Only while it is of a user's file, and not of a temporary one.
  int file;
  char *path;
  struct stat status; // of when it was last known to be unchanged
  bool had_lease;
  volatile sig_atomic_t has_faulted;
} Mapping;

static Mapping *mappings;
static struct sigaction earlier_handler;

static Mapping *find_mapping(const void *address) {
  Mapping *mapping = mappings;
  while (mapping && (uintptr_t)address - (uintptr_t)mapping->start >= mapping->bytes)
    mapping = mapping->next;
  return mapping;
}

static Mapping *add_mapping(char *start, size_t bytes) {
  Mapping *mapping = start == MAP_FAILED ? NULL : malloc(sizeof *mapping);
  if (mapping) {
    *mapping = (Mapping){.next = mappings, .start = start, .elements = start, .bytes = bytes, .file = NO_FILE};
    mappings = mapping;
  } else if (start != MAP_FAILED) {
    munmap(start, bytes);
  }
  return mapping;
}

static void let_go_of_file(Mapping *mapping) {
  if (mapping->file != NO_FILE)
    close(mapping->file);
  free(mapping->path);
  mapping->file = NO_FILE;
  mapping->path = NULL;
}

// Temporary files

// /tmp is often in memory.
static const char *temporary_folder(void) {
  const char *folder = getenv("TMPDIR");
  return folder && *folder ? folder : "/var/tmp";
}

// The space is reserved, so that a full disk is an error now, and not a signal later.
static char *map_temporary_file(size_t bytes) {
  int file = open(temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (file < 0)
    return MAP_FAILED;
  errno = posix_fallocate(file, 0, (off_t)bytes);
  char *start = errno ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return start;
}

void *data_allocate(size_t bytes) {
  const Mapping *mapping = bytes < LEAST_MAPPED_BYTES ? NULL : add_mapping(map_temporary_file(bytes), bytes);
  return mapping ? mapping->elements : malloc(bytes ? bytes : 1);
}

void data_release(void *elements) {
  Mapping *mapping = find_mapping(elements), **link = &mappings;
  if (!mapping) {
    free(elements);
    return;
  }
  while (*link != mapping)
    link = &(*link)->next;
  *link = mapping->next;
  munmap(mapping->start, mapping->bytes);
  let_go_of_file(mapping);
  free(mapping);
}

// Users' files

// Zeros take the file's place, so that the program lives to save its work. Any other fault comes again on return.
static void survive_fault(int number, siginfo_t *fault, void *context) {
  (void)context;
  Mapping *mapping = find_mapping(fault->si_addr);
  if (mapping && mapping->file != NO_FILE && // NOLINTNEXTLINE(bugprone-signal-handler): it is a plain system call
      mmap(mapping->start, mapping->bytes, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, NO_FILE, 0) !=
          MAP_FAILED)
    mapping->has_faulted = true;
  else
    sigaction(number, &earlier_handler, NULL);
}

static void catch_signals(void) {
  static bool are_caught;
  if (!are_caught)
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = survive_fault, .sa_flags = SA_SIGINFO}, &earlier_handler);
  signal(SIGIO, SIG_IGN); // it tells of a writer that waits for the lease, which data_keep_files asks about instead
  are_caught = true;
}

void *map_stream(const Stream *stream, size_t bytes) {
  if (bytes < LEAST_MAPPED_BYTES)
    return NULL;
  catch_signals();
  size_t lead = (size_t)(stream->position % sysconf(_SC_PAGESIZE));
  int file = fileno(stream->file);
  Mapping *mapping =
      add_mapping(mmap(NULL, lead + bytes, PROT_READ, MAP_SHARED, file, stream->position - (off_t)lead), lead + bytes);
  if (!mapping)
    return NULL;
  mapping->elements += lead;
  mapping->file = fcntl(file, F_DUPFD_CLOEXEC, 0);
  mapping->path = strdup(stream->path);
  if (mapping->file == NO_FILE || !mapping->path || fstat(file, &mapping->status) != 0) {
    data_release(mapping->elements);
    return NULL;
  }
  mapping->had_lease = fcntl(file, F_SETLEASE, F_RDLCK) == 0;
  return mapping->elements;
}

bool data_is_read_only(const void *elements) {
  const Mapping *mapping = find_mapping(elements);
  return mapping && mapping->file != NO_FILE;
}

static bool holds_lease(const Mapping *mapping) { return fcntl(mapping->file, F_GETLEASE) == F_RDLCK; }

// Under a lease that nobody has asked for, a new time is only a `touch`.
static bool check_file(Mapping *mapping, DataMessage *error) {
  struct stat now, *before = &mapping->status;
  bool is_there = !mapping->has_faulted && fstat(mapping->file, &now) == 0;
  if (is_there && holds_lease(mapping))
    *before = now;
  if (is_there && now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
      now.st_mtim.tv_nsec == before->st_mtim.tv_nsec)
    return true;
  return FAIL(error, "%s was overwritten or cut short, or became unreadable, while it was in use", mapping->path);
}

bool data_check_files(DataMessage *error) {
  for (Mapping *mapping = mappings; mapping; mapping = mapping->next)
    if (mapping->file != NO_FILE && !check_file(mapping, error))
      return false;
  return true;
}

// The copy takes over the mapping's addresses.
static bool move_to_temporary_file(Mapping *mapping, DataMessage *error) {
  char *copy = map_temporary_file(mapping->bytes);
  if (copy == MAP_FAILED)
    return FAIL(error, "%s is about to be overwritten, and cannot be copied to %s: %s", mapping->path,
                temporary_folder(), strerror(errno));
  memcpy(copy, mapping->start, mapping->bytes);
  bool is_moved = check_file(mapping, error) && (mremap(copy, mapping->bytes, mapping->bytes,
                                                        MREMAP_MAYMOVE | MREMAP_FIXED, mapping->start) != MAP_FAILED ||
                                                 OUT_OF_MEMORY(error, mapping->path));
  if (is_moved)
    let_go_of_file(mapping);
  else
    munmap(copy, mapping->bytes);
  return is_moved;
}

bool data_keep_files(DataMessage *error) {
  for (Mapping *mapping = mappings; mapping; mapping = mapping->next)
    if (mapping->file != NO_FILE && mapping->had_lease && !holds_lease(mapping) &&
        !move_to_temporary_file(mapping, error))
      return false;
  return true;
}
