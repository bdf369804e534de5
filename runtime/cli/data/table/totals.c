#include "totals.h"

#include "data/origin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LABELLED_ROWS = 100, SUMMARY_ROWS = 4, READINGS = 2 };
static const double rounding = 2e-3; // 33.3, 33.3 and 33.3 make 100
static const double round_step = 0.05;

// The numbers of a column, with the last one apart. The decimal mark may be open, so 1,234 is read both ways.
typedef struct Tally {
  double sum[READINGS], last[READINGS];
  double least, greatest;
  int64_t terms; // that are not zero
} Tally;

bool start_totals(Totals *totals, const Layout *layout, const Stream *stream) {
  *totals = (Totals){layout, stream, .tallies = calloc((size_t)layout->width, sizeof *totals->tallies)};
  return totals->tallies;
}

void free_totals(Totals *totals) {
  free(totals->tallies);
  free_names(&totals->labels);
}

static bool refuse_totals(const Totals *totals, int64_t line, const char *row) {
  set_cell_place(totals->stream->error, totals->stream->path, line, 0, totals->layout->names[0]);
  return FAIL_FURTHER(totals->stream->error,
                      ": the %s looks like a total of the others; remove it, or add totals=no to the selector if it "
                      "is data",
                      row);
}

static bool names_total(const char *label) {
  const char *space = strrchr(label, ' ');
  return is_among(space ? space + 1 : label, "total total: totals totals: subtotal ");
}

static void tally_cell(Tally *tally, const Cell *cell) {
  double previous = tally->last[0], value = cell->kind == CELL_NUMBER ? cell->number.real : 0;
  tally->terms += previous != 0;
  tally->least = previous < tally->least ? previous : tally->least;
  tally->greatest = previous > tally->greatest ? previous : tally->greatest;
  for (int reading = 0; reading < READINGS; reading++) {
    tally->sum[reading] += tally->last[reading];
    tally->last[reading] = cell->is_doubtful && cell->mark != ".,"[reading] ? 1000 * value : value;
  }
}

// A label that comes again is a class, as average is between good and poor.
static void note_summary(Totals *totals, const Cell *cells) {
  bool has_numbers = false;
  for (int column = 0; column < totals->layout->width; column++)
    has_numbers |= cells[column].kind == CELL_NUMBER;
  totals->summary_row = totals->is_labelled && has_numbers ? totals->rows : 0;
  totals->summary_line = totals->line;
}

bool tally_row(Totals *totals, const Records *records, const Cell *cells) {
  for (int column = 0; column < totals->layout->width; column++)
    tally_cell(&totals->tallies[column], &cells[column]);
  const char *label = cell_at(records, 0);
  totals->rows++;
  totals->line = records->line;
  totals->is_labelled = cells[0].kind != CELL_NUMBER && find_name(&totals->labels, label) == NO_NAME;
  bool names_summary = cells[0].kind != CELL_NUMBER && is_among(label, "all sum sum: average mean ");
  if (names_summary)
    note_summary(totals, cells);
  if ((totals->rows <= LABELLED_ROWS || names_summary) && totals->is_labelled && *label &&
      !set_name(&totals->labels, label, 0))
    return OUT_OF_MEMORY(totals->stream->error, totals->stream->path);
  return !totals->is_labelled || totals->layout->width == 1 || !names_total(label) ||
         refuse_totals(totals, totals->line, "row");
}

static bool ends_in_sum(const Tally *tally) {
  for (int reading = 0; reading < READINGS; reading++)
    if (fabs(tally->last[reading] - tally->sum[reading]) < rounding * fabs(tally->sum[reading]))
      return true;
  return false;
}

// Chance alone often gives a sum of few terms, as in 1, 2, 3; or a round one among its terms, as labels of -1 and 1 do.
static bool is_telling(const Tally *tally, bool is_labelled) {
  double sum = tally->sum[0];
  bool is_round = fabs(remainder(sum, round_step)) < 1e-9;
  return tally->terms >= (is_labelled ? 2 : 3) && (!is_round || sum < tally->least || sum > tally->greatest);
}

// In the midst of a table, such a label is as likely a word of a vocabulary. At the end, Mean may stand above Std.
static bool has_named_summary(const Totals *totals) {
  return totals->summary_row == 1 || (totals->summary_row && totals->rows - totals->summary_row < SUMMARY_ROWS);
}

bool check_last_row(const Totals *totals, const Cell *cells) {
  if (has_named_summary(totals))
    return refuse_totals(totals, totals->summary_line, "row");
  int votes = 0;
  for (int column = 0; column < totals->layout->width; column++) {
    const Tally *tally = &totals->tallies[column];
    if (cells[column].kind == CELL_NUMBER && is_telling(tally, totals->is_labelled))
      votes += ends_in_sum(tally) ? 1 : -1;
  }
  return votes <= 0 || refuse_totals(totals, totals->line, "last row");
}
