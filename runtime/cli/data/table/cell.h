// What one cell says, as far as it can be told without the others. No locale has a say.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_CELL_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_CELL_H

#include "data/element.h"

typedef enum { CELL_EMPTY, CELL_TEXT, CELL_MISSING, CELL_NUMBER } CellKind; // missing: NA, NaN and the like

typedef struct {
  CellKind kind;
  Number number;
  int place;        // of its last digit that is not 0: -2 for 1.250, and 2 for 300
  char mark;        // the decimal mark that it has, or that its thousands imply; or 0
  bool is_doubtful; // as 1,234 is. `number` takes the mark as decimal
  bool has_spaces;  // between its thousands
} Cell;

Cell parse_cell(const char *text);

// As 1.5x, -.5% and $5 do.
bool starts_like_number(const char *text);

// Whatever the text's letter case. `words` are in lower case, each with a space after it.
bool is_among(const char *text, const char *words);

#endif
