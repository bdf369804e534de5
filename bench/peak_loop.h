// Each instruction set's folder has this loop. It is assembly, so that the peak is the same with every compiler and its
// flags.
#ifndef NNCC_BENCH_PEAK_LOOP_H
#define NNCC_BENCH_PEAK_LOOP_H

// Takes about a millisecond, on vectors as wide as those of code for that processor. Gives the operations done.
double multiply_and_add(const char *processor);

#endif
