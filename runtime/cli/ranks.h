// nncc-run under mpirun. Every rank reads the data and trains. Rank 0 alone prints, and writes the files.
#ifndef NNCC_RUNTIME_CLI_RANKS_H
#define NNCC_RUNTIME_CLI_RANKS_H

#include "options.h"

#include <nncc/runtime.h>

// Opens the instance, checks the files, and takes from the options what is not this rank's to do. NULL after a failure.
nncc_model *open_as_rank(Options *options);

static inline bool leads(const nncc_model *model) { return nncc_info(model)->rank == 0; }

// For a failure before the run, which may be one rank's alone. It exits, and the launcher then ends the others.
void end_all_ranks(const nncc_model *model);

#endif
