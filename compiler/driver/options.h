// nncc's command line.
#ifndef NNCC_DRIVER_OPTIONS_H
#define NNCC_DRIVER_OPTIONS_H

#include "driver/pipeline.h"

typedef LIST(const char *) Words;

typedef enum { OUTPUT_ARCHIVE, OUTPUT_OBJECT, OUTPUT_SHARED } OutputKind;

typedef struct {
  Words sources;          // at least one
  Words defines, folders; // the values of -D and -I
  CompileOptions compile; // its `shared` and `report` are left to whoever compiles
  Type precision;         // of the functions that set none
  bool allows_tf32;       // in the same functions
  Type frozen;            // how frozen weights are stored
  const char *weights;    // an absolute path, or NULL
  const char *gemm_name;  // the value of -gemm, or NULL
  bool report, check_numerics, tune;
  const char *knob;         // as given, or NULL
  const char *tuning_cache; // an absolute folder, as the model may change folder; NULL if there is none
  int verify_steps;         // 0 without -verify
  const char *emulator;     // as given, or NULL
  double timeout;           // seconds that the model may run, or 0 for no limit

  const char *output; // NULL if no file is to be written
  const char *header;
  const char *depfile; // NULL without -depfile
  OutputKind output_kind;
  bool output_is_default;
} Options;

// Ends the process after --help, --version or a mistake.
Options parse_options(Arena *arena, int argc, char **argv);

#endif
