// Losses and metrics of every way of combining, and data whose batches differ in how many of their rows count.
#ifndef NNCC_TESTS_BATCHES_NUMBERS_H
#define NNCC_TESTS_BATCHES_NUMBERS_H

#include "support/application.h"

enum { ALL_ROWS = 13, WIDTH = 3, CLASSES = 3, INPUT_COUNT = 4 };

// In these rows no label counts, and the mask is 0.
enum { FIRST_EMPTY_ROW = 4, EMPTY_ROWS = 4 };

typedef struct {
  nn_dim rows;
  nn_tensor x, weight, y, mask, labels, p, error, logits, penalty;
} Batch;

// Declares the inputs, and the layers SCOPE.p and SCOPE.logits.
Batch declare_batch(const char *scope);

typedef struct {
  const char *name;
  bool accumulates;
  nn_tensor (*record)(Batch b);
} Number;

extern const Number numbers[];
extern const int number_count;

// The inputs from this row on.
const void *const *inputs_from(int64_t row);

#endif
