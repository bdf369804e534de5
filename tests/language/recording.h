// Records a model in the test's own process, and runs it on the reference interpreter. A test has one model at a time.
#ifndef NNCC_TESTS_LANGUAGE_RECORDING_H
#define NNCC_TESTS_LANGUAGE_RECORDING_H

#include "graph/graph.h"
#include "support/shell.h"

#include <math.h>
#include <nncc/model.h>

// Starts a function, and a program if none is being recorded.
void begin_function(const char *name);

// Ends the program, verifies it, and makes an instance with seed 0.
Program *finish(void);
void restart(int64_t seed);

const Graph *function_named(const char *name);
const Variable *variable_named(const char *name); // NULL if there is none
const char *variable_names(void);                 // with spaces between

// The elements of a tensor in the last call, or of a variable.
typedef struct {
  Type type;
  int64_t count;
  double *at;
} Values;

// Element `index` of the tensor of this name, as in recorded.py.
double sample(const char *name, Type type, int64_t index);
Values samples(const char *name, Type type, int64_t count, int64_t first);

// An input holds its samples unless it is given other values, which then last.
void give(const char *input, Values values);
void set_variable(const char *name, Values values);
#define VALUES(...) ((Values){TYPE_F32, COUNT_OF(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__}})

// Gives the fault's message, or NULL.
const char *call(const char *name, int64_t rows);
const char *call_with_sizes(const char *name, Sizes sizes);
Values output(const char *name);
Values variable(const char *name);

// The same values in their own type, as compiled code takes them.
void *packed(Values values, Type type);

// The inputs of the last call, then room for its outputs.
void *const *packed_arguments(void);

void expect_close(double got, double wanted, double tolerance, const char *what); // relative, above 1
void expect_values(Values got, Values wanted);
bool same_values(Values a, Values b);

#endif
