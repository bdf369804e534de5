// Builds programs with each MPI, and launches them.
#ifndef NNCC_TESTS_RANKS_RANKS_H
#define NNCC_TESTS_RANKS_RANKS_H

#include "support/shell.h"

#define FIXTURES SOURCE_DIR "/tests/ranks/fixtures"
#define NNCC_RUN BUILD_DIR "/bin/nncc-run"

enum { OPEN_MPI, MPICH, MPIS };

static inline const char *mpi_name(int mpi) { return mpi == OPEN_MPI ? "openmpi" : "mpich"; }

#define LAUNCH(mpi, ranks, ...)                                                                                        \
  RUN(FIXTURES "/launch", mpi_name(mpi), arena_format(test_arena(), "%d", ranks), __VA_ARGS__)

// Builds fixtures/NAME.c as ./NAME.
void build_application(int mpi, const char *name);

// classifier.so is -data-parallel with batches of 8, and plain.so has those of two such ranks. `flag` may be NULL.
void compile_classifiers(const char *flag);

// x.csv and y.csv, with 75 rows.
void write_data(void);
#define DATA "--input", "x=x.csv", "--input", "y=y.csv"

void use_simulated_gpus(int count);

#endif
