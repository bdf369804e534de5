// A kernel in a few words, for a person who wants to know which part of a model it is.
#ifndef NNCC_SCHEDULE_SUMMARY_H
#define NNCC_SCHEDULE_SUMMARY_H

#include "schedule/schedule.h"

const char *kernel_form_text(const Kernel *kernel);               // "product"
const char *kernel_axes_text(Arena *arena, const Kernel *kernel); // "a=32 b=128 over c=100", or ""

// "net.c:12,13  blocks.h:7", or "". Files keep their folders only `with_folders`.
const char *kernel_lines_text(Arena *arena, const Kernel *kernel, bool with_folders);

// Whether the value is an operation, not a load or a constant, and no earlier operation has the `same` kind of node.
bool is_first_operation(const Kernel *kernel, const Value *value, bool (*same)(const Node *, const Node *));

// In its product, at the full batch.
int64_t count_kernel_flops(const Kernel *kernel);
int64_t count_routine_flops(const Routine *routine);

#endif
