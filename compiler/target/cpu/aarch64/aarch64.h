// AArch64 with NEON, for Linux.
#ifndef NNCC_TARGET_CPU_AARCH64_AARCH64_H
#define NNCC_TARGET_CPU_AARCH64_AARCH64_H

#include "target/cpu/cpu.h"

extern const Target aarch64_target;

#endif
