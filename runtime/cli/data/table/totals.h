// Refuses a row of totals, whose numbers would pass for data.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_TOTALS_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_TOTALS_H

#include "cell.h"
#include "layout.h"

enum { LABELLED_ROWS = 100 };

// A row that is kept until the table ends.
typedef struct {
  int64_t line;   // 0 if there is none
  uint64_t label; // a hash of its cells that are not numbers; 0 if it has none, or if another row has them too
  Cell *cells;
} Suspect;

enum { FIRST_ROW, LARGEST_ROW, LAST_ROW, SUBTOTAL_ROW, NAMED_ROW, SUSPECTS };

typedef struct {
  const Layout *layout;
  const Records *records;
  struct Tally *tallies; // for each column
  int64_t rows;
  uint64_t labels[LABELLED_ROWS]; // the first that differ
  int label_count;
  Suspect suspects[SUSPECTS];
  double largest_size; // of LARGEST_ROW
  Names words;         // the labels such as Mean that were seen
} Totals;

// Gives false if memory runs out. Either way, free_totals must follow.
bool start_totals(Totals *totals, const Layout *layout, const Records *records);
void free_totals(Totals *totals);

// Takes the record in hand. `mark` is the table's decimal mark, or 0 while that is open.
bool tally_row(Totals *totals, const Cell *cells, char mark);
bool check_totals(const Totals *totals);

#endif
