#include "selector.h"

#include "data/buffer.h"
#include "data/origin.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
enum { MAX_NUMBER_DIGITS = 9 };

typedef struct {
  const char *start, *end;
} Span;

static Span trimmed(const char *start, const char *end) {
  while (start < end && *start == ' ')
    start++;
  while (start < end && end[-1] == ' ')
    end--;
  return (Span){start, end};
}

static bool starts_with(Span span, const char *text) {
  return (size_t)(span.end - span.start) >= strlen(text) && memcmp(span.start, text, strlen(text)) == 0;
}

static bool is_exactly(Span span, const char *text) {
  return starts_with(span, text) && span.start + strlen(text) == span.end;
}

static const char *find_unquoted(Span span, const char *text) {
  for (bool is_quoted = false; span.start < span.end && (is_quoted || !starts_with(span, text)); span.start++)
    is_quoted ^= *span.start == '"';
  return span.start;
}

// Or -1.
static int number_in(const char *start, const char *end) {
  size_t length = (size_t)(end - start);
  return length > 0 && length <= MAX_NUMBER_DIGITS && strspn(start, DIGITS) == length ? (int)strtol(start, NULL, 10)
                                                                                      : -1;
}

static bool parse_term(Span span, Term *term) {
  if (span.start == span.end)
    return true;
  bool is_marked = *span.start == '#';
  int number = number_in(span.start + is_marked, span.end);
  term->number = number > 0 ? number : 0;
  if (is_marked && term->number)
    return true;
  if (span.end - span.start >= 2 && *span.start == '"' && find_unquoted(span, "..") == span.end && span.end[-1] == '"')
    span = (Span){span.start + 1, span.end - 1};
  return (term->name = strndup(span.start, (size_t)(span.end - span.start)));
}

static bool parse_item(Span span, Item *item) {
  item->is_excluded = *span.start == '^';
  span = trimmed(span.start + item->is_excluded, span.end);
  const char *before = find_unquoted(span, ".."), *after = before == span.end ? before : before + 2;
  const char *dash = find_unquoted(span, "-");
  if (dash < span.end && number_in(span.start, dash) >= 0 && number_in(dash + 1, span.end) >= 0) {
    before = dash;
    after = dash + 1;
  }
  item->is_range = before < span.end;
  return parse_term(span, &item->whole) && (!item->is_range || (parse_term(trimmed(span.start, before), &item->first) &&
                                                                parse_term(trimmed(after, span.end), &item->last)));
}

static int *option_named(Span span, TableOptions *options) {
  return starts_with(span, "separator=")    ? &options->separator
         : starts_with(span, "decimal=")    ? &options->decimal
         : starts_with(span, "header=")     ? &options->header
         : starts_with(span, "headerrows=") ? &options->header_rows
         : starts_with(span, "rownames=")   ? &options->row_names
         : starts_with(span, "totals=")     ? &options->totals
         : starts_with(span, "skip=")       ? &options->skip
                                            : NULL;
}

// Or -1.
static int option_value(Span span) {
  static const struct {
    const char *text;
    int value;
  } choices[] = {{"separator=comma", ','}, {"separator=semicolon", ';'}, {"separator=tab", '\t'},
                 {"separator=pipe", '|'},  {"separator=space", ' '},     {"decimal=point", '.'},
                 {"decimal=comma", ','},   {"header=yes", 'y'},          {"header=no", 'n'},
                 {"rownames=yes", 'y'},    {"rownames=no", 'n'},         {"totals=no", 'n'}};
  for (size_t k = 0; k < sizeof choices / sizeof *choices; k++)
    if (is_exactly(span, choices[k].text))
      return choices[k].value;
  if (starts_with(span, "headerrows=")) {
    int rows = number_in(span.start + strlen("headerrows="), span.end);
    return rows > 0 ? rows : -1;
  }
  return starts_with(span, "skip=") ? number_in(span.start + strlen("skip="), span.end) : -1;
}

static bool refuse_contradiction(const DataInput *input, Span span, DataMessage *error) {
  return FAIL(error, "%s: %.*s contradicts another option for this file", input->source, (int)(span.end - span.start),
              span.start);
}

static bool set_option(const DataInput *input, Span span, int *option, DataMessage *error) {
  int value = option_value(span), length = (int)(span.end - span.start);
  if (value < 0)
    return FAIL(error,
                "%s: %.*s is not an option; there are separator=comma|semicolon|tab|pipe|space, decimal=point|comma, "
                "header=yes|no, headerrows=ROWS, rownames=yes|no, totals=no, classes=yes, encoding=NAME and skip=LINES",
                input->source, length, span.start);
  if (*option && *option != value)
    return refuse_contradiction(input, span, error);
  *option = value;
  return true;
}

static bool set_encoding(const DataInput *input, Span span, TableOptions *options, DataMessage *error) {
  const char *start = span.start + strlen("encoding=");
  char name[sizeof options->encoding];
  snprintf(name, sizeof name, "%.*s", (int)(span.end - start), start);
  if (*options->encoding && strcasecmp(options->encoding, name) != 0)
    return refuse_contradiction(input, span, error);
  memcpy(options->encoding, name, sizeof name);
  return true;
}

static bool note_names(const Item *item, Names *names) {
  const Term *terms[] = {&item->whole, &item->first, &item->last};
  for (size_t k = 0; k < sizeof terms / sizeof(Term *); k++)
    if (terms[k]->name && !terms[k]->number && !set_name(names, terms[k]->name, 0))
      return false;
  return true;
}

bool parse_selector(DataInput *input, Selector *selector, TableOptions *options, DataMessage *error) {
  const char *text = input->origin->selector, *end = text + strlen(text);
  while (text < end) {
    const char *comma = find_unquoted((Span){text, end}, ",");
    Span span = trimmed(text, comma);
    text = comma + (comma < end);
    if (span.start == span.end || (*span.start == '^' && span.end - span.start == 1))
      return FAIL(error, "%s: the list of columns has an empty item", input->source);
    if (is_exactly(span, "classes=yes")) {
      input->origin->are_all_classes = true;
      continue;
    }
    if (starts_with(span, "encoding=")) {
      if (!set_encoding(input, span, options, error))
        return false;
      continue;
    }
    int *option = option_named(span, options);
    if (option == &options->header_rows && !options->header)
      options->header = 'y';
    if (option && !set_option(input, span, option, error))
      return false;
    if (option)
      continue;
    if (!RESERVE(selector->items, selector->capacity, selector->count + 1))
      return OUT_OF_MEMORY(error, input->source);
    Item *item = &selector->items[selector->count++];
    *item = (Item){0};
    if (!parse_item(span, item) || !note_names(item, &options->names))
      return OUT_OF_MEMORY(error, input->source);
  }
  return !options->header_rows || options->header == 'y' ||
         FAIL(error, "%s: headerrows= contradicts header=no", input->source);
}

void free_selector(Selector *selector) {
  for (size_t k = 0; k < selector->count; k++) {
    free(selector->items[k].whole.name);
    free(selector->items[k].first.name);
    free(selector->items[k].last.name);
  }
  free(selector->items);
}
