// The programs of models/.
#ifndef NNCC_TESTS_NVPTX_MODELS_H
#define NNCC_TESTS_NVPTX_MODELS_H

#include "support/shell.h"

int count_models(void);
const char *name_at(int index);
const char *model_at(int index); // the large ones are shrunk
const char *model_named(const char *name);

#endif
