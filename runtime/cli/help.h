#ifndef NNCC_RUNTIME_CLI_HELP_H
#define NNCC_RUNTIME_CLI_HELP_H

#include "options.h"

// For one command, or with 0 for the whole program.
const char *help_text(Command command);

#endif
