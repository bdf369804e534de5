// The sizes that a call gives, and the shapes that its arguments then have.
#ifndef NNCC_RUNTIME_CORE_SIZES_H
#define NNCC_RUNTIME_CORE_SIZES_H

#include "core/plan.h"
#include "core/tensor.h"

// Those that the function lacks are 0. The rows of a run may be more than a batch.
typedef struct {
  int64_t rows, dynamic[NNCC_ABI_MAX_DYNAMIC];
} CallSizes;

// Checks the caller's values of the function's nn_dynamic sizes, and copies them.
nncc_status read_dynamic_sizes(const nncc_abi_function *function, const int64_t *given, int count, CallSizes *sizes);

CallSizes largest_call(const nncc_abi_function *function);
int64_t evaluate_formula(const nncc_abi_formula *formula, const CallSizes *sizes);
bool formula_follows_rows(const nncc_abi_formula *formula);

static inline bool has_formula(const nncc_abi_tensor *tensor, int dim) {
  return tensor->formulas && tensor->formulas[dim];
}

int64_t limit_at(const nncc_abi_index_rule *rule, const CallSizes *sizes);
int64_t tightest_limit(const nncc_abi_function *function, int argument, const CallSizes *sizes); // or 0 if it has none

Dims shape_at(const nncc_abi_tensor *tensor, const CallSizes *sizes);
size_t bytes_at(const Argument *argument, const CallSizes *sizes);

// An argument with one dimension of rows, as [slabs][rows][row_bytes]. With none, both are 0.
typedef struct {
  int64_t slabs;
  size_t row_bytes;
} Slabs;

Slabs slabs_at(const Argument *argument, const CallSizes *sizes);

#endif
