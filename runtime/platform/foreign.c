// Tells which platform a compiled file is for.
#include "loading.h"

#include "error.h"
#include "isa.h"
#include "system.h"

#include <string.h>

static const char *platform_of(const void *start, size_t bytes) {
  enum { ELF_MACHINE_AT = 18, ELF_ARM = 40, ELF_X86_64 = 62, ELF_AARCH64 = 183 };
  if (bytes < PLATFORM_MARK_BYTES)
    return NULL;
  if (memcmp(start, "MZ", 2) == 0)
    return "x86-64 Windows";
  if (memcmp(start, "\0asm", 4) == 0)
    return "WebAssembly";
  if (memcmp(start, "\177ELF", 4) != 0)
    return NULL;
  switch (((const unsigned char *)start)[ELF_MACHINE_AT]) {
  case ELF_X86_64: return "x86-64 Linux";
  case ELF_AARCH64: return "AArch64 Linux";
  case ELF_ARM: return "32-bit Arm";
  default: return "another processor";
  }
}

nncc_status check_platform(const char *path, const void *start, size_t bytes) {
  const char *own = ISA_NAME " " SYSTEM_NAME, *platform = platform_of(start, bytes);
  if (platform && strcmp(platform, own) != 0)
    return FAIL(NNCC_ERROR_UNSUPPORTED,
                "%s is not a library for %s, but for %s; compile the model with another -target", path, own, platform);
  return NNCC_OK;
}
