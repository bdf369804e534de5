#include "doubt.h"

#include "data/classes.h"

#include <math.h>
#include <string.h>

enum { FIRST_YEAR = 1900, LAST_YEAR = 2100, MIN_DECIMALS = 6, MANY_ROWS = 20 };

// What holds for all the numbers of a row.
enum { WHOLE = 1, YEARS = 2, COUNT_FROM_ZERO = 4, EVEN_STEPS = 8, RISE = 16, FALL = 32 };

static int traits_of(const Row *row) {
  int traits = row->numbers ? ~0 : 0;
  double previous = 0, step = 0;
  for (int column = 0, seen = 0; column < row->width; column++) {
    Cell cell = cell_in(row, column);
    if (cell.kind != CELL_NUMBER)
      continue;
    double value = cell.number.real, change = value - previous;
    step = seen == 1 ? change : step;
    if (text_in(row, column)[strspn(text_in(row, column), "0123456789")])
      traits &= ~(WHOLE | YEARS | COUNT_FROM_ZERO);
    traits &= value >= FIRST_YEAR && value <= LAST_YEAR ? ~0 : ~YEARS;
    traits &= value == seen ? ~0 : ~COUNT_FROM_ZERO;
    if (seen++)
      traits &= (change > 0 ? ~0 : ~RISE) & (change < 0 ? ~0 : ~FALL) &
                (fabs(change - step) < 1e-6 * fabs(step) ? ~0 : ~EVEN_STEPS);
    previous = value;
  }
  return traits & (row->numbers > 2 ? ~0 : ~EVEN_STEPS) & (row->filled > 1 ? ~0 : ~YEARS);
}

bool is_headed_by_pandas(const Sample *sample, const Row *row) {
  return !*text_in(row, 0) && (traits_of(row) & COUNT_FROM_ZERO) && row + 1 < end_of(sample) &&
         (row->numbers > 1 ? *text_in(row + 1, 0) != '\0' : strcmp(text_in(row + 1, 0), "0") == 0);
}

// Whether the text is seen to be a value: it comes again in its column, or is a known class.
static bool is_value(const Sample *sample, const Row *first, int column) {
  const char *text = text_in(first, column);
  for (const Row *row = first + 1; row < end_of(sample); row++)
    if (strcmp(text_in(row, column), text) == 0)
      return true;
  for (int k = 0; k < sample->input_count && column == 0; k++)
    if (is_known_class(sample->inputs[k], text))
      return true;
  return false;
}

static bool has_text_above_number(const Sample *sample, const Row *row) {
  for (int column = 0; column < row->width && row + 1 < end_of(sample); column++)
    if (cell_in(row, column).kind == CELL_TEXT && cell_in(row + 1, column).kind == CELL_NUMBER)
      return true;
  return false;
}

// Most of its numbers must each head a column of nothing but decimals, as a last column may hold labels.
static bool is_above_decimals(const Sample *sample, const Row *first) {
  int columns = 0;
  for (int column = 0; column < first->width; column++) {
    bool is_above = cell_in(first, column).kind == CELL_NUMBER;
    for (const Row *row = first + 1; row < end_of(sample) && is_above; row++)
      is_above = cell_in(row, column).kind != CELL_NUMBER || strpbrk(text_in(row, column), ".,eE");
    columns += is_above;
  }
  return 2 * columns > first->numbers && columns * (end_of(sample) - first - 1) >= MIN_DECIMALS;
}

// Why the row's numbers look like names, beside those below it; or NULL. Only the given traits count.
static const char *contrast(const Sample *sample, const Row *top, int traits) {
  if ((traits & WHOLE) && is_above_decimals(sample, top))
    return "the numbers are whole, unlike those below";
  for (const Row *row = top + 1; row < end_of(sample) && (traits & (YEARS | EVEN_STEPS)); row++)
    traits &= ~traits_of(row);
  return traits & YEARS        ? "the numbers look like years, unlike those below"
         : traits & EVEN_STEPS ? "the numbers go in even steps, unlike those below"
                               : NULL;
}

static const char *doubt_about_numbers(const Sample *sample, const Row *first) {
  if (first + 1 == end_of(sample))
    return NULL;
  int traits = traits_of(first);
  if ((traits & COUNT_FROM_ZERO) && (first->numbers > 1 || first->width == 1))
    return "the cells count up from 0, as pandas names columns";
  const char *doubt = contrast(sample, first, traits);
  if (!doubt && first->numbers > 1)
    doubt = contrast(sample, first + 1, traits & traits_of(first + 1) & WHOLE); // a header of two levels
  if (doubt)
    return doubt;
  bool has_corner = cell_in(first, 0).kind != CELL_NUMBER && !strpbrk(text_in(first, 0), "0123456789");
  return (traits & (RISE | FALL)) && has_corner && !is_value(sample, first, 0) ? "the numbers may be names" : NULL;
}

const char *doubt_about_first(const Sample *sample, const Row *first) {
  if (has_text_above_number(sample, first))
    return "text stands in a column of numbers";
  if (first->numbers)
    return doubt_about_numbers(sample, first);
  for (int column = 0; column < first->width; column++) {
    CellKind kind = cell_in(first, column).kind;
    if (kind == CELL_MISSING || (kind == CELL_TEXT && is_value(sample, first, column)))
      return NULL;
  }
  return first->filled ? "the text may be names or values" : NULL;
}

// As 1,2 does below a,a. A spreadsheet's merged cell has its name only once: a, and then nothing.
static bool tells_columns_apart(const Row *header, const Row *row, bool *is_out_of_memory) {
  Names seen = {0};
  bool does = false;
  const char *name = "";
  for (int column = 0; column < row->width && !does && !*is_out_of_memory; column++) {
    name = *text_in(header, column) || column >= header->width ? text_in(header, column) : name;
    if (!*name || !*text_in(row, column))
      continue;
    int64_t namesake = find_name(&seen, name);
    does = namesake != NO_NAME && strcmp(text_in(row, (int)namesake), text_in(row, column)) != 0;
    *is_out_of_memory = !set_name(&seen, name, column);
  }
  free_names(&seen);
  return does;
}

const char *doubt_about_second(const Sample *sample, const Row *header, bool *is_out_of_memory) {
  const Row *second = header + 1;
  if (second + 1 >= end_of(sample))
    return NULL;
  if (has_text_above_number(sample, second) && (!second->numbers || cell_in(second, 0).kind == CELL_TEXT))
    return "text stands in a column of numbers";
  if (!*text_in(header, 0) && !*text_in(second, 0) && *text_in(second + 1, 0))
    return "the row has no index, unlike those below";
  if (tells_columns_apart(header, second, is_out_of_memory))
    return "columns share a name, so the row may tell them apart";
  // Data is likelier here than in a first row, and a small table may well start with 1,2,3.
  int traits = traits_of(second);
  if (end_of(sample) - second <= MANY_ROWS && !(traits & COUNT_FROM_ZERO))
    traits &= ~EVEN_STEPS;
  return second->numbers > 1 && (traits & (RISE | FALL)) ? contrast(sample, second, traits) : NULL;
}
