// Holds rows out of training, and scores them on a second instance, so that the first is not affected.
#ifndef NNCC_RUNTIME_CLI_VALIDATION_H
#define NNCC_RUNTIME_CLI_VALIDATION_H

#include "inputs.h"

typedef struct {
  const nncc_function_info *function; // NULL if there is no validation
  nncc_model *model, *copy;
  bool function_trains;
  int64_t rows, batch_size, sizes[MOST_SIZES];
  void **held_out;     // for each input of the function, or NULL if that has no rows
  const void **arrays; // what the function gets
} Validation;

// Chooses the function, before any data is read. Call free_validation even after a failure.
bool plan_validation(Validation *validation, nncc_model *model, const nncc_function_info *trainer,
                     const Options *options);

// Takes its rows out of the inputs.
bool hold_out(Validation *validation, Inputs *inputs, const Options *options);

// The result of the function's pass, for the model as it is now; NULL after a message.
const nncc_progress *validate(Validation *validation);

void free_validation(Validation *validation);

#endif
