// Which instruction-set extensions this processor and its operating system can run.
#ifndef NNCC_RUNTIME_PLATFORM_PROCESSOR_H
#define NNCC_RUNTIME_PLATFORM_PROCESSOR_H

#include <nncc/runtime.h>
#include <stdbool.h>

// One bit for each feature that the runtime knows.
typedef struct {
  uint32_t present;
  uint32_t hidden; // by NNCC_DISABLE_CPU_FEATURES
} Processor;

nncc_status inspect_processor(Processor *processor);

// `features` are LLVM's names, with commas between. An unknown name counts as missing.
bool has_features(const Processor *processor, const char *features);

// Adds the missing ones to the error message.
void list_missing_features(const Processor *processor, const char *features);

#endif
