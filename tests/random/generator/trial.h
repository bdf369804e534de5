// A trial is a random program, a random way to build it, and a few calls that must match the reference. A target and
// a seed decide all of it.
#ifndef NNCC_TESTS_RANDOM_TRIAL_H
#define NNCC_TESTS_RANDOM_TRIAL_H

#include "driver/pipeline.h"
#include "dsl/recorder.h"
#include "support/compiled.h"

typedef struct {
  Program *program;
  Build build;
  Type precision;
  Type frozen; // what -frozen gives; f32 unless some weight is stored so
  bool allows_tf32;
  bool is_model; // written in the model language, rather than in primitives
  bool is_large;
  NameList calls; // of the language
} Trial;

Trial draw_trial(TargetKind target, int64_t seed);

// Destroys the program.
void expect_trial_passes(Trial trial);

#endif
