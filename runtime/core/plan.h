// What a step needs to know about a function, worked out when the instance is created.
#ifndef NNCC_RUNTIME_CORE_PLAN_H
#define NNCC_RUNTIME_CORE_PLAN_H

#include "heap.h"

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

typedef struct {
  const nncc_tensor_info *tensor;
  const nncc_abi_tensor *abi;
  size_t bytes;  // in the largest call
  char *staging; // on a CPU, room for that many; other functions use it too, so nothing there outlasts a step
  bool is_boolean;
  int batch_dims; // how many dimensions follow the rows; one that is no multiple of them counts twice
  // With one batch dimension, the tensor is [slabs][rows][row_bytes] at the largest dynamic sizes.
  int row_dim;
  int64_t slabs;
  size_t row_bytes;
  bool is_scored; // an output that a score reads
} Argument;

typedef struct {
  const nncc_abi_index_rule *abi;
  const Argument *input;
  bool is_whole; // it covers all of the input
} IndexRule;

typedef struct {
  const nncc_abi_function *function;
  nncc_abi_entry *entry;     // on a CPU
  struct ThreadTuner *tuner; // on a CPU, with more than one thread
  bool is_internal;
  bool gives_internal_outputs; // the caller has buffers for those too
  int argument_count;
  Argument *arguments; // inputs, then outputs, then internal outputs
  IndexRule *rules;
} Plan;

// One plan for each function, or NULL if memory runs out.
Plan *plan_functions(Heap *heap, const nncc_program *program, const nncc_model_info *info);

// The caller's buffer for an argument that is an output, or NULL.
static inline void *callers_output(const Plan *plan, void *const *outputs, int argument) {
  int output = argument - plan->function->input_count;
  return outputs && (output < plan->function->output_count || plan->gives_internal_outputs) ? outputs[output] : NULL;
}

#endif
