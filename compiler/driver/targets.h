// The table of targets.
#ifndef NNCC_DRIVER_TARGETS_H
#define NNCC_DRIVER_TARGETS_H

#include "codegen/target.h"

// NULL ends the table.
extern const Target *const targets[];

// The one that nncc runs on.
const Target *this_machine(void);

#endif
