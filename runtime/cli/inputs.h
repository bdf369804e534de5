// The arrays for a function's inputs, read from the files that the command line names.
#ifndef NNCC_RUNTIME_CLI_INPUTS_H
#define NNCC_RUNTIME_CLI_INPUTS_H

#include "message.h"
#include "options.h"

#include "data/data.h"
#include "sized.h"

typedef struct {
  const nncc_function_info *function; // at the sizes
  nncc_function_info *sized;          // the same, unless it is the instance's own
  int64_t sizes[MOST_SIZES];
  int64_t rows;        // 0 if the function takes no row count
  int64_t batch_size;  // likewise
  DataInput *files;    // for each input
  DataClasses *known;  // the classes that the instance had for each
  const void **arrays; // their elements
} Inputs;

// Sets values[t] to what the bindings give for tensors[t], if anything. `kind` is "input" or "output".
bool match_bindings(const Bindings *bindings, const char *kind, const nncc_function_info *function,
                    const nncc_tensor_info *const *tensors, int count, const char **values);

// Afterwards all have the same rows, their labels are in range, and the instance has their classes.
// Call free_inputs even after a failure.
bool read_inputs(Inputs *inputs, nncc_model *model, const nncc_function_info *function, const Options *options);
void free_inputs(Inputs *inputs);

// Complains, and gives false, if a mapped file has changed since it was read.
bool check_data_files(void);

// For a run in batches of the inputs' size.
nncc_run_options run_options_for(const Inputs *inputs);

// Dimensions before the batch's make slabs of rows. An input that has no rows counts as one.
typedef struct {
  int64_t slabs;
  size_t row_bytes;
} RowLayout;

RowLayout layout_of_rows(const DataInput *file);

// The first NaN or infinity with its place, or no words. Places are right only until rows are held out.
Words find_bad_number(const Inputs *inputs);

#endif
