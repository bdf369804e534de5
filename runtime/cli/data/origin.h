// What an input remembers of its file, so that a later message can point into it.
#ifndef NNCC_RUNTIME_CLI_DATA_ORIGIN_H
#define NNCC_RUNTIME_CLI_DATA_ORIGIN_H

#include "shape.h"

// From this row of a table on, each row is one line further down.
typedef struct {
  int64_t row, line;
} LineRun;

typedef struct {
  int index;  // from 0
  char *name; // or NULL
} Column;

struct DataOrigin {
  char *selector;                // the end of the source; "" if there is none
  Shape shape;                   // in the file; of a table, its rows and the chosen columns
  bool are_all_classes;          // the selector says classes=yes
  struct Classifier *classifier; // only while classes are being read

  // Only for a table.
  Column *columns;
  size_t column_count, column_capacity;
  LineRun *runs;
  size_t run_count, run_capacity;
  DataMessage doubt; // the error to give unless the row count shows that every row is data; or empty
};

void free_origin(DataOrigin *origin);

// `name` may be NULL or empty.
void set_cell_place(DataMessage *place, const char *path, int64_t line, int column, const char *name);
void set_index_place(DataMessage *place, const DataInput *input, int64_t index, bool is_fortran);

#endif
