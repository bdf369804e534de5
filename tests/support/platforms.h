// The other platforms, each under its emulator. With NNCC_TEST_PLATFORM set to one of their names, the tests that
// compile programs in their own process run them there, in place of x86. `./dev cross` must have built its runtime.
#ifndef NNCC_TESTS_SUPPORT_PLATFORMS_H
#define NNCC_TESTS_SUPPORT_PLATFORMS_H

#include "driver/instance.h"

typedef struct {
  const char *name, *triple, *cpu;
  const char *emulator; // as -emulator takes it
  bool keeps_denormals;
} Platform;

// NULL without that variable.
const Platform *tested_platform(void);

const Target *target_of(const Platform *platform);
const char *libraries_of(const Platform *platform); // the folder with its runtime

// Links the object, compiled as for a shared library, into a program, and starts that.
Instance *serve_object(const Platform *platform, const char *object, Libraries needed, int64_t seed, int threads);

#endif
