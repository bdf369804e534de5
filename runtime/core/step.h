// One call of a function on the caller's buffers.
#ifndef NNCC_RUNTIME_CORE_STEP_H
#define NNCC_RUNTIME_CORE_STEP_H

#include "plan.h"

// What generated functions call: nncc_abi_model_head.call.
int32_t call_from_artifact(nncc_model *model, const nncc_program *program, int32_t function, int64_t rows,
                           void *const *arguments, const int64_t *dynamic);

// `fault` is as the generated code reports it, and not 0.
nncc_status report_fault(const Plan *plan, int32_t fault);

#endif
