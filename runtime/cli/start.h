// Brings an instance into the state of the checkpoints that the command line names.
#ifndef NNCC_RUNTIME_CLI_START_H
#define NNCC_RUNTIME_CLI_START_H

#include "inputs.h"

bool load_start(nncc_model *model, const Options *options); // --load, and then --seed

// Loads the whole of a run, and makes sure that this program can go on with it.
bool load_run(nncc_model *model, const char *path, const Options *options);

// Makes sure that the loaded run trained on these rows, as far as it says.
bool check_run_data(const nncc_model *model, const char *path, const Inputs *inputs, const Options *options);

// Records those rows in the instance's notes, which go into its checkpoints.
bool note_run_data(nncc_model *model, const Inputs *inputs);

#endif
