// A total shows by its label, or by its numbers: they are the sums or means of other rows, and not by chance.
//
//   x,3.17   y,4.52   z,9.40   Mittel,5.697     The column's spread and three decimals allow some 6700 values.
//   x,3      y,4      Summe,7                   Small numbers do add up by chance, but seldom in the largest row.
#include "totals.h"

#include "data/origin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONG_ODDS = 1000, ODDS_WITH_LABEL = 100, ODDS_OF_SUBTOTAL = 10, KEPT_LABELS = 100, SHAPE_BYTES = 64 };
enum { OFTEN = 3 };                     // a total may come twice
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
                     .censuses = calloc(width, sizeof(Census)),
                     .first.cells = calloc(width, sizeof(Cell)),
                     .subtotal.cells = calloc(width, sizeof(Cell)),
                     .last.cells = calloc(width, sizeof(Cell)),
                     .largest.cells = calloc(width, sizeof(Cell))};
  return totals->tallies && totals->censuses && totals->first.cells && totals->subtotal.cells && totals->last.cells &&
         totals->largest.cells;
}

void free_totals(Totals *totals) {
  free(totals->tallies);
  free(totals->censuses);
  free(totals->first.cells);
  free(totals->subtotal.cells);
  free(totals->last.cells);
  free(totals->largest.cells);
  free_names(&totals->labels);
}

static bool refuse(const Totals *totals, int64_t line) {
  const Stream *stream = totals->records->text.stream;
  set_cell_place(stream->error, stream->path, line, 0, totals->layout->names[0]);
  return FAIL_FURTHER(stream->error, ": the row looks like a total of the others; remove it, or add totals=no to the "
                                     "selector if it is data");
}

static Tally with_term(Tally tally, double value) {
  return (Tally){tally.count + 1, tally.terms + (value != 0), tally.sum + value, tally.squares + value * value};
}

static Tally without_term(Tally tally, double value) {
  return (Tally){tally.count - 1, tally.terms - (value != 0), tally.sum - value, tally.squares - value * value};
}

// How many values of the cell's precision the column spreads over. What is taken off the variance is the rounding error
// of a constant column's.
static double odds_against(const Cell *cell, Tally tally, double total) {
  double mean = tally.sum / (double)tally.count, miss = fabs(cell->number.real - total);
  double breadth = sqrt(2 * M_PI * fmax(tally.squares / (double)tally.count - (1 + 1e-9) * mean * mean, 0));
  return fmax(breadth / fmax(pow(10, cell->place), 2 * miss + f32_error * fabs(cell->number.real)), 1);
}

typedef struct {
  bool are_sums; // most of the row's numbers, or one beyond doubt
  double odds;   // against the match by chance, means included; 0 unless most numbers match
} Match;

typedef enum { ROWS_ABOVE, OTHER_ROWS } Terms;

static bool is_sum_of(Tally terms, const Cell *cell) {
  return fabs(cell->number.real - terms.sum) <= rounded_sum * fabs(cell->number.real);
}

// To the cell's last decimal.
static bool rounds_to(double total, const Cell *cell) {
  double rounding = f32_error * fabs(cell->number.real) + (cell->place < 0 ? pow(10, cell->place) / 2 : 0);
  return fabs(cell->number.real - total) <= rounding;
}

// Beside subtotals, a grand total is half the sum.
static double nearest_share(Tally terms, const Cell *cell) {
  double mean = terms.sum / (double)terms.count, half = terms.sum / 2;
  return fabs(cell->number.real - mean) < fabs(cell->number.real - half) ? mean : half;
}

// Without a label, two terms are too few, and a mean must be of all the other rows.
static Match match_row(const Totals *totals, const Suspect *row, Terms terms) {
  int numbers = 0, sums = 0, shares = 0;
  double odds = 1, surest_sum = 0;
  for (int column = 0; column < totals->layout->width; column++) {
    const Cell *cell = &row->cells[column];
    double value = cell->number.real;
    Tally tally = terms == ROWS_ABOVE ? totals->tallies[column] : without_term(totals->tallies[column], value);
    if (cell->kind != CELL_NUMBER || totals->layout->is_margin[column] || !isfinite(tally.sum + value) ||
        (value == 0 && tally.terms == 0))
      continue;
    numbers++;
    bool is_count = tally.terms == 2 && tally.sum == 3; // 1, 2, 3
    if (tally.terms < (row->has_label ? 2 : 3) || is_count)
      continue;
    double share = nearest_share(tally, cell);
    if (is_sum_of(tally, cell)) {
      double odds_of_sum = odds_against(cell, tally, tally.sum);
      sums++;
      odds *= odds_of_sum;
      surest_sum = fmax(surest_sum, odds_of_sum);
    } else if ((row->has_label || terms == OTHER_ROWS) && rounds_to(share, cell)) {
      shares++;
      odds *= odds_against(cell, tally, share);
    }
  }
  bool has_sure_sum = row->has_label && surest_sum > ODDS_OF_SUBTOTAL * pow(numbers, 2); // beside rates or prices
  return (Match){2 * sums > numbers || has_sure_sum, 2 * (sums + shares) > numbers ? odds : 0};
}

// With 0 for each run of digits, so that all dates or serial numbers are alike.
static void copy_shape(char shape[SHAPE_BYTES], const char *text) {
  int length = 0;
  for (; *text && length < SHAPE_BYTES - 1; length++) {
    size_t digits = strspn(text, "0123456789");
    shape[length] = (char)(digits ? '0' : *text);
    text += digits ? digits : 1;
  }
  shape[length] = '\0';
}

// A pivot table's margins are often no sum or mean of its rows. Average may also be a class, but then it comes again.
static bool check_labels(Totals *totals, Suspect *row) {
  row->has_label = false;
  for (int column = 0; column < totals->layout->width; column++) {
    if (row->cells[column].kind == CELL_NUMBER)
      continue;
    const char *label = cell_at(totals->records, column), *space = strrchr(label, ' ');
    char shape[SHAPE_BYTES];
    copy_shape(shape, label);
    bool heads_row = column == 0 && totals->layout->width > 1, is_new = find_name(&totals->labels, shape) == NO_NAME;
    if (heads_row && is_among(space ? space + 1 : label, "total total: totals totals: subtotal "))
      return refuse(totals, row->line);
    bool is_named = heads_row && is_among(label, "all sum sum: average mean ");
    if (is_named)
      totals->named_line = is_new ? row->line : 0;
    row->has_label |= is_new;
    bool is_kept = is_new && (is_named || totals->label_count < KEPT_LABELS);
    totals->label_count += is_kept;
    if (is_kept && !set_name(&totals->labels, shape, 0))
      return OUT_OF_MEMORY(totals->records->text.stream->error, totals->records->text.stream->path);
  }
  return true;
}

// As Mean is below an index of 0, 1, 2.
static bool has_text_below_numbers(const Totals *totals, const Suspect *row) {
  for (int column = 0; column < totals->layout->width; column++)
    if (row->cells[column].kind == CELL_TEXT && totals->tallies[column].count == totals->rows)
      return true;
  return false;
}

static void keep_last_as(const Totals *totals, Suspect *suspect) {
  *suspect = (Suspect){totals->last.line, totals->last.has_label, suspect->cells};
  memcpy(suspect->cells, totals->last.cells, (size_t)totals->layout->width * sizeof *suspect->cells);
}

// Data with few distinct values, such as multiples of a price, often matches by chance. But its values come again.
static bool is_commonplace(const Totals *totals, const Suspect *row) {
  int votes = 0;
  for (int column = 0; column < totals->layout->width; column++) {
    const Census *census = &totals->censuses[column];
    if (row->cells[column].kind == CELL_NUMBER && !totals->layout->is_margin[column] && census->distinct > 1)
      votes += count_in_census(census, row->cells[column].number.real) >= OFTEN ? 1 : -1;
  }
  return votes > 0;
}

// As 1000 does after 250, 500 and 750.
static bool counts_on_from(const Totals *totals, const Suspect *row) {
  int votes = 0;
  for (int column = 0; column < totals->layout->width; column++) {
    double terms = (double)totals->tallies[column].terms, next = row->cells[column].number.real * (terms + 1) / terms;
    if (row->cells[column].kind == CELL_NUMBER && !totals->layout->is_margin[column])
      votes += fabs(totals->last.cells[column].number.real - next) <= f32_error * fabs(next) ? 1 : -1;
  }
  return votes > 0;
}

// A survey has the same total for each question, but nothing larger.
static bool is_subtotal_commonplace(const Totals *totals) {
  bool is_unsurpassed = totals->is_largest_a_subtotal && totals->subtotal.line == totals->largest.line;
  return !is_unsurpassed && is_commonplace(totals, &totals->subtotal);
}

bool tally_row(Totals *totals, const Cell *cells, char mark) {
  int width = totals->layout->width, likely_mark = mark ? mark : totals->records->separator == ';' ? ',' : '.';
  Suspect *row = &totals->last;
  int64_t previous_line = row->line;
  row->line = totals->records->line;
  double size = 0;
  for (int column = 0; column < width; column++) {
    Cell *cell = &row->cells[column];
    *cell = cells[column];
    if (cell->is_doubtful && cell->mark != likely_mark) {
      cell->number.real = round(1000 * cell->number.real);
      cell->place += 3;
    }
    size += totals->layout->is_margin[column] || isinf(cell->number.real) ? 0 : fabs(cell->number.real);
  }
  if (!check_labels(totals, row))
    return false;
  Match above = match_row(totals, row, ROWS_ABOVE);
  if (above.odds > 1 && has_text_below_numbers(totals, row)) // a constant column has odds of 1
    return refuse(totals, row->line);
  if (totals->subtotal.line == previous_line && counts_on_from(totals, &totals->subtotal))
    totals->subtotal.line = 0;
  if (totals->rows++ == 0)
    keep_last_as(totals, &totals->first);
  bool is_subtotal = above.are_sums && row->has_label && size > totals->largest_size;
  double odds = is_subtotal ? ODDS_OF_SUBTOTAL : LONG_ODDS * (double)totals->rows; // each row has this chance
  if (above.odds >= odds && !totals->subtotal.line)
    keep_last_as(totals, &totals->subtotal);
  totals->is_largest_tied |= size == totals->largest_size;
  if (size > totals->largest_size) {
    keep_last_as(totals, &totals->largest);
    totals->largest_size = size;
    totals->is_largest_a_subtotal = is_subtotal;
    totals->is_largest_tied = false;
  }
  for (int column = 0; column < width; column++)
    if (row->cells[column].kind == CELL_NUMBER) {
      totals->tallies[column] = with_term(totals->tallies[column], row->cells[column].number.real);
      add_to_census(&totals->censuses[column], row->cells[column].number.real);
    }
  if (totals->subtotal.line && is_subtotal_commonplace(totals))
    totals->subtotal.line = 0;
  return true;
}

static bool beats_chance(const Totals *totals, const Suspect *row) {
  return !is_commonplace(totals, row) &&
         match_row(totals, row, OTHER_ROWS).odds >= (row->has_label ? ODDS_WITH_LABEL : LONG_ODDS);
}

bool check_totals(const Totals *totals) {
  const Suspect *largest = &totals->largest;
  bool is_largest_a_sum =
      !totals->is_largest_tied && (totals->is_largest_a_subtotal || match_row(totals, largest, OTHER_ROWS).are_sums);
  int64_t line = totals->named_line                     ? totals->named_line
                 : totals->subtotal.line                ? totals->subtotal.line
                 : is_largest_a_sum                     ? largest->line
                 : beats_chance(totals, &totals->first) ? totals->first.line
                 : beats_chance(totals, &totals->last)  ? totals->last.line
                                                        : 0;
  return !line || refuse(totals, line);
}
