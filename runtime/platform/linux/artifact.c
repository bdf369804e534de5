// Looks at a file before the dynamic loader does. The loader dies of SIGBUS on a truncated library, runs the
// constructors of any library, and would find the entry in any library that merely depends on an artifact.
#include "platform/loading.h"

#include "isa.h"
#include "library.h"
#include "platform/error.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <nncc/abi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  const char *path;
  int descriptor;
  uint64_t size, device, inode;
  Elf64_Ehdr header;
} File;

static bool holds(const File *file, uint64_t offset, uint64_t bytes) {
  return offset <= file->size && bytes <= file->size - offset;
}

static bool read_at(const File *file, uint64_t offset, void *data, size_t bytes) {
  return holds(file, offset, bytes) && pread(file->descriptor, data, bytes, (off_t)offset) == (ssize_t)bytes;
}

static bool read_section(const File *file, unsigned index, Elf64_Shdr *section) {
  return read_at(file, file->header.e_shoff + index * sizeof *section, section, sizeof *section);
}

static bool is_whole(const File *file) {
  for (unsigned s = 0; s < file->header.e_phnum; s++) {
    Elf64_Phdr segment;
    if (!read_at(file, file->header.e_phoff + s * sizeof segment, &segment, sizeof segment) ||
        (segment.p_filesz > 0 && !holds(file, segment.p_offset, segment.p_filesz)))
      return false;
  }
  return holds(file, file->header.e_shoff, file->header.e_shnum * sizeof(Elf64_Shdr));
}

static bool table_defines_entry(const File *file, const Elf64_Shdr *symbols, const Elf64_Shdr *names) {
  Elf64_Sym symbol;
  char name[sizeof NNCC_ABI_ENTRY];
  for (uint64_t at = 0; at < symbols->sh_size && read_at(file, symbols->sh_offset + at, &symbol, sizeof symbol);
       at += sizeof symbol)
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
        read_at(file, names->sh_offset + symbol.st_name, name, sizeof name) &&
        memcmp(name, NNCC_ABI_ENTRY, sizeof name) == 0)
      return true;
  return false;
}

static bool defines_entry(const File *file) {
  Elf64_Shdr section, names;
  for (unsigned s = 0; s < file->header.e_shnum && read_section(file, s, &section); s++)
    if (section.sh_type == SHT_DYNSYM)
      return read_section(file, section.sh_link, &names) && table_defines_entry(file, &section, &names);
  return false;
}

static nncc_status inspect(File *file) {
  struct stat status;
  if (fstat(file->descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    return FAIL(NNCC_ERROR_FILE, "%s is not a regular file", file->path);
  file->size = (uint64_t)status.st_size;
  file->device = status.st_dev;
  file->inode = status.st_ino;

  Elf64_Ehdr *header = &file->header;
  TRY(check_platform(file->path, header, read_at(file, 0, header, PLATFORM_MARK_BYTES) ? PLATFORM_MARK_BYTES : 0));
  bool is_elf = read_at(file, 0, header, SELFMAG) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
  bool has_header = read_at(file, 0, header, sizeof *header);
  if (!is_elf || (has_header && header->e_type != ET_DYN))
    return FAIL(NNCC_ERROR_FORMAT, "%s is not a shared library; an artifact to open is the .so that nncc writes",
                file->path);
  if (has_header && header->e_ident[EI_CLASS] != ELFCLASS64)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "%s is not a library for " ISA_NAME, file->path);
  if (!has_header || !is_whole(file))
    return FAIL(NNCC_ERROR_FORMAT, "%s is truncated", file->path);
  if (!defines_entry(file))
    return FAIL(NNCC_ERROR_FORMAT, "%s is not an nncc artifact: it does not define " NNCC_ABI_ENTRY, file->path);
  return NNCC_OK;
}

nncc_status load_artifact(const char *path, void **library, const nncc_program **program) {
  // The loader searches for a bare name, and takes a relative path that it has seen for the same file in any folder.
  char absolute[PATH_MAX];
  File file = {.path = path};
  file.descriptor = realpath(path, absolute) ? open(absolute, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  if (file.descriptor < 0)
    return FAIL(NNCC_ERROR_FILE, "cannot open %s: %s", path, strerror(errno));
  nncc_status status = inspect(&file);
  if (status == NNCC_OK)
    status = open_library(&(LibraryFile){path, absolute, file.descriptor, file.device, file.inode, file.size}, library);
  close(file.descriptor);
  TRY(status);

  const nncc_program *const *entry = dlsym(*library, NNCC_ABI_ENTRY);
  if (!entry || !*entry) {
    close_library(*library);
    return FAIL(NNCC_ERROR_FORMAT, "%s is not an nncc artifact: " NNCC_ABI_ENTRY " names no program", path);
  }
  *program = *entry;
  return NNCC_OK;
}

void unload_artifact(void *library) { close_library(library); }
