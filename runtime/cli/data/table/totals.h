// Refuses a row of totals, whose numbers would pass for data.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_TOTALS_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_TOTALS_H

#include "cell.h"
#include "census.h"
#include "layout.h"

// A row that is kept until the table ends.
typedef struct {
  int64_t line;   // 0 if there is none
  bool has_label; // a cell that is no number, and whose shape no row above has
  Cell *cells;
} Suspect;

typedef struct {
  const Layout *layout;
  const Records *records;
  struct Tally *tallies; // for each column
  Census *censuses;      // likewise
  int64_t rows;
  Suspect first, largest, last;
  Suspect subtotal; // matches the rows above it
  double largest_size;
  bool is_largest_a_subtotal, is_largest_tied;
  Names labels; // the first shapes that were seen, and any such as Mean
  int label_count;
  int64_t named_line; // of the last label such as Mean, unless it was seen before
} Totals;

// Gives false if memory runs out. Either way, free_totals must follow.
bool start_totals(Totals *totals, const Layout *layout, const Records *records);
void free_totals(Totals *totals);

// Takes the record in hand. `mark` is the table's decimal mark, or 0 while that is open.
bool tally_row(Totals *totals, const Cell *cells, char mark);
bool check_totals(const Totals *totals);

#endif
