// x86-64 with AVX2 or AVX-512, for Linux and Windows.
#ifndef NNCC_TARGET_CPU_X86_X86_H
#define NNCC_TARGET_CPU_X86_X86_H

#include "target/cpu/cpu.h"

extern const Target x86_target, x86_windows_target;
extern const Isa x86_isa;

#endif
