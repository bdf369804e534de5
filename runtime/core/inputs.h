// Refuses a caller's inputs before any code has run on them.
#ifndef NNCC_RUNTIME_CORE_INPUTS_H
#define NNCC_RUNTIME_CORE_INPUTS_H

#include "core/sizes.h"
#include "platform/error.h"

// That the caller has as many inputs or outputs as the function; `kind` says which, in the singular.
nncc_status check_count(const Plan *plan, const char *kind, const void *pointers, int given, int wanted);

// That no input is NULL.
static inline nncc_status check_present(const Plan *plan, const void *const *inputs) {
  for (int i = 0; i < plan->function->input_count; i++)
    if (!inputs[i])
      return FAIL(NNCC_ERROR_ARGUMENT, "%s: input %s is NULL", plan->function->name, plan->arguments[i].tensor->name);
  return NNCC_OK;
}

// That no index is out of range, in the inputs that are not NULL.
nncc_status check_indices(const Plan *plan, const void *const *inputs, const CallSizes *sizes);

// The same in buffers that have their shape in the largest call.
nncc_status check_batch(const Plan *plan, void *const *buffers, const CallSizes *sizes);

// Adds what the rule allows to the error message. `sizes` is NULL if they are not known.
void describe_rule(const nncc_abi_index_rule *rule, const CallSizes *sizes);

#endif
