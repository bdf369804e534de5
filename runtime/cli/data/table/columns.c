#include "columns.h"

#include "cell.h"
#include "data/buffer.h"
#include "data/origin.h"

#include <string.h>

enum { NO_COLUMN = NO_NAME, DIRECTORIES = 2 };

// The first two columns of each name.
typedef struct {
  Names first, second;
} Directory;

typedef struct {
  const Layout *layout;
  DataInput *input;
  DataMessage *error;
  Directory directories[DIRECTORIES]; // of exact names, and of those that are alike
} Chooser;

typedef struct {
  int first, last;
} Range;

// An exact name goes before one that is only alike.
static int find_column(const Chooser *chooser, const char *name, int *duplicate) {
  *duplicate = NO_COLUMN;
  for (const Directory *in = chooser->directories; name && in < chooser->directories + DIRECTORIES; in++) {
    int first = (int)find_name(&in->first, name);
    if (first != NO_NAME) {
      *duplicate = (int)find_name(&in->second, name);
      return first;
    }
  }
  return NO_COLUMN;
}

static bool fill_directory(Directory *directory, const Layout *layout, const char *ignored) {
  directory->first.ignored = directory->second.ignored = ignored;
  for (int column = 0; column < layout->width && layout->has_header; column++) {
    const char *name = layout->names[column];
    Names *names = find_name(&directory->first, name) == NO_NAME ? &directory->first : &directory->second;
    if (find_name(names, name) == NO_NAME && !set_name(names, name, column))
      return false;
  }
  return true;
}

static bool lacks_name(const Chooser *chooser, const char *name) {
  const Layout *layout = chooser->layout;
  set_message(chooser->error, "%s, line %" PRId64 ": there is no column %s", chooser->input->path, layout->line,
              quoted(name).text);
  if (!layout->has_header)
    return FAIL_FURTHER(chooser->error, ", as the table has no header; choose columns by number, from 1");
  extend_message(chooser->error, "; the header has ");
  for (int column = 0; column < layout->width; column++)
    list_name(chooser->error, (size_t)column, (size_t)layout->width, layout->names[column]);
  return false;
}

// Leaves the column as it is for the open end of a range.
static bool resolve_term(const Chooser *chooser, Term term, int *column) {
  const Layout *layout = chooser->layout;
  const char *path = chooser->input->path;
  int duplicate, named = find_column(chooser, term.name, &duplicate), numbered = term.number - 1;
  if (duplicate != NO_COLUMN)
    return FAIL(chooser->error, "%s, line %" PRId64 ": columns %d and %d are both named %s; write #%d or #%d", path,
                layout->line, named + 1, duplicate + 1, quoted(term.name).text, named + 1, duplicate + 1);
  if (named != NO_COLUMN && term.number && numbered < layout->width && named != numbered)
    return FAIL(chooser->error,
                "%s, line %" PRId64 ": %d is the number of one column and the name of column %d; write #%d or #%d",
                path, layout->line, term.number, named + 1, term.number, named + 1);
  if (named != NO_COLUMN) {
    *column = named;
    return true;
  }
  if (!term.number)
    return !term.name || lacks_name(chooser, term.name);
  if (numbered >= layout->width)
    return FAIL(chooser->error, "%s, line %" PRId64 ": there is no column %d; the last is %d", path, layout->line,
                term.number, layout->width);
  *column = numbered;
  return true;
}

static bool resolve_item(const Chooser *chooser, const Item *item, Range *range) {
  const Layout *layout = chooser->layout;
  int duplicate;
  *range = (Range){0, layout->width - 1};
  if (!item->is_range || find_column(chooser, item->whole.name, &duplicate) != NO_COLUMN) {
    bool is_found = resolve_term(chooser, item->whole, &range->first);
    range->last = range->first;
    return is_found;
  }
  while (range->first < range->last && layout->is_margin[range->first])
    range->first++;
  if (!resolve_term(chooser, item->first, &range->first) || !resolve_term(chooser, item->last, &range->last))
    return false;
  return range->first <= range->last ||
         FAIL(chooser->error, "%s: the range %s runs backwards, from column %d to column %d", chooser->input->path,
              quoted(item->whole.name).text, range->first + 1, range->last + 1);
}

// Whoever counted the columns may not have seen the index, and would get each column's neighbour.
static bool refuse_index(const Chooser *chooser, const Item *item, Range range) {
  Term term = item->is_range ? item->first : item->whole;
  if (!term.name || term.number != range.first + 1 || !chooser->layout->is_margin[range.first])
    return true;
  set_cell_place(chooser->error, chooser->input->path, chooser->layout->line, range.first, NULL);
  return FAIL_FURTHER(chooser->error, ": this column is an index or is empty; count from it, or write #%d to read it",
                      term.number);
}

static bool add_column(const Chooser *chooser, int index) {
  DataOrigin *origin = chooser->input->origin;
  if (!RESERVE(origin->columns, origin->column_capacity, origin->column_count + 1))
    return OUT_OF_MEMORY(chooser->error, chooser->input->path);
  Column *column = &origin->columns[origin->column_count++];
  *column = (Column){index, strdup(chooser->layout->names[index])};
  return column->name || OUT_OF_MEMORY(chooser->error, chooser->input->path);
}

static bool add_columns(const Chooser *chooser, const Selector *selector, bool *is_excluded) {
  bool is_listed = false;
  Range range;
  for (size_t k = 0; k < selector->count; k++) {
    const Item *item = &selector->items[k];
    if (!resolve_item(chooser, item, &range))
      return false;
    is_listed |= !item->is_excluded;
    for (int column = range.first; column <= range.last && item->is_excluded; column++)
      is_excluded[column] = true;
  }
  for (int column = 0; column < chooser->layout->width && !is_listed; column++)
    if (!is_excluded[column] && !chooser->layout->is_margin[column] && !add_column(chooser, column))
      return false;
  for (size_t k = 0; k < selector->count; k++) {
    const Item *item = &selector->items[k];
    if (item->is_excluded)
      continue;
    if (!resolve_item(chooser, item, &range) || !refuse_index(chooser, item, range))
      return false;
    for (int column = range.first; column <= range.last; column++)
      if (!is_excluded[column] && !add_column(chooser, column))
        return false;
  }
  return true;
}

// Before any row is read, so that a wrong choice costs no time.
static bool check_count(const Chooser *chooser, const Selector *selector) {
  const DataInput *input = chooser->input;
  const nncc_tensor_info *tensor = input->tensor;
  int64_t count = (int64_t)input->origin->column_count;
  if (count == 0)
    return FAIL(chooser->error, "%s leaves no column to read", input->source);
  int64_t wanted = row_dimension(tensor) == 0 ? element_count(tensor->rank - 1, tensor->shape + 1) : count;
  if (count == wanted || input->found)
    return true;
  set_message(chooser->error, "%s has %" PRId64 " column%s, but %s has the shape %s and takes %" PRId64, input->source,
              count, count == 1 ? "" : "s", tensor->name, wanted_shape(tensor).text, wanted);
  if (chooser->layout->width == 1)
    extend_message(chooser->error, "; if spaces separate the columns, add separator=space");
  else if (selector->count == 0 && count > wanted)
    extend_message(chooser->error, "; choose them, as in %s:NAME,NAME or %s:1..%" PRId64, input->path, input->path,
                   wanted);
  return false;
}

// A slip in the first row of data would otherwise turn it into a header.
static bool refuse_numeric_names(const Chooser *chooser) {
  const DataOrigin *origin = chooser->input->origin;
  for (size_t k = 0; k < origin->column_count && !chooser->layout->is_header_sure; k++) {
    const Column *column = &origin->columns[k];
    if (starts_like_number(column->name)) {
      set_cell_place(chooser->error, chooser->input->path, chooser->layout->line, column->index, NULL);
      return FAIL_FURTHER(chooser->error,
                          ": %s starts like a number but is none; correct it, or add header=yes if it names the column",
                          quoted(column->name).text);
    }
  }
  return true;
}

bool choose_columns(const Layout *layout, const Selector *selector, DataInput *input, DataMessage *error) {
  Chooser chooser = {.layout = layout, .input = input, .error = error};
  Directory *exact = &chooser.directories[0], *alike = &chooser.directories[1];
  bool *is_excluded = calloc((size_t)layout->width, sizeof *is_excluded);
  bool is_ready = is_excluded && (selector->count == 0 || (fill_directory(exact, layout, NULL) &&
                                                           fill_directory(alike, layout, IGNORED_IN_NAMES)));
  bool is_chosen = (is_ready || OUT_OF_MEMORY(error, input->path)) && add_columns(&chooser, selector, is_excluded) &&
                   check_count(&chooser, selector) && refuse_numeric_names(&chooser);
  for (int k = 0; k < DIRECTORIES; k++) {
    free_names(&chooser.directories[k].first);
    free_names(&chooser.directories[k].second);
  }
  free(is_excluded);
  return is_chosen;
}
