// Builds a function in the model language, and asks what the passes make of it.
#ifndef NNCC_TESTS_PASSES_CLAIMS_H
#define NNCC_TESTS_PASSES_CLAIMS_H

#include "schedule/kernel.h"
#include "support/compiled.h"
#include "support/shell.h"

#include <nncc/model.h>

void begin_model(void);
const Program *end_model(void);

// What the driver's passes make of the first function.
const Graph *transformed(const Program *program, Build build);
const Routine *scheduled_for(const Program *program, Build build);

// Goes on to the next seed whose random choices give a schedule in which `count` finds something.
Build next_build_with(const Program *program, Build build, int (*count)(const Routine *routine));

// transformed() and scheduled_for(), for AVX-512. The graph is not restructured.
const Graph *simplified(const Program *program);
const Routine *scheduled(const Program *program, bool optimize);

int count_ops(const Graph *graph, Op op);
int count_kernels(const Routine *routine, Form form);

// Transpositions aside, which depend on the target. Also checks the results against the reference.
void expect_kernel_count(const Program *program, int count);

// The kernel that writes this variable or output.
const Kernel *writer_of(const Routine *routine, const char *name);

#define SAMPLE(name, ...) nn_input(name, NN_F32, __VA_ARGS__)

#endif
