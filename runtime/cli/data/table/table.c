// Converts each row as it is read. A table has one decimal mark, which the first number that can be read in only one
// way settles; numbers such as 1,234 that come before it wait until then.
#include "table.h"

#include "cell.h"
#include "columns.h"
#include "data/buffer.h"
#include "data/classes.h"
#include "data/origin.h"
#include "totals.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_DOUBTS = 1 << 20 };

typedef struct {
  DataInput *input;
  int64_t element;
  int32_t digits; // without the mark, which stands before the last three
  char mark;
} Doubt;

typedef struct {
  DataInput *const *inputs;
  int input_count;
  DataMessage *error;
  Selector *selectors;
  size_t *capacities; // of the inputs' arrays
  TableOptions options;
  Records records;
  Layout layout;
  int64_t rows;
  Cell *cells; // of the row in hand
  Totals totals;

  char mark;         // 0 until it is settled
  int64_t mark_line; // 0 unless a number settled it
  Doubt *doubts;
  size_t doubt_count, doubt_capacity;
} Table;

static const char *mark_name(char mark) { return mark == '.' ? "point" : "comma"; }

static bool refuse_cell(Table *table, const DataInput *input, int64_t element, const char *text, const char *problem) {
  *table->error = data_place_of_element(input, element);
  return FAIL_FURTHER(table->error, ": %s%s", *text ? quoted(text).text : "", problem);
}

static bool store(Table *table, DataInput *input, int64_t element, Number number, const char *text) {
  if (store_number(number, input->array.type, input->array.elements, element))
    return true;
  refuse_cell(table, input, element, text, "");
  explain_misfit(table->error, &input->array);
  return false;
}

static Phrase spelling_of(const Doubt *doubt) {
  Phrase phrase;
  snprintf(phrase.text, sizeof phrase.text, "%d%c%03d", doubt->digits / 1000, doubt->mark, abs(doubt->digits % 1000));
  return phrase;
}

static Number value_of(const Table *table, const Doubt *doubt) {
  return real_number(doubt->mark == table->mark ? doubt->digits / 1000.0 : doubt->digits);
}

static bool settle_mark(Table *table, char mark) {
  table->mark = mark;
  for (size_t k = 0; k < table->doubt_count; k++) {
    const Doubt *doubt = &table->doubts[k];
    if (!store(table, doubt->input, doubt->element, value_of(table, doubt), spelling_of(doubt).text))
      return false;
  }
  table->doubt_count = 0;
  return true;
}

// With no number to go by, commas or spaces between the cells speak for points within them, unless a cell has a comma
// too.
static bool settle_without_evidence(Table *table) {
  bool is_point_likely = strchr(", ", table->records.separator) && table->layout.width > 1;
  for (size_t k = 0; k < table->doubt_count; k++) {
    const Doubt *doubt = &table->doubts[k];
    if (!is_point_likely || doubt->mark == ',')
      return refuse_cell(table, doubt->input, doubt->element, spelling_of(doubt).text,
                         " may have decimals or thousands, and no other number tells which; add decimal=point or "
                         "decimal=comma to the selector");
  }
  return settle_mark(table, '.');
}

static bool read_doubtful(Table *table, DataInput *input, int64_t element, Cell cell, const char *text) {
  Doubt doubt = {input, element, (int32_t)lround(1000 * cell.number.real), cell.mark};
  if (table->mark)
    return store(table, input, element, value_of(table, &doubt), text);
  if (!RESERVE(table->doubts, table->doubt_capacity, table->doubt_count + 1))
    return OUT_OF_MEMORY(table->error, input->path);
  table->doubts[table->doubt_count++] = doubt;
  return table->doubt_count < MAX_DOUBTS || settle_without_evidence(table);
}

static bool refuse_text(Table *table, const DataInput *input, int64_t element, const char *text) {
  refuse_cell(table, input, element, text, " is not a number; ");
  if (table->layout.width == 1 && strchr(text, ' ') && strpbrk(text, "0123456789"))
    return FAIL_FURTHER(table->error, "if spaces separate the columns, add separator=space to the selector");
  const DataOrigin *origin = input->origin;
  if (!table->layout.has_numbers[origin->columns[(size_t)element % origin->column_count].index])
    return FAIL_FURTHER(table->error, "leave the column out, or give its classes an input of integers of their own");
  extend_message(table->error, "write a number there, or leave the column out");
  if (takes_classes(input))
    extend_message(table->error, "; or, if the numbers are names of classes too, add classes=yes to the selector");
  if (table->rows == 0)
    extend_message(table->error, "; or, if the lines above are a title, add skip=%" PRId64 " to the selector",
                   table->records.line - 1);
  return false;
}

// An input's first cell decides for all.
static bool is_class(const DataInput *input, int64_t element, Cell cell, const char *text) {
  if (element > 0)
    return input->classes.count > 0;
  return takes_classes(input) && (cell.kind == CELL_TEXT || are_numbers_classes(input) || is_known_class(input, text));
}

static bool read_class(Table *table, DataInput *input, int64_t element, const char *text, const Column *column) {
  DataMessage problem;
  if (store_class(input, element, text, column->name, &problem))
    return true;
  *table->error = data_place_of_element(input, element);
  return FAIL_FURTHER(table->error, ": %s", problem.text);
}

static bool read_number(Table *table, DataInput *input, int64_t element, Cell cell, const char *text) {
  if (cell.has_spaces && table->layout.width == 1 && strchr(text, ' ') && table->records.separator == ',')
    return refuse_cell(table, input, element, text,
                       " may be one number or several; add separator=semicolon or separator=space to the selector");
  if (cell.is_doubtful)
    return read_doubtful(table, input, element, cell, text);
  if (cell.mark && !table->mark) {
    table->mark_line = table->records.line;
    if (!settle_mark(table, cell.mark))
      return false;
  }
  if (!cell.mark || cell.mark == table->mark)
    return store(table, input, element, cell.number, text);
  refuse_cell(table, input, element, text, "");
  extend_message(table->error, " needs a decimal %s, but the table has decimal %ss", mark_name(cell.mark),
                 mark_name(table->mark));
  if (table->mark_line)
    extend_message(table->error, ", as on line %" PRId64, table->mark_line);
  return FAIL_FURTHER(table->error, "; write all numbers alike");
}

static bool read_cell(Table *table, DataInput *input, int64_t element, const Column *column) {
  const char *text = cell_at(&table->records, column->index);
  Cell cell = table->cells[column->index];
  if (cell.kind == CELL_EMPTY)
    return refuse_cell(table, input, element, text, "the cell is empty; fill it in, or remove the row");
  if (is_class(input, element, cell, text))
    return read_class(table, input, element, text, column);
  if (cell.kind == CELL_MISSING)
    return refuse_cell(table, input, element, text, " is a missing value; fill it in, or remove the row");
  return cell.kind == CELL_TEXT ? refuse_text(table, input, element, text)
                                : read_number(table, input, element, cell, text);
}

static bool check_width(const Table *table) {
  const Records *records = &table->records;
  const Layout *layout = &table->layout;
  bool is_short = records->count < layout->width;
  if (!is_short && records->width <= layout->width)
    return true;
  int column = is_short ? records->count : layout->width, cells = is_short ? records->count : records->width;
  set_cell_place(table->error, records->text.stream->path, records->line, column,
                 is_short ? layout->names[column] : NULL);
  extend_message(table->error, ": the row has %d cell%s, but line %" PRId64 " has %d; ", cells, cells == 1 ? "" : "s",
                 layout->line, layout->width);
  if (is_short)
    return FAIL_FURTHER(table->error, "complete the row, or remove it");
  if (layout->has_header && table->rows == 0 && cells == layout->width + 1)
    extend_message(table->error, "if the rows start with a name that has no heading, add rownames=yes; or, ");
  if (layout->width == 1 && records->separator == ',')
    extend_message(table->error, "if the commas are decimal, add separator=semicolon to the selector");
  else
    extend_message(table->error, "put quotes around any cell that holds the separator");
  if (table->rows <= 1)
    extend_message(table->error, "; or, if line %" PRId64 " is a title, add skip=%" PRId64, layout->line, layout->line);
  return false;
}

static bool note_line(DataOrigin *origin, int64_t row, int64_t line) {
  LineRun last = origin->run_count ? origin->runs[origin->run_count - 1] : (LineRun){0};
  if (line - last.line == row - last.row)
    return true;
  if (!RESERVE(origin->runs, origin->run_capacity, origin->run_count + 1))
    return false;
  origin->runs[origin->run_count++] = (LineRun){row, line};
  return true;
}

static bool read_row(Table *table, DataInput *input, size_t *capacity) {
  DataOrigin *origin = input->origin;
  size_t first = (size_t)table->rows * origin->column_count, end = first + origin->column_count;
  if ((end > *capacity && !grow_buffer(&input->array.elements, capacity, end, data_type_bytes(input->array.type))) ||
      !note_line(origin, table->rows, table->records.line))
    return OUT_OF_MEMORY(table->error, input->path);
  for (size_t k = 0; k < origin->column_count; k++)
    if (!read_cell(table, input, (int64_t)(first + k), &origin->columns[k]))
      return false;
  return true;
}

// In a single column, a blank line between two values is how a spreadsheet saves an empty cell.
static bool refuse_gap(const Table *table, int64_t line) {
  if (table->layout.width > 1 || table->rows == 0 || table->records.line == line)
    return true;
  set_cell_place(table->error, table->inputs[0]->path, line, 0, table->layout.names[0]);
  return FAIL_FURTHER(table->error, ": the cell is empty; fill it in, or remove the line");
}

// No number starts with #, but text may.
static bool check_comment(const Table *table) {
  if (table->layout.has_numbers[0] || table->records.count < table->layout.width)
    return true;
  set_cell_place(table->error, table->inputs[0]->path, table->records.line, 0, table->layout.names[0]);
  return FAIL_FURTHER(table->error, ": the line may be a comment or data; remove it, or put quotes around the cell");
}

// Joined files repeat their header, and one such as 0,1 would pass for numbers. With no index, as in pandas' ,0,1, the
// row cannot be data.
static bool check_repeated_header(Table *table) {
  Layout *layout = &table->layout;
  bool repeats = layout->has_header, has_number = false;
  for (int column = 0; repeats && column < layout->width; column++) {
    repeats = strcmp(cell_at(&table->records, column), layout->names[column]) == 0;
    has_number |= table->cells[column].kind == CELL_NUMBER;
  }
  if (!repeats)
    return true;
  DataMessage message;
  set_message(&message, "%s, line %" PRId64 ": the row repeats the header; remove it", table->inputs[0]->path,
              table->records.line);
  if (!*layout->names[0])
    return FAIL(table->error, "%s", message.text);
  if (has_number && !*layout->doubt.text)
    set_message(&layout->doubt, "%s, or, if it is data, read the table with skip=%" PRId64 ",header=no", message.text,
                layout->body_line - 1);
  return true;
}

static bool feed_inputs(Table *table) {
  for (int column = 0; column < table->layout.width; column++)
    table->cells[column] = parse_cell(cell_at(&table->records, column));
  if (!check_repeated_header(table))
    return false;
  if (!table->options.totals && !tally_row(&table->totals, table->cells, table->mark))
    return false;
  for (int k = 0; k < table->input_count; k++)
    if (!read_row(table, table->inputs[k], &table->capacities[k]))
      return false;
  table->rows++;
  return true;
}

static bool read_rows(Table *table) {
  Got got;
  int64_t line_after_row = 0;
  while ((got = read_record(&table->records)) == GOT_RECORD) {
    const Records *records = &table->records;
    if (records->is_blank)
      continue;
    if (records->is_comment ? !check_comment(table)
                            : !check_width(table) || !refuse_gap(table, line_after_row) || !feed_inputs(table))
      return false;
    line_after_row = records->next_line;
  }
  return got == GOT_END && check_totals(&table->totals) && settle_without_evidence(table) &&
         (table->rows > 0 || FAIL(table->error, "%s has no rows of data", table->inputs[0]->path));
}

static bool fill_inputs(Table *table, Stream *stream) {
  for (int k = 0; k < table->input_count; k++)
    if (!parse_selector(table->inputs[k], &table->selectors[k], &table->options, table->error))
      return false;
  table->mark = (char)table->options.decimal;
  if (!open_text(&table->records.text, stream, *table->options.encoding ? table->options.encoding : "UTF-8") ||
      !find_layout(&table->records, &table->options, table->inputs, table->input_count, &table->layout))
    return false;
  for (int k = 0; k < table->input_count; k++)
    if (!choose_columns(&table->layout, &table->selectors[k], table->inputs[k], table->error))
      return false;
  table->cells = calloc((size_t)table->layout.width, sizeof *table->cells);
  if (!table->cells || !start_totals(&table->totals, &table->layout, &table->records))
    return OUT_OF_MEMORY(table->error, stream->path);
  if (!read_rows(table))
    return false;
  for (int k = 0; k < table->input_count; k++) {
    DataOrigin *origin = table->inputs[k]->origin;
    origin->doubt = table->layout.doubt;
    origin->shape = (Shape){2, {table->rows, (int64_t)origin->column_count}};
    if (!fit_shape(table->inputs[k], &origin->shape, table->error))
      return *origin->doubt.text ? FAIL_FURTHER(table->error, ". %s", origin->doubt.text) : false;
  }
  return true;
}

// What went wrong may only follow from a header that was read as data, or from the wrong encoding.
static void name_root_cause(const Table *table) {
  const Layout *layout = &table->layout;
  bool is_doubt_first = layout->has_header ? table->cells && table->rows == 0 : table->rows <= 1;
  if (*layout->doubt.text && is_doubt_first && !table->records.text.has_failed) {
    DataMessage symptom = *table->error;
    *table->error = layout->doubt;
    extend_message(table->error, ". As data: %s", symptom.text);
  }
  if (strstr(table->error->text, "\ufffd"))
    extend_message(table->error, ". \ufffd stands for bytes that cannot be decoded: add the file's encoding to the "
                                 "selector, as in encoding=windows-1252");
}

bool read_table(Stream *stream, DataInput *const *inputs, int count) {
  Table table = {inputs,
                 count,
                 stream->error,
                 .selectors = calloc((size_t)count, sizeof *table.selectors),
                 .capacities = calloc((size_t)count, sizeof *table.capacities),
                 .options.names.ignored = IGNORED_IN_NAMES};
  bool is_read =
      table.selectors && table.capacities ? fill_inputs(&table, stream) : OUT_OF_MEMORY(stream->error, stream->path);
  if (!is_read)
    name_root_cause(&table);
  for (int k = 0; k < count && table.selectors; k++)
    free_selector(&table.selectors[k]);
  free(table.selectors);
  free(table.capacities);
  free(table.doubts);
  free(table.cells);
  free_totals(&table.totals);
  free_names(&table.options.names);
  free_layout(&table.layout);
  close_records(&table.records);
  return is_read;
}
