// Whether a GPU and its driver can run a variant. These are the back end's `check`, `probe` and `explain`.
#ifndef NNCC_RUNTIME_CUDA_CARD_H
#define NNCC_RUNTIME_CUDA_CARD_H

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

nncc_status check_device_code(const nncc_program *program, const nncc_abi_variant *variant, const char *origin);

// Opens the driver if need be, but makes no context.
nncc_status probe_card(const nncc_program *program, const nncc_abi_variant *variant, int64_t device, bool *can_run);

void explain_card(const nncc_program *program, const nncc_abi_variant *variant, int64_t device);

#endif
