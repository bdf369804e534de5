// Small helpers that standard C lacks. Each evaluates an argument more than once.
#ifndef NNCC_RUNTIME_COMMON_ARITHMETIC_H
#define NNCC_RUNTIME_COMMON_ARITHMETIC_H

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// For an unsigned size and a power of two.
#define ALIGN_UP(size, alignment) ((size) + -(size) % (alignment))

#endif
