// A row is a total if its numbers are the sums or means of the other rows, more closely than chance would have it.
//
//   x,3.17   y,4.52   z,9.40   Mittel,5.70      5.70 is the mean. Of the 700 or so values that the column's spread
//                                               and two decimals allow, only one would be: 2.8 digits of evidence.
//
// The evidence of a row's columns is added up, and a column that does not match counts against it.
#include "totals.h"

#include "data/origin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ENOUGH_DIGITS = 3 };
static const double rounded_sum = 2e-3; // 33.3, 33.3 and 33.3 make 100
static const double f32_error = 1e-6;

typedef struct Tally {
  int64_t count, terms; // of the numbers, and of those that are not zero
  double sum, squares;
  double top, runner_up; // the two greatest magnitudes
  int place;             // the finest last digit, as in Cell
} Tally;

bool start_totals(Totals *totals, const Layout *layout, const Records *records) {
  size_t width = (size_t)layout->width;
  *totals = (Totals){layout, records, .tallies = calloc(width, sizeof *totals->tallies), .words.ignored = ""};
  Cell *cells = calloc(SUSPECTS * width, sizeof *cells);
  for (size_t k = 0; k < SUSPECTS && cells; k++)
    totals->suspects[k].cells = cells + k * width;
  return totals->tallies && cells;
}

void free_totals(Totals *totals) {
  free(totals->tallies);
  free(totals->suspects[0].cells);
  free_names(&totals->words);
}

static bool refuse(const Totals *totals, int64_t line) {
  const Stream *stream = totals->records->text.stream;
  set_cell_place(stream->error, stream->path, line, 0, totals->layout->names[0]);
  return FAIL_FURTHER(stream->error, ": the row looks like a total of the others; remove it, or add totals=no to the "
                                     "selector if it is data");
}

static void add_term(Tally *tally, const Cell *cell) {
  double value = cell->number.real, size = fabs(value);
  tally->count++;
  tally->terms += value != 0;
  tally->sum += value;
  tally->squares += value * value;
  if (size > tally->runner_up) {
    tally->runner_up = fmin(size, tally->top);
    tally->top = fmax(size, tally->top);
  }
  tally->place = cell->place < tally->place ? cell->place : tally->place;
}

static Tally without_term(Tally tally, double value) {
  return (Tally){tally.count - 1,
                 tally.terms - (value != 0),
                 tally.sum - value,
                 tally.squares - value * value,
                 fabs(value) == tally.top ? tally.runner_up : tally.top,
                 .place = tally.place};
}

// In decimal digits. A sum that is larger than all its terms is enough by itself. `discount` is for a test that many
// rows get.
static double weigh_cell(const Cell *cell, const Tally *others, double discount) {
  double value = cell->number.real, count = (double)others->count, mean = others->sum / count;
  double unit = pow(10, cell->place), slack = f32_error * fabs(value);
  double sum_miss = fabs(value - others->sum), mean_miss = fabs(value - mean);
  bool stands_out = fabs(value) > others->top && sum_miss < rounded_sum * fabs(value);
  bool is_sum = stands_out || sum_miss <= slack + (others->place < 0 ? pow(10, others->place) * sqrt(count) / 2 : 0);
  if (!is_sum && mean_miss > slack + (cell->place < 0 ? unit / 2 : 0))
    return -ENOUGH_DIGITS;
  // A normal density's peak is 1 / breadth. What is taken off the variance is the rounding error of a constant
  // column's.
  double breadth = sqrt(2 * M_PI * fmax(others->squares / count - (1 + 1e-9) * mean * mean, 0));
  double digits = log10(breadth / fmax(fmax(unit, slack), 2 * (is_sum ? sum_miss : mean_miss))) - discount;
  return fmax(digits, stands_out ? ENOUGH_DIGITS : 0);
}

// A label of its own speaks for a total, and text in a column of numbers does so much more. With no label, two terms
// are too few: 1, 2, 3.
static bool is_total(const Totals *totals, const Suspect *row, bool is_tallied) {
  double evidence = 0, discount = is_tallied ? 0 : log10(10 * (double)totals->rows), bonus = row->label ? 1 : 0;
  bool has_match = false;
  for (int column = 0; column < totals->layout->width; column++) {
    const Cell *cell = &row->cells[column];
    Tally others = totals->tallies[column];
    if (cell->kind == CELL_TEXT && others.count == totals->rows - is_tallied)
      bonus = ENOUGH_DIGITS;
    if (cell->kind != CELL_NUMBER || totals->layout->is_margin[column])
      continue;
    others = is_tallied ? without_term(others, cell->number.real) : others;
    if (others.terms < (row->label ? 2 : 3) || (cell->number.real == 0 && others.sum == 0))
      continue;
    double digits = weigh_cell(cell, &others, discount);
    has_match |= digits >= 0;
    evidence += digits;
  }
  return has_match && evidence + bonus >= ENOUGH_DIGITS;
}

// FNV-1a.
static uint64_t hash_label(const Totals *totals, const Cell *cells) {
  uint64_t hash = 0;
  for (int column = 0; column < totals->layout->width; column++) {
    if (cells[column].kind == CELL_NUMBER)
      continue;
    hash += (uint64_t)column + 1;
    for (const char *text = cell_at(totals->records, column); *text; text++)
      hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
  }
  return hash;
}

// Gives 0 for a label that was seen before. Such a label is a class, so no suspect may keep it either.
static uint64_t note_label(Totals *totals, uint64_t label) {
  bool is_known = !label;
  for (int k = 0; k < totals->label_count && !is_known; k++)
    is_known = totals->labels[k] == label;
  for (Suspect *suspect = totals->suspects; suspect < totals->suspects + SUSPECTS; suspect++)
    suspect->label = suspect->label == label ? 0 : suspect->label;
  if (!is_known && totals->label_count < LABELLED_ROWS)
    totals->labels[totals->label_count++] = label;
  return is_known ? 0 : label;
}

static void keep(Totals *totals, int which, const Suspect *row) {
  Suspect *suspect = &totals->suspects[which];
  suspect->line = row->line;
  suspect->label = row->label;
  memcpy(suspect->cells, row->cells, (size_t)totals->layout->width * sizeof *row->cells);
}

// Small whole numbers often add up by chance. It shows when the table goes on with the same numbers, as labels do, or
// with the next ones, as in 1, 2, 3, 4.
static bool explains_away(const Totals *totals, const Suspect *subtotal, const Suspect *row) {
  for (int column = 0; column < totals->layout->width; column++) {
    double value = subtotal->cells[column].number.real, later = row->cells[column].number.real;
    if (subtotal->cells[column].kind == CELL_NUMBER && !totals->layout->is_margin[column] && later != value &&
        !(value == 3 && later == 4))
      return false;
  }
  return true;
}

// A pivot table's margins are often no sum or mean of its rows, so only their label gives them away. Average may also
// be a class, but then it comes again.
static bool check_label(Totals *totals, const Suspect *row) {
  const char *label = cell_at(totals->records, 0), *space = strrchr(label, ' ');
  if (row->cells[0].kind != CELL_TEXT || totals->layout->width == 1)
    return true;
  if (is_among(space ? space + 1 : label, "total total: totals totals: subtotal "))
    return refuse(totals, row->line);
  if (!is_among(label, "all sum sum: average mean "))
    return true;
  totals->suspects[NAMED_ROW].line = find_name(&totals->words, label) == NO_NAME ? row->line : 0;
  return set_name(&totals->words, label, 0) ||
         OUT_OF_MEMORY(totals->records->text.stream->error, totals->records->text.stream->path);
}

bool tally_row(Totals *totals, const Cell *cells, char mark) {
  int width = totals->layout->width, likely_mark = mark ? mark : totals->records->separator == ';' ? ',' : '.';
  Suspect *row = &totals->suspects[LAST_ROW], *subtotal = &totals->suspects[SUBTOTAL_ROW];
  row->label = note_label(totals, hash_label(totals, cells));
  row->line = totals->records->line;
  double size = 0;
  for (int column = 0; column < width; column++) {
    Cell *cell = &row->cells[column];
    *cell = cells[column];
    if (cell->is_doubtful && cell->mark != likely_mark) {
      cell->number.real = round(1000 * cell->number.real);
      cell->place += 3;
    }
    size += totals->layout->is_margin[column] ? 0 : fabs(cell->number.real);
  }
  if (subtotal->line && explains_away(totals, subtotal, row))
    subtotal->line = 0;
  if (!subtotal->line && row->label && is_total(totals, row, false))
    keep(totals, SUBTOTAL_ROW, row);
  if (totals->rows++ == 0)
    keep(totals, FIRST_ROW, row);
  if (row->label && size > totals->largest_size) {
    totals->largest_size = size;
    keep(totals, LARGEST_ROW, row);
  }
  for (int column = 0; column < width; column++)
    if (row->cells[column].kind == CELL_NUMBER)
      add_term(&totals->tallies[column], &row->cells[column]);
  return check_label(totals, row);
}

bool check_totals(const Totals *totals) {
  for (int k = 0; k < SUSPECTS; k++) {
    const Suspect *suspect = &totals->suspects[k];
    if (suspect->line && (k >= SUBTOTAL_ROW || is_total(totals, suspect, true)))
      return refuse(totals, suspect->line);
  }
  return true;
}
