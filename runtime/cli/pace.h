#ifndef NNCC_RUNTIME_CLI_PACE_H
#define NNCC_RUNTIME_CLI_PACE_H

#include <nncc/runtime.h>

// How many steps to take between callbacks. It divides `steps_between_saves`, unless that is 0.
int64_t choose_callback_steps(const nncc_model *model, const nncc_function_info *function, double total_steps,
                              int64_t steps_between_saves);

#endif
