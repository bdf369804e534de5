// Compiles and opens the programs of models/, as an application would.
#ifndef NNCC_TESTS_MODELS_INSTANCES_H
#define NNCC_TESTS_MODELS_INSTANCES_H

#include "support/shell.h"
#include "support/small_models.h"

#include <nncc/runtime.h>

nncc_model *open_model(const char *source, const char *flag);

void expect_ok(nncc_status status);

#define INPUTS(...) (const void *[]){__VA_ARGS__}, COUNT_OF(((const void *[]){__VA_ARGS__}))
#define OUTPUTS(...) (void *[]){__VA_ARGS__}, COUNT_OF(((void *[]){__VA_ARGS__}))

#endif
