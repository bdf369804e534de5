// nn_named_parameters: a model's own list of its parameters.
#ifndef NNCC_DSL_PARAMETERS_H
#define NNCC_DSL_PARAMETERS_H

// Rejects a program in which a list misses a parameter that is defined after it.
void check_parameter_lists(void);

#endif
