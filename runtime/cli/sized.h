// A function's listing at given values of its nn_dynamic sizes, so that a tool can go on as if they were fixed.
#ifndef NNCC_RUNTIME_CLI_SIZED_H
#define NNCC_RUNTIME_CLI_SIZED_H

#include <nncc/runtime.h>

// The shapes, `per_row` and index limits are those at these sizes, and `rows` for a dimension that is no multiple of
// them. `bytes` stays that of the largest call. The caller gives it to free(). NULL if the runtime refuses the sizes,
// or if memory runs out.
nncc_function_info *function_at_sizes(const nncc_model *model, const nncc_function_info *function, int64_t rows,
                                      const int64_t *sizes);

// The place of the size that has this name, or -1.
int find_size(const nncc_function_info *function, const char *name);

enum { MOST_SIZES = 3 }; // of a function

#endif
