#include "origin.h"

#include <stdlib.h>

void free_origin(DataOrigin *origin) {
  if (!origin)
    return;
  for (size_t k = 0; k < origin->column_count; k++)
    free(origin->columns[k].name);
  free(origin->columns);
  free(origin->runs);
  free(origin->selector);
  free(origin);
}

void set_cell_place(DataMessage *place, const char *path, int64_t line, int column, const char *name) {
  set_message(place, "%s, line %" PRId64 ", column %d", path, line, column + 1);
  if (name && *name)
    extend_message(place, " (%s)", quoted(name).text);
}

void set_index_place(DataMessage *place, const DataInput *input, int64_t index, bool is_fortran) {
  Shape at = coordinates_of(&input->origin->shape, index, is_fortran);
  set_message(place, "%s, index %s", input->source, bracketed(at.rank, at.sizes).text);
}

static int64_t line_of(const DataOrigin *origin, int64_t row) {
  const LineRun *run = &origin->runs[origin->run_count - 1];
  while (run->row > row)
    run--;
  return run->line + row - run->row;
}

DataMessage data_place_of_element(const DataInput *input, int64_t element) {
  const DataOrigin *origin = input->origin;
  DataMessage place;
  if (origin->column_count == 0) {
    set_index_place(&place, input, element, false);
  } else {
    int64_t width = (int64_t)origin->column_count;
    const Column *column = &origin->columns[element % width];
    set_cell_place(&place, input->path, line_of(origin, element / width), column->index, column->name);
  }
  return place;
}

DataMessage data_place_of_row(const DataInput *input, int64_t row) {
  int dim = row_dimension(input->tensor);
  if (dim < 0)
    return data_place_of_element(input, 0);
  int64_t first = row * input->tensor->per_row[dim];
  if (dim > 0)
    return data_place_of_element(input,
                                 first * element_count(input->array.rank - dim - 1, &input->array.shape[dim + 1]));
  DataMessage place;
  if (input->origin->column_count == 0)
    set_message(&place, "%s, index %" PRId64, input->source, first);
  else
    set_message(&place, "%s, line %" PRId64, input->path, line_of(input->origin, first));
  return place;
}
