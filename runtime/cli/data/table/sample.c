#include "sample.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_ROWS = 8, ENOUGH_BYTES = 1 << 20 };

static void free_row(Row *row) {
  free(row->bytes);
  free(row->starts);
  *row = (Row){0};
}

void free_sample(Sample *sample) {
  while (sample->count > 0)
    free_row(&sample->rows[--sample->count]);
  free_row(&sample->comment);
}

static bool copy_record(const Records *records, Row *row) {
  size_t start_bytes = (size_t)records->count * sizeof *row->starts;
  free_row(row);
  *row = (Row){records->line,
               records->next_line,
               records->count,
               records->width,
               .is_first_quoted = records->is_first_quoted,
               .bytes = malloc(records->length),
               .starts = malloc(start_bytes)};
  if (!row->bytes || !row->starts)
    return OUT_OF_MEMORY(records->text.stream->error, records->text.stream->path);
  memcpy(row->bytes, records->bytes, records->length);
  memcpy(row->starts, records->starts, start_bytes);
  for (int column = 0; column < row->width; column++) {
    CellKind kind = cell_in(row, column).kind;
    row->filled += kind != CELL_EMPTY;
    row->numbers += kind == CELL_NUMBER;
  }
  return true;
}

static bool split_rows(Sample *sample, int64_t first_line, char separator) {
  Records *records = sample->records;
  free_sample(sample);
  records->separator = separator;
  rewind_records(records, first_line);
  size_t start = records->text.next;
  while (sample->count < SAMPLE_ROWS &&
         records->text.next - start < (sample->count < MIN_ROWS ? MAX_RECORD_BYTES : ENOUGH_BYTES)) {
    Got got = read_record(records);
    if (got != GOT_RECORD)
      return got == GOT_END;
    if (records->is_blank || (records->is_comment && sample->count > 0))
      continue;
    if (!copy_record(records, records->is_comment ? &sample->comment : &sample->rows[sample->count++]))
      return false;
  }
  return true;
}

// Excel's sep=; on the first line, or 0.
static char declared_separator(Records *records, int64_t *first_line) {
  records->separator = '\n';
  rewind_records(records, *first_line);
  if (read_record(records) != GOT_RECORD)
    return '\0';
  const char *text = cell_at(records, 0);
  if (strncmp(text, "sep=", 4) != 0 && strncmp(text, "SEP=", 4) != 0)
    return '\0';
  *first_line = records->next_line;
  return text[4] && strchr(",;|:", text[4]) ? text[4] : '\0'; // a tab is trimmed away, and left to be guessed
}

typedef struct {
  size_t split_rows;
  size_t split_bytes, unsplit_bytes; // of the numbers in the rows that were split, and in the others
} Score;

static Score score_separator(Sample *sample, int64_t first_line, char separator) {
  split_rows(sample, first_line, separator); // a wrong one may trip over quotes; the rows before that still count
  Score score = {0};
  for (const Row *row = sample->rows; row < end_of(sample); row++) {
    score.split_rows += row->count > 1;
    for (int column = 0; column < row->width && row->numbers; column++)
      if (cell_in(row, column).kind == CELL_NUMBER)
        *(row->count > 1 ? &score.split_bytes : &score.unsplit_bytes) += strlen(text_in(row, column)) + 1;
  }
  return score;
}

// The right separator leaves the most text in numbers: 1,5;2,5 is two numbers, not a 1 and a 5 around "5;2".
// Spaces also stand within cells, so they separate only where nothing else does.
static char guess_separator(Sample *sample, int64_t first_line) {
  char best = ',';
  Score top = score_separator(sample, first_line, best);
  size_t rows = (size_t)sample->count;
  for (const char *separator = ";\t|"; *separator; separator++) {
    Score score = score_separator(sample, first_line, *separator);
    if (score.split_bytes > top.split_bytes ||
        (!top.split_bytes && score.split_rows > top.split_rows && 2 * score.split_rows > rows)) {
      best = *separator;
      top = score;
    }
  }
  bool is_split = top.split_bytes > 0 || 2 * top.split_rows > rows;
  return !is_split && score_separator(sample, first_line, ' ').split_bytes > top.unsplit_bytes ? ' ' : best;
}

bool take_sample(Sample *sample, const TableOptions *options) {
  Records *records = sample->records;
  int64_t first_line = options->skip + 1;
  char separator = declared_separator(records, &first_line);
  if (options->separator)
    separator = (char)options->separator;
  if (!separator)
    separator = guess_separator(sample, first_line);
  if (records->text.has_failed || !split_rows(sample, first_line, separator))
    return false;
  return sample->count > 0 || FAIL(records->text.stream->error, "%s has no rows of data", records->text.stream->path);
}
