// What a user does on the platform under test: builds a project with its toolchain file, and runs the programs.
#ifndef NNCC_TESTS_PLATFORMS_PROJECT_H
#define NNCC_TESTS_PLATFORMS_PROJECT_H

#include "support/platforms.h"
#include "support/shell.h"

#define FIXTURES SOURCE_DIR "/tests/platforms/fixtures"

// Installs nncc and the platform's runtime, and builds the project into that folder. A NULL platform is this machine.
void build_project(const Platform *platform, const char *project, const char *folder);

// The platform's extension is added to the program's name, if that has none.
Outcome run_emulated(const char *const *words);
#define RUN_THERE(...) run_emulated((const char *const[]){__VA_ARGS__, NULL})
#define MUST_RUN_THERE(...) succeeded(RUN_THERE(__VA_ARGS__))

#endif
