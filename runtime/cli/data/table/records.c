#include "records.h"

#include "data/buffer.h"
#include "data/origin.h"

#include <string.h>

enum { MAX_SPACE_BYTES = 3 };

void close_records(Records *records) {
  close_text(&records->text);
  free(records->bytes);
  free(records->starts);
}

static bool is_line_end(int byte) { return byte == '\n' || byte == '\r'; }

// Takes LF, CR, or CRLF; or CRCRLF, which Python writes on Windows unless it is told not to.
static void take_line_end(Records *records) {
  Text *text = &records->text;
  int returns = 0;
  for (; returns < 2 && peek_byte(text) == '\r'; returns++)
    text->next++;
  bool has_feed = peek_byte(text) == '\n';
  text->next += has_feed;
  records->next_line += has_feed ? 1 : returns;
}

void rewind_records(Records *records, int64_t line) {
  Text *text = &records->text;
  rewind_text(text);
  records->next_line = 1;
  for (int byte; records->next_line < line && (byte = peek_byte(text)) != END_OF_TEXT;)
    if (is_line_end(byte))
      take_line_end(records);
    else
      text->next++;
}

static bool refuse(Records *records, int64_t line, const char *problem) {
  Stream *stream = records->text.stream;
  if (records->text.has_failed)
    return false;
  set_cell_place(stream->error, stream->path, line, records->count, NULL);
  return FAIL_FURTHER(stream->error, ": %s", problem);
}

static bool make_room(Records *records) {
  if (records->length >= MAX_RECORD_BYTES)
    return refuse(records, records->line, "the row is longer than the limit of 32 MiB; is a quote left open?");
  return RESERVE(records->bytes, records->byte_capacity, records->length + 1) ||
         OUT_OF_MEMORY(records->text.stream->error, records->text.stream->path);
}

static inline bool append(Records *records, int byte) {
  if (records->length == records->byte_capacity && !make_room(records))
    return false;
  records->bytes[records->length++] = (char)byte;
  return true;
}

static bool ends_cell(const Records *records, int byte) {
  return byte == records->separator || is_line_end(byte) || byte == END_OF_TEXT ||
         (byte == '\t' && records->separator == ' ');
}

static void skip_spaces(Records *records, bool even_separators) {
  for (int byte; (byte = peek_byte(&records->text)) == ' ' || byte == '\t'; records->text.next++)
    if (!even_separators && ends_cell(records, byte))
      break;
}

static bool read_quoted(Records *records) {
  Text *text = &records->text;
  int64_t line = records->next_line;
  text->next++;
  for (;;) {
    int byte = peek_byte(text);
    if (byte == END_OF_TEXT)
      return refuse(records, line, "a quote opens here and never closes");
    if (is_line_end(byte))
      take_line_end(records);
    else
      text->next++;
    if (byte == '"' && peek_byte(text) != '"')
      break;
    text->next += byte == '"';
    if (!append(records, is_line_end(byte) ? ' ' : byte))
      return false;
  }
  skip_spaces(records, false);
  if (ends_cell(records, peek_byte(text)))
    return true;
  if (line == records->next_line)
    return append(records, '"'); // keeps "1" 2 from becoming 12
  // A stray quote would otherwise swallow every row up to the next one.
  return refuse(records, line, "a quote opens here and does not close at the end of a cell");
}

static size_t trailing_space(const char *start, const char *end) {
  for (size_t bytes = 1; bytes <= MAX_SPACE_BYTES && bytes <= (size_t)(end - start); bytes++)
    if (space_bytes(end - bytes) == bytes)
      return bytes;
  return 0;
}

static bool could_be_space(char byte) { return (unsigned char)byte <= ' ' || (unsigned char)byte >= 0x80; }

static bool finish_cell(Records *records, size_t start) {
  if (records->count == MAX_COLUMNS)
    return refuse(records, records->line, "the limit is 1048576 columns");
  if (!append(records, '\0'))
    return false;
  if (!RESERVE(records->starts, records->start_capacity, records->count + 1))
    return OUT_OF_MEMORY(records->text.stream->error, records->text.stream->path);
  char *first = records->bytes + start, *end = records->bytes + records->length - 1;
  for (size_t bytes; could_be_space(*first) && (bytes = space_bytes(first));)
    first += bytes;
  for (size_t bytes; end > first && could_be_space(end[-1]) && (bytes = trailing_space(first, end));)
    *(end -= bytes) = '\0';
  records->starts[records->count++] = (uint32_t)(first - records->bytes);
  if (*first)
    records->width = records->count;
  return true;
}

// A # with no space after it is the start of the first cell.
static bool take_comment_mark(Records *records) {
  records->is_comment = false;
  if (peek_byte(&records->text) != '#')
    return true;
  records->text.next++;
  records->is_comment = peek_byte(&records->text) == ' ';
  return records->is_comment || append(records, '#');
}

Got read_record(Records *records) {
  Text *text = &records->text;
  records->line = records->next_line;
  records->length = 0;
  records->count = records->width = 0;
  if (peek_byte(text) == END_OF_TEXT)
    return text->has_failed ? GOT_FAILURE : GOT_END;
  if (!take_comment_mark(records))
    return GOT_FAILURE;
  for (size_t start = 0;; start = records->length, text->next++) {
    if (records->length == start)
      skip_spaces(records, records->separator == ' ');
    bool is_quoted = !records->is_comment && records->length == start && peek_byte(text) == '"';
    if (records->count == 0)
      records->is_first_quoted = is_quoted;
    if (is_quoted && !read_quoted(records))
      return GOT_FAILURE;
    int byte;
    for (; !ends_cell(records, byte = peek_byte(text)); text->next++)
      if (!append(records, byte))
        return GOT_FAILURE;
    if (text->has_failed || !finish_cell(records, start))
      return GOT_FAILURE;
    if (is_line_end(byte) || byte == END_OF_TEXT) {
      // A lone "" is how writers keep a missing value in a single column from looking like a blank line.
      records->is_blank = records->width == 0 && !(is_quoted && records->count == 1);
      take_line_end(records);
      return GOT_RECORD;
    }
  }
}
