// A total shows by its label, or by its numbers: they are the sums or means of other rows, and not by chance.
//
//   x,3.17   y,4.52   z,9.40   Mittel,5.697     The column's spread and three decimals allow some 6700 values.
//   x,3      y,4      Summe,7                   Small numbers do add up by chance, but seldom in the largest row.
#include "totals.h"

#include "data/origin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONG_ODDS = 1000 };
static const double rounded_sum = 2e-3; // 33.3, 33.3 and 33.3 make 100
static const double f32_error = 1e-6;

typedef struct Tally {
  int64_t count, terms; // of the numbers, and of those that are not zero
  double sum, squares;
} Tally;

bool start_totals(Totals *totals, const Layout *layout, const Records *records) {
  size_t width = (size_t)layout->width;
  *totals = (Totals){layout,
                     records,
                     .tallies = calloc(width, sizeof(Tally)),
                     .first.cells = calloc(width, sizeof(Cell)),
                     .last.cells = calloc(width, sizeof(Cell)),
                     .largest.cells = calloc(width, sizeof(Cell)),
                     .words.ignored = ""};
  return totals->tallies && totals->first.cells && totals->last.cells && totals->largest.cells;
}

void free_totals(Totals *totals) {
  free(totals->tallies);
  free(totals->first.cells);
  free(totals->last.cells);
  free(totals->largest.cells);
  free_names(&totals->words);
}

static bool refuse(const Totals *totals, int64_t line) {
  const Stream *stream = totals->records->text.stream;
  set_cell_place(stream->error, stream->path, line, 0, totals->layout->names[0]);
  return FAIL_FURTHER(stream->error, ": the row looks like a total of the others; remove it, or add totals=no to the "
                                     "selector if it is data");
}

// `times` is -1 to take the value out again.
static Tally with_term(Tally tally, double value, int times) {
  return (Tally){tally.count + times, tally.terms + (value != 0 ? times : 0), tally.sum + times * value,
                 tally.squares + times * value * value};
}

// How many values of the cell's precision the column spreads over. What is taken off the variance is the rounding error
// of a constant column's.
static double odds_against(const Cell *cell, Tally tally, double miss) {
  double mean = tally.sum / (double)tally.count;
  double breadth = sqrt(2 * M_PI * fmax(tally.squares / (double)tally.count - (1 + 1e-9) * mean * mean, 0));
  return fmax(breadth / fmax(pow(10, cell->place), 2 * miss + f32_error * fabs(cell->number.real)), 1);
}

typedef struct {
  bool are_sums; // most of the row's numbers
  double odds;   // against that by chance, means included; 0 unless most are sums or means
} Match;

// Compares a row with the others that were tallied. Without a label two terms are too few, and 3 is as likely the count
// that follows 1 and 2.
static Match match_row(const Totals *totals, const Cell *cells, bool is_tallied) {
  int width = totals->layout->width, fewest_terms = 3, numbers = 0, sums = 0, means = 0;
  for (int column = 0; column < width; column++)
    fewest_terms = cells[column].kind == CELL_NUMBER ? fewest_terms : 2;
  double odds = 1;
  for (int column = 0; column < width; column++) {
    const Cell *cell = &cells[column];
    double value = cell->number.real;
    Tally others = with_term(totals->tallies[column], value, -is_tallied);
    if (cell->kind != CELL_NUMBER || totals->layout->is_margin[column] || (value == 0 && others.terms == 0))
      continue;
    numbers++;
    if (others.terms < fewest_terms || (others.terms == 2 && value == 3))
      continue;
    double sum_miss = fabs(value - others.sum), mean_miss = fabs(value - others.sum / (double)others.count);
    bool is_sum = sum_miss <= rounded_sum * fabs(value);
    if (is_sum || mean_miss <= f32_error * fabs(value) + (cell->place < 0 ? pow(10, cell->place) / 2 : 0)) {
      ++*(is_sum ? &sums : &means);
      odds *= odds_against(cell, others, is_sum ? sum_miss : mean_miss);
    }
  }
  return (Match){2 * sums > numbers, 2 * (sums + means) > numbers ? odds : 0};
}

// A pivot table's margins are often no sum or mean of its rows. Average may also be a class, but then it comes again.
static bool check_label(Totals *totals) {
  const char *label = cell_at(totals->records, 0), *space = strrchr(label, ' ');
  if (totals->last.cells[0].kind != CELL_TEXT || totals->layout->width == 1)
    return true;
  if (is_among(space ? space + 1 : label, "total total: totals totals: subtotal "))
    return refuse(totals, totals->last.line);
  if (!is_among(label, "all sum sum: average mean "))
    return true;
  totals->named_line = find_name(&totals->words, label) == NO_NAME ? totals->last.line : 0;
  return set_name(&totals->words, label, 0) ||
         OUT_OF_MEMORY(totals->records->text.stream->error, totals->records->text.stream->path);
}

static void keep_last_as(const Totals *totals, Suspect *suspect) {
  suspect->line = totals->last.line;
  memcpy(suspect->cells, totals->last.cells, (size_t)totals->layout->width * sizeof *suspect->cells);
}

bool tally_row(Totals *totals, const Cell *cells, char mark) {
  int width = totals->layout->width, likely_mark = mark ? mark : totals->records->separator == ';' ? ',' : '.';
  Suspect *row = &totals->last;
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
  Match above = match_row(totals, row->cells, false);
  if (totals->rows++ == 0)
    keep_last_as(totals, &totals->first);
  if (above.are_sums && above.odds >= LONG_ODDS * (double)totals->rows) // every row gets this chance
    return refuse(totals, row->line);
  if (size == totals->largest_size)
    totals->largest.line = 0;
  if (size > totals->largest_size) {
    keep_last_as(totals, &totals->largest);
    totals->largest_size = size;
    totals->is_largest_a_subtotal = above.are_sums;
  }
  for (int column = 0; column < width; column++)
    if (row->cells[column].kind == CELL_NUMBER)
      totals->tallies[column] = with_term(totals->tallies[column], row->cells[column].number.real, 1);
  return check_label(totals);
}

// As a label in an index is.
static bool is_last_text_among_numbers(const Totals *totals) {
  for (int column = 0; column < totals->layout->width && totals->rows > 2; column++)
    if (totals->last.cells[column].kind == CELL_TEXT && totals->tallies[column].count == totals->rows - 1)
      return true;
  return false;
}

bool check_totals(const Totals *totals) {
  if (totals->named_line)
    return refuse(totals, totals->named_line);
  const Suspect *first = &totals->first, *largest = &totals->largest, *last = &totals->last;
  if (largest->line && (totals->is_largest_a_subtotal || match_row(totals, largest->cells, true).are_sums))
    return refuse(totals, largest->line);
  if (match_row(totals, first->cells, true).odds >= LONG_ODDS)
    return refuse(totals, first->line);
  if (is_last_text_among_numbers(totals) || match_row(totals, last->cells, true).odds >= LONG_ODDS)
    return refuse(totals, last->line);
  return true;
}
