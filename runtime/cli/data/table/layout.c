// A row is a header only on evidence, and data only if nothing speaks for a header. Between the two, the user is asked.
#include "layout.h"

#include "data/classes.h"
#include "doubt.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  Sample sample;
  const TableOptions *options;
  const Row *body, *end; // from the first full row of numbers, or the last row if there are no numbers
  int width;             // of most rows
} Survey;

static void find_body(Survey *survey) {
  const Row *rows = survey->sample.rows, *end = survey->end = rows + survey->sample.count;
  int most_votes = 0;
  survey->body = end - 1;
  survey->width = end[-1].width;
  for (const Row *row = rows; row < end; row++) {
    int votes = 0;
    for (const Row *other = rows; other < end && row->numbers; other++)
      votes += other->numbers && other->width == row->width;
    if (votes > most_votes || (votes && votes == most_votes && row->width > survey->width)) {
      survey->width = row->width;
      most_votes = votes;
    }
  }
  for (const Row *row = end; row-- > rows;)
    if (row->numbers && row->width >= survey->width)
      survey->body = row;
}

static bool has_numbers(const Survey *survey, int column) {
  for (const Row *row = survey->body; row < survey->end; row++)
    if (cell_in(row, column).kind == CELL_NUMBER)
      return true;
  return false;
}

typedef enum { NO_ROW_NAMES, ROW_NAMES, ROW_NAMES_OR_SEPARATORS } RowNames;

// R's write.table gives its row names no heading. With commas and no quotes, 1,5 is as likely one number. Where the
// last column is empty, the rows may just end in a separator.
static RowNames find_row_names(const Survey *survey, const Row *header) {
  const Row *first = header + 1;
  if (header == &survey->sample.comment || first == survey->end || first->count != header->count + 1)
    return NO_ROW_NAMES;
  if (survey->options->row_names)
    return survey->options->row_names == 'y' ? ROW_NAMES : NO_ROW_NAMES;
  int start = strcmp(text_in(first, 0), "0") != 0; // pandas counts from 0
  bool are_numbered = true, is_filled = false, has_commas = survey->sample.records->separator == ',';
  for (const Row *row = first; row < survey->end; row++) {
    Cell cell = cell_in(row, 0);
    are_numbered &= cell.kind == CELL_NUMBER && cell.number.real == (double)(start + (row - first));
    is_filled |= row->width == header->width + 1;
  }
  if (first->is_first_quoted && (is_filled || (are_numbered && start)))
    return ROW_NAMES;
  if (has_commas)
    return NO_ROW_NAMES;
  if (is_filled)
    return are_numbered || cell_in(first, 0).kind == CELL_TEXT ? ROW_NAMES : NO_ROW_NAMES;
  return are_numbered || first->is_first_quoted ? ROW_NAMES_OR_SEPARATORS : NO_ROW_NAMES;
}

static bool omits_row_names(const Survey *survey, const Row *header) {
  return find_row_names(survey, header) == ROW_NAMES;
}

static int count_mentions(const Survey *survey, const Row *row) {
  int mentions = 0;
  for (int column = 0; column < row->width; column++)
    mentions += *text_in(row, column) && find_name(&survey->options->names, text_in(row, column)) != NO_NAME;
  return mentions;
}

static bool has_text_above_numbers(const Survey *survey, const Row *row) {
  int shift = omits_row_names(survey, row);
  for (int column = 0; column < row->width; column++)
    if (cell_in(row, column).kind == CELL_TEXT && has_numbers(survey, column + shift))
      return true;
  return false;
}

// A header that is somewhat too short is still one, so that the rows are reported as ragged. So is a single name right
// above two columns, which may be one column with row names or decimal commas.
static bool is_short(const Survey *survey, const Row *row) {
  bool may_head_two = survey->width == 2 && row->count == 1 && row + 1 == survey->body && row[1].line == row->next_line;
  return row->width < survey->width && 2 * row->filled <= survey->width && !may_head_two &&
         !omits_row_names(survey, row);
}

// The row with most of the selectors' names; or else the fullest row of text above numbers. Of equals the first is
// taken, since the others may be data with a slip in it, unless a blank line sets it apart as a title.
static const Row *find_header(const Survey *survey) {
  bool is_text_evidence = true;
  for (int k = 0; k < survey->sample.input_count; k++)
    is_text_evidence &= !are_numbers_classes(survey->sample.inputs[k]);
  const Row *best = NULL;
  int most_mentions = 0;
  for (const Row *row = survey->sample.rows; row <= survey->body; row++) {
    int mentions = count_mentions(survey, row);
    if (!mentions &&
        (!is_text_evidence || row->numbers || is_short(survey, row) || !has_text_above_numbers(survey, row)))
      continue;
    bool is_fuller = !best || row->filled > best->filled ||
                     (!mentions && row->filled == best->filled && row->line > row[-1].next_line);
    if (mentions > most_mentions || (mentions == most_mentions && is_fuller)) {
      best = row;
      most_mentions = mentions;
    }
  }
  return best;
}

// With no header below it, a short row is a title only if it cannot be data that lacks some values.
static const Row *skip_titles(const Survey *survey) {
  const Row *row = survey->sample.rows;
  while (row < survey->body && !row->numbers && is_short(survey, row) && cell_in(row, 0).kind == CELL_TEXT &&
         (row->count == 1 || has_text_above_numbers(survey, row)))
    row++;
  return row;
}

static bool is_empty_column(const Survey *survey, const Row *first, int column) {
  for (const Row *row = first; row < survey->end; row++)
    if (*text_in(row, column))
      return false;
  return true;
}

// A header of zeros stands for none.
static bool name_columns(const Survey *survey, const Row *header, const Row *first, Layout *layout) {
  size_t width = (size_t)layout->width;
  layout->names = calloc(width, sizeof *layout->names);
  layout->is_margin = calloc(width, sizeof *layout->is_margin);
  layout->has_numbers = calloc(width, sizeof *layout->has_numbers);
  if (!layout->names || !layout->is_margin || !layout->has_numbers)
    return false;
  int shift = layout->has_header && omits_row_names(survey, header);
  for (int column = 0; column < layout->width; column++) {
    const char *name = text_in(header, column - shift);
    bool is_index = layout->has_header && column == 0 && (!*name || strcmp(name, "Unnamed: 0") == 0);
    layout->is_margin[column] = width > 1 && (is_index || (!*name && is_empty_column(survey, first, column)));
    layout->has_numbers[column] = has_numbers(survey, column);
    layout->is_header_sure |= *name && !starts_like_number(name) && layout->has_numbers[column];
    layout->names[column] = strdup(name);
    if (!layout->names[column])
      return false;
  }
  return true;
}

// `header` may be NULL.
static bool lay_out(const Survey *survey, const Row *header, const Row *first, Layout *layout) {
  Records *records = survey->sample.records;
  if (header && find_row_names(survey, header) == ROW_NAMES_OR_SEPARATORS)
    return FAIL(records->text.stream->error,
                "%s, line %" PRId64 ": the rows have one cell more than the header, and their last is empty; add "
                "rownames=yes to the selector if their first has no heading, or rownames=no if they end in a separator",
                records->text.stream->path, first->line);
  const Row *top = header ? header : first;
  layout->line = top->line;
  layout->has_header = header;
  layout->is_header_sure =
      header && (survey->options->header == 'y' || header->numbers || count_mentions(survey, header));
  layout->width = top->width > 0 ? top->width + (header && omits_row_names(survey, header)) : 1;
  for (const Row *row = first; row < survey->end && !header; row++)
    if (row->count == first->count && row->width > layout->width)
      layout->width = row->width;
  layout->body_line = !header ? first->line : first == survey->sample.rows ? header->next_line : first[-1].next_line;
  rewind_records(records, layout->body_line);
  return name_columns(survey, header ? header : &(Row){0}, first, layout) ||
         OUT_OF_MEMORY(records->text.stream->error, records->text.stream->path);
}

// numpy.savetxt writes its header as a comment. Above a row that may be a header itself, it is only a remark.
static bool is_headed_by_comment(const Survey *survey, const Row *first) {
  const Sample *sample = &survey->sample;
  if (first != sample->rows || sample->comment.width == 0 || sample->comment.width != first->width)
    return false;
  return count_mentions(survey, &sample->comment) || !doubt_about_first(sample, first) ||
         (first->numbers && !has_text_above_numbers(survey, first));
}

static bool lay_out_below(const Survey *survey, const Row *header, Layout *layout) {
  const Stream *stream = survey->sample.records->text.stream;
  int rows = survey->options->header_rows;
  if (rows > survey->end - header)
    return FAIL(stream->error, "%s: headerrows=%d is too many", stream->path, rows);
  const char *doubt = rows ? NULL : doubt_about_second(&survey->sample, header);
  if (doubt)
    set_message(&layout->doubt,
                "%s, line %" PRId64 ": %s; add headerrows=2 to the selector if the line belongs to the header, or "
                "headerrows=1 if it is data",
                stream->path, header[1].line, doubt);
  return lay_out(survey, header, header + (rows ? rows : 1), layout);
}

static bool judge(Survey *survey, Layout *layout) {
  find_body(survey);
  const TableOptions *options = survey->options;
  const Row *header = find_header(survey), *first = skip_titles(survey);
  if (options->header == 'n')
    return lay_out(survey, NULL, first, layout);
  if (header)
    return lay_out_below(survey, header, layout);
  bool is_from_pandas = is_headed_by_pandas(&survey->sample, first);
  if (!is_from_pandas && options->header_rows < 2 && is_headed_by_comment(survey, first))
    return lay_out(survey, &survey->sample.comment, first, layout);
  if (is_from_pandas || options->header == 'y')
    return lay_out_below(survey, first, layout);
  const char *doubt = doubt_about_first(&survey->sample, first);
  if (doubt)
    set_message(&layout->doubt,
                "%s, line %" PRId64 ": %s; add header=yes to the selector if the line names the columns, header=no if "
                "it is data, or skip=%" PRId64 " if it is a title",
                survey->sample.records->text.stream->path, first->line, doubt, first->next_line - 1);
  return lay_out(survey, NULL, first, layout);
}

bool find_layout(Records *records, const TableOptions *options, DataInput *const *inputs, int input_count,
                 Layout *layout) {
  Survey survey = {.sample = {records, inputs, input_count}, .options = options};
  bool is_found = take_sample(&survey.sample, options) && judge(&survey, layout);
  free_sample(&survey.sample);
  records->text.is_kept = false;
  return is_found;
}

void free_layout(Layout *layout) {
  for (int column = 0; layout->names && column < layout->width; column++)
    free(layout->names[column]);
  free(layout->names);
  free(layout->is_margin);
  free(layout->has_numbers);
}
