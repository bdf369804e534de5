// Each command gets a new instance of the artifact, and gives false after a message.
#ifndef NNCC_RUNTIME_CLI_COMMANDS_H
#define NNCC_RUNTIME_CLI_COMMANDS_H

#include "options.h"

#include <nncc/runtime.h>

bool run_info(nncc_model *model, const Options *options);
bool run_fit(nncc_model *model, const Options *options);
bool run_call(nncc_model *model, const Options *options);

#endif
