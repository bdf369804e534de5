// The first distinct values of a column, and how often each comes in its first rows.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_CENSUS_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_CENSUS_H

#include <stdint.h>

enum { CENSUS_VALUES = 16, CENSUS_ROWS = 1000 };

// Starts as zeros.
typedef struct {
  float values[CENSUS_VALUES];
  uint16_t counts[CENSUS_VALUES];
  uint16_t rows, distinct;
} Census;

void add_to_census(Census *census, double value);

// 0 for a value that was not kept.
int count_in_census(const Census *census, double value);

#endif
