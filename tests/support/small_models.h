// The programs of models/, at sizes that the reference and the simulator get through quickly.
#ifndef NNCC_TESTS_SUPPORT_SMALL_MODELS_H
#define NNCC_TESTS_SUPPORT_SMALL_MODELS_H

#include <stdbool.h>

bool is_large_model(const char *name);

// Gives the path of a source for models/NAME.c: that file, or one in the test's folder that sets its sizes.
const char *small_model(const char *name);

#endif
