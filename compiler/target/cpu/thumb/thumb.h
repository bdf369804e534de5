// Cortex-M with a floating-point unit, and no operating system.
#ifndef NNCC_TARGET_CPU_THUMB_THUMB_H
#define NNCC_TARGET_CPU_THUMB_THUMB_H

#include "target/cpu/cpu.h"

extern const Target thumb_v7em_target, thumb_v81m_target;

#endif
