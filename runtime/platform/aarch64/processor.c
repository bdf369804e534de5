// Asks Linux what the processor has. NEON is part of every AArch64.
#include "platform/processor.h"

#include <stddef.h>
#include <sys/auxv.h>

enum { HAS_BF16 = 1 << 14 }; // HWCAP2_BF16

const char *feature_name(int feature) { return feature == 0 ? "bf16" : NULL; }

FeatureSet present_features(void) { return (getauxval(AT_HWCAP2) & HAS_BF16) != 0; }
