// The values of a function's nn_dynamic sizes: those of --size, and else those that the input files show.
#ifndef NNCC_RUNTIME_CLI_SIZES_H
#define NNCC_RUNTIME_CLI_SIZES_H

#include "inputs.h"

// Before the files are read. Sets the inputs' sizes, and puts a listing at those in the place of their function.
bool settle_sizes(Inputs *inputs, const nncc_model *model, const Options *options);

// After their rows are counted, which a dimension such as rows + 1 has to agree with.
bool check_sized_rows(Inputs *inputs, const nncc_model *model);

#endif
