// The loader maps the file itself, and then each page is replaced by a copy at the same address. Loading a copy of the
// file would be simpler; but debuggers and profilers go by its path, and an application that links it needs one
// library.
#include "library.h"

#include "common/arithmetic.h"
#include "common/crc.h"
#include "platform/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

typedef struct Library {
  struct Library *next;
  void *handle;
  uint64_t device, inode, checksum; // of the file, when it was loaded
  void *pin; // an unread mapping of the file: the loader knows it by its inode number, which must not be reused
  int copy;  // or else the descriptor of the copy that was loaded
  char name[PATH_MAX + 2 * CHAR_BIT * sizeof(uint64_t)]; // for the loader
} Library;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Library *libraries; // those that are loaded

// Detaching a library from its file

static char *page_of(uintptr_t address) {
  return (char *)(address - address % getpagesize()); // NOLINT(performance-no-int-to-ptr): as the loader gives it
}

// Another thread may be running this code, so the pages change in one step. Where a policy forbids code in anonymous
// memory, they stay as they are.
static void replace_pages(char *start, size_t bytes, unsigned flags) {
  int access = (flags & PF_R ? PROT_READ : 0) | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
  void *copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED)
    return;
  memcpy(copy, start, bytes);
  if (mprotect(copy, bytes, access) != 0 || mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
    munmap(copy, bytes);
}

static int detach_from_file(struct dl_phdr_info *object, size_t size, void *link_map) {
  (void)size;
  if (object->dlpi_name != ((const struct link_map *)link_map)->l_name)
    return false;
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    uintptr_t address = object->dlpi_addr + segment->p_vaddr;
    char *start = page_of(address);
    if (segment->p_type == PT_LOAD)
      replace_pages(start, page_of(address + segment->p_filesz + getpagesize() - 1) - start, segment->p_flags);
    else if (segment->p_type == PT_GNU_RELRO) // it follows the segment that it is a part of
      mprotect(start, page_of(address + segment->p_memsz) - start, PROT_READ);
  }
  return true;
}

// Loading

static void *find_loaded(const char *name) {
  void *handle = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
  if (handle)
    dlclose(handle);
  return handle;
}

static nncc_status fail(const LibraryFile *file, const char *reason) {
  return FAIL(NNCC_ERROR_FILE, "cannot load %s: %s", file->path, reason);
}

static nncc_status load(Library *library, const LibraryFile *file) {
  library->handle = dlopen(library->name, RTLD_NOW | RTLD_LOCAL);
  return library->handle ? NNCC_OK : fail(file, dlerror());
}

// The loader answers a path that it has seen with the library of that time, though the file has been replaced since.
// It knows any other path by the file that it leads to. So each load gets a spelling that none has had: the bits of the
// time, as "/" and "./" before the name. An inode number would not do, since the loader also remembers the paths that
// it was only asked about, and numbers are reused.
static void spell_name(Library *library, const LibraryFile *file) {
  static uint64_t latest;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  latest = MAX(latest + 1, (uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec);
  const char *name = strrchr(file->absolute, '/') + 1;
  char *end = mempcpy(library->name, file->absolute, name - file->absolute);
  for (uint64_t bits = find_loaded(file->absolute) ? latest : 0; bits > 0; bits >>= 1)
    end = stpcpy(end, bits & 1 ? "./" : "/");
  stpcpy(end, name);
}

static nncc_status load_file(Library *library, const LibraryFile *file) {
  library->pin = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file->descriptor, 0);
  if (library->pin == MAP_FAILED)
    return fail(file, strerror(errno));
  spell_name(library, file);
  TRY(load(library, file));
  struct link_map *link_map = NULL;
  if (dlinfo(library->handle, RTLD_DI_LINKMAP, (void *)&link_map) == 0)
    dl_iterate_phdr(detach_from_file, link_map);
  return NNCC_OK;
}

// For a file that was written into while it was loaded, which the loader would take for the earlier library.
static nncc_status load_copy(Library *library, const LibraryFile *file) {
  library->copy = memfd_create("nncc artifact", MFD_CLOEXEC);
  if (library->copy < 0)
    return fail(file, strerror(errno));
  for (off_t offset = 0; (uint64_t)offset < file->size;) {
    ssize_t sent = sendfile(library->copy, file->descriptor, &offset, file->size - offset);
    if (sent <= 0)
      return fail(file, sent < 0 ? strerror(errno) : "it is being written");
  }
  // Not /proc/self, which a debugger would take for itself.
  snprintf(library->name, sizeof library->name, "/proc/%d/fd/%d", getpid(), library->copy);
  return load(library, file);
}

// Sizes and times would miss `cp -p`.
static uint64_t checksum_of(const LibraryFile *file) {
  char block[4096];
  uint32_t crc = 0;
  off_t offset = 0;
  for (ssize_t count; (count = pread(file->descriptor, block, sizeof block, offset)) > 0; offset += count)
    crc = extend_crc(crc, block, count);
  return file->size << 32 | crc;
}

static nncc_status find_or_load(const LibraryFile *file, void **handle) {
  uint64_t checksum = checksum_of(file);
  bool was_overwritten = false;
  Library *library = libraries;
  for (; library; library = library->next)
    if (library->device == file->device && library->inode == file->inode) {
      if (library->checksum == checksum)
        return (*handle = dlopen(library->name, RTLD_NOW | RTLD_LOCAL)) ? NNCC_OK : fail(file, dlerror());
      was_overwritten = true;
    }
  library = calloc(1, sizeof *library);
  if (!library)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory for loading %s", file->path);
  *library = (Library){libraries, NULL, file->device, file->inode, checksum, .pin = MAP_FAILED, .copy = -1};
  libraries = library;
  TRY(was_overwritten ? load_copy(library, file) : load_file(library, file));
  *handle = library->handle;
  return NNCC_OK;
}

// Only the loader can tell, since the application may hold a library too.
static void forget_unloaded(void) {
  for (Library **link = &libraries; *link;) {
    Library *library = *link;
    if (library->handle && find_loaded(library->name) == library->handle) {
      link = &library->next;
      continue;
    }
    *link = library->next;
    if (library->pin != MAP_FAILED)
      munmap(library->pin, 1);
    if (library->copy >= 0)
      close(library->copy);
    free(library);
  }
}

nncc_status open_library(const LibraryFile *file, void **handle) {
  pthread_mutex_lock(&lock);
  forget_unloaded();
  nncc_status status = find_or_load(file, handle);
  if (status != NNCC_OK)
    forget_unloaded();
  pthread_mutex_unlock(&lock);
  return status;
}

void close_library(void *handle) {
  pthread_mutex_lock(&lock);
  dlclose(handle);
  forget_unloaded();
  pthread_mutex_unlock(&lock);
}
