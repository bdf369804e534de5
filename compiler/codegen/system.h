// What an operating system, or the lack of one, means for an artifact.
#ifndef NNCC_CODEGEN_SYSTEM_H
#define NNCC_CODEGEN_SYSTEM_H

#include <stdbool.h>

typedef struct {
  const char *shared_extension; // of a library that nncc_open loads; NULL if there are none
  const char *shared_flags;     // that make the C compiler link one
  const char *program_flags;    // the same for a program with the static runtime
  const char *program_extension;
  bool has_threads;
  bool marks_imports; // a shared library lists its exports, and a header has to say that they are imported
  bool has_flash;     // code and constants lie in read-only memory, and both kinds of memory are small
} System;

extern const System linux_system, windows_system, wasi_system, bare_system;

#endif
