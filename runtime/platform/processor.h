// Which instruction-set extensions this processor and its operating system can run.
#ifndef NNCC_RUNTIME_PLATFORM_PROCESSOR_H
#define NNCC_RUNTIME_PLATFORM_PROCESSOR_H

#include <stdint.h>

// Bit f stands for feature f.
typedef uint32_t FeatureSet;

// As LLVM names it. Features are numbered from 0, and past the last one the name is NULL.
const char *feature_name(int feature);

FeatureSet present_features(void);

#endif
