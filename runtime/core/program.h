// Decides whether this runtime and this machine can run a program, before any of its code is called.
#ifndef NNCC_RUNTIME_CORE_PROGRAM_H
#define NNCC_RUNTIME_CORE_PROGRAM_H

#include "parts.h"

// NULL if this runtime has none for the variant.
const BackendEntry *find_backend(const nncc_abi_variant *variant);

// Refuses a program that is damaged, or of another ABI version. `origin` names it in messages.
nncc_status check_program(const nncc_program *program, const char *origin);

// Finds the best variant of a checked program that can run here. The GPU numbered `device` is looked at only if there
// is code for one.
nncc_status choose_variant(const nncc_program *program, const char *origin, int64_t device,
                           const nncc_abi_variant **chosen);

#endif
