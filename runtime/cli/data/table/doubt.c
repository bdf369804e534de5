#include "doubt.h"

#include "data/classes.h"

#include <string.h>

enum { FIRST_YEAR = 1900, LAST_YEAR = 2100 };

typedef struct {
  bool are_ordered, are_whole, are_years, count_from_zero;
} Numbers;

static Numbers describe_numbers(const Row *row) {
  bool has_any = row->numbers > 0, rise = has_any, fall = has_any;
  Numbers numbers = {.are_whole = has_any, .are_years = has_any, .count_from_zero = has_any};
  double previous = 0;
  for (int column = 0, seen = 0; column < row->width; column++) {
    Cell cell = cell_in(row, column);
    if (cell.kind != CELL_NUMBER)
      continue;
    double value = cell.number.real;
    rise &= !seen || value > previous;
    fall &= !seen || value < previous;
    numbers.are_whole &= !text_in(row, column)[strspn(text_in(row, column), "0123456789")];
    numbers.are_years &= numbers.are_whole && value >= FIRST_YEAR && value <= LAST_YEAR;
    numbers.count_from_zero &= numbers.are_whole && value == seen;
    seen++;
    previous = value;
  }
  numbers.are_ordered = rise || fall;
  return numbers;
}

bool is_headed_by_pandas(const Sample *sample, const Row *row) {
  return !*text_in(row, 0) && describe_numbers(row).count_from_zero && row + 1 < end_of(sample) &&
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

static bool has_only_decimals_below(const Sample *sample, const Row *first) {
  for (const Row *row = first + 1; row < end_of(sample); row++)
    for (int column = 0; column < first->width; column++)
      if (cell_in(first, column).kind == CELL_NUMBER && cell_in(row, column).kind == CELL_NUMBER &&
          !strpbrk(text_in(row, column), ".,eE"))
        return false;
  return true;
}

static const char *doubt_about_numbers(const Sample *sample, const Row *first) {
  Numbers numbers = describe_numbers(first);
  if (!numbers.are_ordered || first + 1 == end_of(sample))
    return NULL;
  bool is_lone_zero = first->numbers == 1 && numbers.count_from_zero;
  for (const Row *row = first + 1; row < end_of(sample); row++) {
    Numbers below = describe_numbers(row);
    numbers.count_from_zero &= !below.count_from_zero;
    numbers.are_years &= !below.are_years;
  }
  if (numbers.count_from_zero && first->numbers > 1)
    return "the cells count up from 0";
  if (numbers.are_years && first->filled > 1)
    return "the numbers look like years, unlike those below";
  if (numbers.are_whole && (first->numbers > 2 || is_lone_zero) && has_only_decimals_below(sample, first))
    return "the numbers are whole, unlike those below";
  bool has_corner = cell_in(first, 0).kind != CELL_NUMBER && !strpbrk(text_in(first, 0), "0123456789");
  return has_corner && !is_value(sample, first, 0) ? "the numbers may be names" : NULL;
}

const char *doubt_about(const Sample *sample, const Row *first) {
  bool has_values = first->filled == 0;
  for (int column = 0; column < first->width; column++) {
    CellKind kind = cell_in(first, column).kind;
    if (kind == CELL_TEXT && first + 1 < end_of(sample) && cell_in(first + 1, column).kind == CELL_NUMBER)
      return "text stands in a column of numbers";
    has_values |= kind == CELL_MISSING || (kind == CELL_TEXT && is_value(sample, first, column));
  }
  return first->numbers ? doubt_about_numbers(sample, first) : has_values ? NULL : "the text may be names or values";
}
