// Files and commands for tests. A test starts in an empty folder, and its text lives until it ends.
#ifndef NNCC_TESTS_SUPPORT_SHELL_H
#define NNCC_TESTS_SUPPORT_SHELL_H

#include "support/arena.h"

#include <check.h>
#include <stdbool.h>
#include <string.h>

#ifndef NNCC // a cross build names one that runs
#define NNCC BUILD_DIR "/bin/nncc"
#endif

void create_test_root(void);
void enter_test_folder(void);
void remove_test_root(void);

// Says that the test leaves out something that this machine cannot run. The test goes on with whatever it can.
void skip_for_want_of(const char *what);
// Prints what the tests have left out, and says whether there is any.
bool report_skips(void);

Arena *test_arena(void);

void write_file(const char *path, const char *text);
const char *read_file(const char *path);

// The functions of a generated header, without the sizes of memory before them and the list of variables after.
const char *read_declarations(const char *path);

typedef struct {
  int status; // 128 + N after signal N
  const char *out, *err;
} Outcome;

// Runs a program, found through PATH, without a shell.
Outcome run_command(const char *const *words);
#define RUN(...) run_command((const char *const[]){__VA_ARGS__, NULL})

// Fails the test, with the program's messages, unless it exits with 0. Gives its standard output.
const char *succeeded(Outcome outcome);
#define MUST_RUN(...) succeeded(RUN(__VA_ARGS__))

void expect_contains(const char *text, const char *part);

#endif
