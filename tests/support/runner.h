// The ways in which compiled.c runs an artifact. Tensors are dense, with their sizes in the call.
#ifndef NNCC_TESTS_SUPPORT_RUNNER_H
#define NNCC_TESTS_SUPPORT_RUNNER_H

#include "driver/instance.h"
#include "support/compiled.h"

typedef struct {
  void (*destroy)(void *instance);
  void (*get)(void *instance, const Variable *variable, void *data);
  void (*set)(void *instance, const Variable *variable, const void *data);
  int (*call)(void *instance, const Graph *function, Sizes sizes, void *const *arguments); // gives the fault
} Runner;

extern const Runner x86_runner, runtime_runner;

// The first runner's instance. The second takes an Instance.
void *load_x86_code(const Program *program, const char *artifact, Build build);

bool can_run_x86(const char *cpu);

#endif
