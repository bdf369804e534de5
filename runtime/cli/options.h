#ifndef NNCC_RUNTIME_CLI_OPTIONS_H
#define NNCC_RUNTIME_CLI_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

enum { NOT_GIVEN = -1 };

typedef enum { INFO = 1, FIT = 2, CALL = 4 } Command;

// NAME=VALUE. The name is NULL if it was left out.
typedef struct {
  const char *name, *value;
} Binding;

typedef struct {
  Binding *items;
  int count;
} Bindings;

typedef struct {
  const char **items;
  int count;
} Names;

// What was not given is 0 or NULL, unless a comment says otherwise.
typedef struct {
  Command command;
  const char *artifact, *function;
  Bindings inputs, outputs, settings, sizes;
  int64_t seed, device; // or NOT_GIVEN
  int64_t threads, rows, batch_size;
  Names loads, new_classes;
  char *skip, *rename; // all that were given, with commas between
  bool partial;
  const char *save;

  bool is_rank; // its instances join those of mpirun's other processes

  int64_t epochs; // at least 1
  bool shuffle;
  double held_out; // a fraction of the rows
  const char *validator;
  int64_t epochs_between_saves, steps_between_saves;
  bool resume;
  const char *resume_from; // NULL for the file of `save`, if there is one yet
  const char *log, *plot;
} Options;

// Exits after --help, --version or a mistake. The options point into the arguments.
Options parse_options(int argc, char **argv);
void free_options(Options *options);

#endif
