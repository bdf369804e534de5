// A stream's text as UTF-8, whatever it was saved as.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_TEXT_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_TEXT_H

#include "data/stream.h"

enum { END_OF_TEXT = -1 };

typedef struct {
  Stream *stream;
  char *bytes;
  size_t next, end, capacity;
  bool is_kept;    // all from the start is still in `bytes`, as it is at first
  bool has_failed; // then the text has ended early, and the stream's error says why
  struct UConverter *from, *to;
} Text;

// `encoding` is any name that ICU knows; a byte-order mark overrules it. Either way, close_text must follow.
bool open_text(Text *text, Stream *stream, const char *encoding);
void close_text(Text *text);

// Only while the text is kept. Leaves out a byte-order mark.
void rewind_text(Text *text);

bool refill_text(Text *text);

static inline int peek_byte(Text *text) {
  return text->next < text->end || refill_text(text) ? (unsigned char)text->bytes[text->next] : END_OF_TEXT;
}

// The length of the space of any kind that starts here, such as a non-breaking one; or 0.
size_t space_bytes(const char *text);

#endif
