// Whether this processor can run a variant. These are the back end's `probe` and `explain`.
#ifndef NNCC_RUNTIME_CPU_FEATURES_H
#define NNCC_RUNTIME_CPU_FEATURES_H

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

// A feature that the runtime does not know counts as missing.
nncc_status probe_features(const nncc_program *program, const nncc_abi_variant *variant, int64_t device, bool *can_run);
void explain_features(const nncc_program *program, const nncc_abi_variant *variant, int64_t device);

#endif
