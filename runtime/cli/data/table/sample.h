// The first rows of a table, split by the separator that suits them.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_SAMPLE_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_SAMPLE_H

#include "cell.h"
#include "records.h"
#include "selector.h"

enum { SAMPLE_ROWS = 100 };

typedef struct {
  int64_t line, next_line;
  int count, width; // as in Records
  int filled, numbers;
  bool is_first_quoted;
  char *bytes;
  uint32_t *starts;
} Row;

typedef struct {
  Records *records;
  DataInput *const *inputs;
  int input_count;
  Row rows[SAMPLE_ROWS]; // neither blank nor comments
  int count;
  Row comment; // the last one above the rows; all zeros if there is none
} Sample;

// Takes a sample that has its records and inputs. Sets the separator, and gives at least one row. Either way,
// free_sample must follow.
bool take_sample(Sample *sample, const TableOptions *options);
void free_sample(Sample *sample);

static inline const Row *end_of(const Sample *sample) { return sample->rows + sample->count; }

// Empty beyond the end of the row.
static inline const char *text_in(const Row *row, int column) {
  return column >= 0 && column < row->count ? row->bytes + row->starts[column] : "";
}

static inline Cell cell_in(const Row *row, int column) { return parse_cell(text_in(row, column)); }

#endif
