// The ways in which compiled.c runs an artifact. Tensors are dense, with their sizes in the call.
#ifndef NNCC_TESTS_SUPPORT_RUNNER_H
#define NNCC_TESTS_SUPPORT_RUNNER_H

#include "support/compiled.h"

typedef struct Instance Instance; // each runner's own

typedef struct {
  Instance *(*create)(const Program *program, const char *artifact, Build build);
  void (*destroy)(Instance *instance);
  void (*get)(Instance *instance, const Variable *variable, void *data);
  void (*set)(Instance *instance, const Variable *variable, const void *data);
  int (*call)(Instance *instance, const Graph *function, Sizes sizes, void *const *arguments); // gives the fault
} Runner;

extern const Runner x86_runner, runtime_runner;

bool can_run_x86(const char *cpu);

#endif
