// Records a model in the test's own process, compiles it, and uses it through the runtime as an application would. A
// test has one instance at a time.
#ifndef NNCC_TESTS_SUPPORT_APPLICATION_H
#define NNCC_TESTS_SUPPORT_APPLICATION_H

#include "support/compiled.h"
#include "support/shell.h"

#include <math.h>
#include <nncc/model.h>
#include <nncc/runtime.h>

// A loop test's index holds its target in the lowest place, and whatever else it varies above that.
enum { X86, NVPTX, TARGETS };
const char *cpu_of(int index);

// A 16-bit type.
typedef struct {
  nn_type type;
  const char *name;
  float ulp; // the step from 1 to the next value
} Half;

enum { HALVES = 2 };
extern const Half halves[HALVES];

uint16_t bits_of(Half half, float x);
float value_in(Half half, uint16_t bits);

extern nncc_model *instance;

// Starts a function, and a program if none is being recorded.
void begin_function(const char *name);

// Ends the program and makes its instance. False, after saying that the test is skipped, if this machine cannot run it.
bool start_on(const char *cpu);
void start(int index); // on the target of a loop test's index

void open_artifact(const char *path);

// For the nncc program. The text starts at line 2, below the #include of the model language.
void write_model(const char *text);

void expect_ok(nncc_status status);

// The arguments are the inputs, then room for the outputs.
void call(const char *function, int64_t rows, void *const *arguments);
#define CALL(function, rows, ...) call(function, rows, (void *const[]){__VA_ARGS__})

bool has_variable(const char *name);
void *get_variable(const char *name);
float get_real(const char *name); // its first element
int64_t get_count(const char *name);

void set_variable(const char *name, const void *data);
void fill_variable(const char *name, float value);

// Every variable's value, and the names of those that now have other bits, in order and each after a space.
typedef void *const *Snapshot;
Snapshot take_snapshot(void);
const char *changed_since(Snapshot snapshot);

// The next of a fixed sequence, in [0, bound).
int draw(int bound);

// Exactly, with the same sign if 0; any NaN is like another.
bool is_same(double a, double b);
#define EXPECT_SAME(got, wanted) expect_same(got, wanted, #got, __LINE__)
void expect_same(double got, double wanted, const char *what, int line);

#endif
