// The check that keeps NaN or infinite weights from replacing a good checkpoint.
#ifndef NNCC_RUNTIME_COMMON_FINITE_H
#define NNCC_RUNTIME_COMMON_FINITE_H

#include <nncc/runtime.h>

// "NaN" or "infinity" if the variable's dense values hold one that they should not; or else NULL.
const char *find_not_finite(const nncc_tensor_info *variable, const void *values);

#endif
