// What follows the path of a table: a list of columns, ranges of them, and options.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_SELECTOR_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_SELECTOR_H

#include "data/message.h"
#include "data/names.h"

#define IGNORED_IN_NAMES "-_"

// Bare digits are both a name and a number. The open end of a range is neither.
typedef struct {
  char *name;
  int number; // from 1
} Term;

typedef struct {
  bool is_excluded, is_range;
  Term whole; // even what looks like a range may be a name
  Term first, last;
} Item;

typedef struct {
  Item *items;
  size_t count, capacity;
} Selector;

// Each is 0 or empty unless it was given.
typedef struct {
  int separator, decimal;
  int header, row_names; // 'y' or 'n'
  int totals;            // 'n'
  int skip, header_rows;
  char encoding[64];
  Names names; // all that the selectors have, but for numbers
} TableOptions;

// Adds to the options, which all inputs of one table share. Either way, free_selector must follow.
bool parse_selector(DataInput *input, Selector *selector, TableOptions *options, DataMessage *error);
void free_selector(Selector *selector);

#endif
