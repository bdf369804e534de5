// -verify: runs an artifact beside the reference interpreter.
#ifndef NNCC_DRIVER_VERIFY_H
#define NNCC_DRIVER_VERIFY_H

#include "driver/instance.h"

#define VERIFY_SEED INT64_C(0x5eed0123456789ab) // uses both halves of the word

// For a new instance of `program` with that seed. Checks its initial state, and then calls every function `steps` times
// on seeded random input. Prints the differences of each call. False at the first mismatch.
bool verify_instance(const Program *program, Instance *instance, int steps, FILE *out);

#endif
