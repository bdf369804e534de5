// What a model says about the files that it loads.
#ifndef NNCC_DSL_LOADING_H
#define NNCC_DSL_LOADING_H

// Once every variable is known: marks those that a file may lack, and those that no training would make up for.
void mark_variables_for_loading(void);

#endif
