// The parts that a build of the runtime has beside the core. The core names none of them: ../parts.c fills in these
// tables, and a smaller build has a shorter file in its place.
#ifndef NNCC_RUNTIME_CORE_PARTS_H
#define NNCC_RUNTIME_CORE_PARTS_H

#include "backend.h"

typedef struct {
  const Backend *backend;
  const struct Runner *runner; // how nncc_fit runs on it; NULL in a build without fit/
} BackendEntry;

// A part that keeps something in every instance.
typedef struct {
  bool (*create)(nncc_model *model);  // false if memory runs out
  void (*destroy)(nncc_model *model); // follows even if `create` failed, or was never reached
  void (*reset)(nncc_model *model);
  void (*reseed)(nncc_model *model);
} Extension;

// Each ends with NULL.
extern const BackendEntry backends[];
extern const Extension *const extensions[];

#define FOR_EACH_EXTENSION(extension) for (const Extension *const *extension = extensions; *extension; extension++)

#endif
