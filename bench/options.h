// The command line of nncc-bench.
#ifndef NNCC_BENCH_OPTIONS_H
#define NNCC_BENCH_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

enum { NOT_GIVEN = -1, ALL_DEVICES = -2 };

enum { MOST_GIVEN_SIZES = 16 };

// One --size.
typedef struct {
  const char *name;
  int64_t value;
} GivenSize;

typedef struct {
  int64_t threads; // 0 leaves it to the runtime
  int64_t device;  // or NOT_GIVEN, or ALL_DEVICES
  int64_t runs, seed;
  int64_t instances;                                  // or 0, for one that runs alone
  int64_t epochs, warmup_epochs, samples, batch_size; // or NOT_GIVEN
  const char *data;                                   // or NULL
  bool json, verbose, functions, profile, list_devices;
  GivenSize sizes[MOST_GIVEN_SIZES];
  int size_count;
  const char *only; // the one function to time, or NULL
  char **artifacts;
  int artifact_count;
} Options;

// Ends the process after --help or --version, and with a message after a mistake.
Options parse_options(int argc, char **argv);

static inline int64_t given_or(int64_t value, int64_t otherwise) { return value == NOT_GIVEN ? otherwise : value; }

#endif
