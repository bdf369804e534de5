// Models and tables for nncc-run, and ways to run it.
#ifndef NNCC_TESTS_RUNNER_FIXTURES_H
#define NNCC_TESTS_RUNNER_FIXTURES_H

#include "support/shell.h"

#include <stdbool.h>

#define NNCC_RUN BUILD_DIR "/bin/nncc-run"
#define POINTS "--input", "x=points.csv:a,b", "--input", "y=points.csv:label"
#define FIT(...) RUN(NNCC_RUN, "fit", "net.so", POINTS, __VA_ARGS__)
#define FIT_WORDS(...) ((const char *const[]){NNCC_RUN, "fit", "net.so", POINTS, __VA_ARGS__, NULL})

// The index of a loop test.
enum { X86, SIMULATOR, TARGETS };

// Compiles net.so from the functions, and has later commands find the simulator. `flag` may be NULL.
void compile_net(const char *functions, const char *flag, int target);

// Writes points.csv, of 100 rows that are sorted by label, and compiles a classifier for it with batches of 8.
// It has predict, and a train_step and eval_step that share a random stream. Its state `steps` counts the steps, and
// its loss is NaN once they pass the state `limit`.
void prepare_classifier(const char *flag, int target);

// Of a variable in a checkpoint of net.so.
double saved_value(const char *checkpoint, const char *variable);

double number_after(const char *text, const char *label);
double csv_cell(const char *path, int line, int column); // both from 1
int count_of(const char *text, const char *part);
bool exists(const char *path);

void expect_same_files(const char *path, const char *other);
void expect_error(Outcome outcome, int status, const char *message);

// A fit that has set its handlers, and waits before its first step.
typedef struct {
  int process, reader, filled_bytes;
} HeldRun;

HeldRun hold_run(const char *const *words);
Outcome release_run(HeldRun run);
void kill_run(HeldRun run);

// Sends the signals, up to a 0, to a held run.
Outcome run_with_signals(const char *const *words, const int *signals);

// `out` has all that a terminal of this width received.
Outcome run_on_terminal(const char *const *words, int columns);

#endif
