// Parallel code generation, as in GCC's link-time optimization: a large module becomes several object files.
#ifndef NNCC_DRIVER_PARTITIONS_H
#define NNCC_DRIVER_PARTITIONS_H

#include "codegen/backend.h"

typedef LIST(const char *) PathList;

// `paths` starts with the file that `out` writes. It gets the names of any further objects, which lie beside that one.
// They must be linked into one shared library, which does not export the symbols that they share.
void write_partitions(Arena *arena, Ir *ir, const Backend *backend, FILE *out, PathList *paths);

#endif
