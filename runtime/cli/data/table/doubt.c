// Each rule gives its reason to doubt a row, or NULL.
#include "doubt.h"

#include "data/classes.h"

#include <math.h>
#include <string.h>

enum { FIRST_YEAR = 1900, LAST_YEAR = 2100, FEW_CELLS = 3, FEW_ROWS = 3 };

// What holds for all the numbers of a row.
enum { WHOLE = 1, YEARS = 2, COUNT_FROM_ZERO = 4, EVEN_STEPS = 8, RISE = 16, FALL = 32, ORDER = RISE | FALL };

static int traits_of(const Row *row) {
  int traits = row->numbers > 2 ? ~0 : row->numbers ? ~EVEN_STEPS : 0;
  double previous = 0, step = 0;
  for (int column = 0, seen = 0; column < row->width; column++) {
    Cell cell = cell_in(row, column);
    if (cell.kind != CELL_NUMBER)
      continue;
    double value = cell.number.real, change = value - previous;
    step = seen == 1 ? change : step;
    if (text_in(row, column)[strspn(text_in(row, column), "-0123456789")])
      traits &= ~(WHOLE | YEARS | COUNT_FROM_ZERO);
    traits &= value >= FIRST_YEAR && value <= LAST_YEAR ? ~0 : ~YEARS;
    traits &= value == seen ? ~0 : ~COUNT_FROM_ZERO;
    if (seen++)
      traits &= (change > 0 ? ~0 : ~RISE) & (change < 0 ? ~0 : ~FALL) &
                (fabs(change - step) < 1e-6 * fabs(step) ? ~0 : ~EVEN_STEPS);
    previous = value;
  }
  return traits;
}

bool is_headed_by_pandas(const Sample *sample, const Row *row) {
  return !*text_in(row, 0) && (traits_of(row) & COUNT_FROM_ZERO) && row + 1 < end_of(sample) &&
         (row->numbers > 1 ? *text_in(row + 1, 0) != '\0' : strcmp(text_in(row + 1, 0), "0") == 0);
}

// In the first so many columns.
static const char *text_among_numbers(const Sample *sample, const Row *top, int columns) {
  for (int column = 0; column < columns && top + 1 < end_of(sample); column++) {
    bool is_alone = cell_in(top, column).kind == CELL_TEXT && cell_in(top + 1, column).kind == CELL_NUMBER;
    for (const Row *row = top + 2; row < end_of(sample) && is_alone; row++)
      is_alone = cell_in(row, column).kind != CELL_TEXT;
    if (is_alone)
      return "text stands in a column of numbers";
  }
  return NULL;
}

// 5 above 7.5 is too little to go by.
static const char *odd_numbers(const Sample *sample, const Row *top) {
  int64_t cells = top->numbers * (end_of(sample) - top - 1);
  int traits = cells ? traits_of(top) & (YEARS | EVEN_STEPS | (cells > FEW_CELLS ? WHOLE : 0)) : 0;
  for (const Row *row = top + 1; row < end_of(sample) && traits; row++)
    traits &= ~traits_of(row);
  return traits & YEARS        ? "the numbers look like years, unlike those below"
         : traits & WHOLE      ? "the numbers are whole, unlike those below"
         : traits & EVEN_STEPS ? "the numbers go in even steps, unlike those below"
                               : NULL;
}

// Whether the cell is seen to be a value: it marks a missing one, comes again in its column, or is a known class.
static bool is_value(const Sample *sample, const Row *first, int column) {
  const char *text = text_in(first, column);
  bool is_seen = cell_in(first, column).kind == CELL_MISSING;
  for (const Row *row = first + 1; row < end_of(sample); row++)
    is_seen |= strcmp(text_in(row, column), text) == 0;
  for (int k = 0; k < sample->input_count && column == 0; k++)
    is_seen |= is_known_class(sample->inputs[k], text);
  return is_seen;
}

static const char *likely_names(const Sample *sample, const Row *first) {
  int traits = traits_of(first);
  if ((traits & COUNT_FROM_ZERO) && (first->numbers > 1 || first->width == 1) && first + 1 < end_of(sample))
    return "the cells count up from 0, as pandas names columns";
  bool starts_with_word = cell_in(first, 0).kind != CELL_NUMBER && !strpbrk(text_in(first, 0), "0123456789");
  if (!first->filled || (first->numbers && !(starts_with_word && (traits & ORDER))))
    return NULL;
  for (int column = 0; column < first->width; column++)
    if (*text_in(first, column) && cell_in(first, column).kind != CELL_NUMBER && is_value(sample, first, column))
      return NULL;
  return "the cells may be names or values";
}

const char *doubt_about_first(const Sample *sample, const Row *first) {
  const char *doubt = text_among_numbers(sample, first, first->width);
  doubt = doubt ? doubt : odd_numbers(sample, first);
  bool may_have_two_levels = first->numbers > 1 && end_of(sample) - (first + 1) > FEW_ROWS &&
                             (traits_of(first) & traits_of(first + 1) & WHOLE);
  if (!doubt && may_have_two_levels)
    doubt = odd_numbers(sample, first + 1);
  return doubt ? doubt : likely_names(sample, first);
}

// As 1,2 does below a,a. A spreadsheet's merged cell has its name only once: a, and then nothing. Namesakes that lie
// apart are common above data, as in x,error,y,error, so they count only above a row of whole numbers.
static const char *shared_name(const Row *header, const Row *row) {
  Names columns = {0};
  bool tells_apart = false, is_whole = row->numbers == row->filled && (traits_of(row) & WHOLE);
  const char *name = "";
  for (int column = 0; column < header->width && !tells_apart; column++) {
    const char *cell = text_in(row, column);
    name = *text_in(header, column) ? text_in(header, column) : name;
    int namesake = (int)find_name(&columns, name);
    tells_apart = *name && *cell && namesake != NO_NAME && (is_whole || namesake == column - 1) &&
                  strcmp(cell, text_in(row, namesake)) != 0;
    tells_apart |= !set_name(&columns, name, column); // out of memory, and so in doubt
  }
  free_names(&columns);
  return tells_apart ? "columns share a name, so the row may tell them apart" : NULL;
}

// Data is likelier here than in a first row, and a small table may well start with 1,2,3.
const char *doubt_about_second(const Sample *sample, const Row *header) {
  const Row *second = header + 1;
  if (second + 1 >= end_of(sample))
    return NULL;
  if (!*text_in(header, 0) && !*text_in(second, 0) && *text_in(second + 1, 0))
    return "the row has no index, unlike those below";
  const char *doubt = text_among_numbers(sample, second, second->numbers ? 1 : second->width);
  doubt = doubt ? doubt : shared_name(header, second);
  int traits = second->numbers > 1 ? traits_of(second) : 0;
  bool may_be_odd = (traits & ORDER) && ((traits & YEARS) || end_of(sample) - second > FEW_ROWS);
  return doubt ? doubt : may_be_odd ? odd_numbers(sample, second) : NULL;
}
