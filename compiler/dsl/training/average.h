// nn_ema: one scope of variables that trails another.
#ifndef NNCC_DSL_TRAINING_AVERAGE_H
#define NNCC_DSL_TRAINING_AVERAGE_H

// Rejects a program in which an average misses a variable of either scope.
void check_averages(void);

// Gives each average the ties within the scope that it follows, as a deep copy of a module has them.
void tie_averages(void);

// An average that came before its optimizer, in the current function, moves only if that updates.
void finish_averages(void);

#endif
