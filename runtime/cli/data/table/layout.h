// How a table is laid out, judged from its first rows: its separator, its header, and where its data starts.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_LAYOUT_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_LAYOUT_H

#include "records.h"
#include "selector.h"

typedef struct {
  int width;
  int64_t line;      // of the header, or else of the first row
  int64_t body_line; // where the rows start
  bool has_header;
  bool is_header_sure; // the selector says so, or one of its words stands above numbers
  DataMessage doubt;   // why a row of data may be a header, and what to do; or empty
  char **names;        // "" for a column that has none
  bool *is_margin;     // the column is an index with no name, or holds nothing
  bool *has_numbers;   // in the first rows of data
} Layout;

// Leaves the records before the first row of data. Either way, free_layout must follow.
bool find_layout(Records *records, const TableOptions *options, DataInput *const *inputs, int input_count,
                 Layout *layout);
void free_layout(Layout *layout);

#endif
