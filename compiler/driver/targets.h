// The table of targets.
#ifndef NNCC_DRIVER_TARGETS_H
#define NNCC_DRIVER_TARGETS_H

#include "codegen/target.h"

// The first is the default, and is the machine that nncc runs on. NULL ends the table.
extern const Target *const targets[];

static inline const Target *host_target(void) { return targets[0]; }

#endif
