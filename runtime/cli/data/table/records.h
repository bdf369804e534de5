// Splits text into records of cells, as RFC 4180 has it, but with any separator and any line ending.
//
// libcsv does this much too, but pushes cells to callbacks with no line numbers, and does not tell "" from a blank
// line.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_RECORDS_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_RECORDS_H

#include "text.h"

enum { MAX_COLUMNS = 1 << 20, MAX_RECORD_BYTES = 32 << 20 };

typedef struct {
  Text text;
  char separator; // a space stands for any run of spaces and tabs
  int64_t next_line;

  // The record in hand.
  int64_t line; // on which it starts
  int count;
  int width;       // up to its last cell that is not empty
  bool is_blank;   // an empty row, rather than a row of empty cells
  bool is_comment; // it starts with "# ", which is no part of its first cell
  bool is_first_quoted;
  char *bytes;
  uint32_t *starts;
  size_t length, byte_capacity, start_capacity;
} Records;

typedef enum { GOT_RECORD, GOT_END, GOT_FAILURE } Got;

void close_records(Records *records);

// Only while the text is kept. Lines count from 1.
void rewind_records(Records *records, int64_t line);

Got read_record(Records *records);

// Without its quotes, or any space around it.
static inline const char *cell_at(const Records *records, int column) {
  return records->bytes + records->starts[column];
}

#endif
