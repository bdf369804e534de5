// What a model says about the files that it loads.
#ifndef NNCC_DSL_LOADING_H
#define NNCC_DSL_LOADING_H

// Applies nn_optional, once every variable is known.
void mark_optional_variables(void);

#endif
