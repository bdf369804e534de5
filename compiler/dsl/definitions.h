// The calls that define, read, assign and freeze variables by name.
#ifndef NNCC_DSL_DEFINITIONS_H
#define NNCC_DSL_DEFINITIONS_H

// The checks that need every variable.
void check_variables(void);

// Names the nearest, if one is near.
_Noreturn void reject_unknown_variable(const char *name);

#endif
