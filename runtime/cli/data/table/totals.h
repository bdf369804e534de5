// Refuses a row of totals, whose numbers would pass for data.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_TOTALS_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_TOTALS_H

#include "cell.h"
#include "layout.h"

typedef struct {
  const Layout *layout;
  const Stream *stream;
  struct Tally *tallies; // for each column
  Names labels;          // the first cells of the first rows
  int64_t rows;

  // The last row so far.
  int64_t line;
  bool is_labelled; // its first cell is empty, or is text that the first rows do not have

  int64_t summary_row, summary_line; // of the last row with a label such as Mean that no other has; or 0
} Totals;

// Gives false if memory runs out. Either way, free_totals must follow.
bool start_totals(Totals *totals, const Layout *layout, const Stream *stream);
void free_totals(Totals *totals);

bool tally_row(Totals *totals, const Records *records, const Cell *cells);
bool check_last_row(const Totals *totals, const Cell *cells);

#endif
