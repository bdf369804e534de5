// Opens the artifact, and finds and sets what the command line names in it.
#ifndef NNCC_RUNTIME_CLI_INSTANCE_H
#define NNCC_RUNTIME_CLI_INSTANCE_H

#include "message.h"
#include "options.h"

// Both give NULL after a message. A second instance runs the same code as `model`.
nncc_model *open_instance(const Options *options);
nncc_model *open_second_instance(const nncc_model *model, const Options *options);

bool check_settings(const nncc_model *model, const Options *options);
bool apply_settings(nncc_model *model, const Options *options);

const nncc_function_info *find_named_function(const nncc_model *model, const char *name); // NULL after a message
Words list_functions(const nncc_model *model);
Words describe_machine(const nncc_model *model);

#endif
