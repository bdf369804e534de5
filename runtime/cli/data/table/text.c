#include "text.h"

#include "data/buffer.h"

#include <string.h>
#include <unicode/ucnv.h>

#define BYTE_ORDER_MARK "\ufeff"
enum {
  RAW_BYTES = 1 << 16,
  PIVOT_UNITS = 1024,
  MAX_GROWTH = 4, // from one byte of a code page to UTF-8
};

size_t space_bytes(const char *text) {
  static const char *const wide[] = {"\u00a0", "\u2007", "\u2009", "\u200b", "\u202f", "\u3000", BYTE_ORDER_MARK};
  if ((unsigned char)*text < 0x80)
    return *text == ' ' || *text == '\t' || *text == '\r' || *text == '\n' || *text == '\x1a'; // DOS's end of file
  for (size_t k = 0; k < sizeof wide / sizeof *wide; k++)
    if (strncmp(text, wide[k], strlen(wide[k])) == 0)
      return strlen(wide[k]);
  return 0;
}

static bool is_converted(const Text *text, UErrorCode status) {
  return U_SUCCESS(status) ||
         FAIL(text->stream->error, "cannot decode the text of %s: %s", text->stream->path, u_errorName(status));
}

// What is not a character becomes U+FFFD, and so is never taken for a number.
static bool append_block(Text *text, const char *raw, size_t count) {
  Stream *stream = text->stream;
  if (!RESERVE(text->bytes, text->capacity, text->end + MAX_GROWTH * (RAW_BYTES + PIVOT_UNITS)))
    return OUT_OF_MEMORY(stream->error, stream->path);
  char *start = text->bytes + text->end, *end = start;
  UChar pivot[PIVOT_UNITS], *pivot_next = pivot, *pivot_end = pivot;
  UErrorCode status = U_ZERO_ERROR;
  ucnv_convertEx(text->to, text->from, &end, text->bytes + text->capacity, &raw, raw + count, pivot, &pivot_next,
                 &pivot_end, pivot + PIVOT_UNITS, false, count < RAW_BYTES, &status);
  text->end = (size_t)(end - text->bytes);
  if (memchr(start, 0, (size_t)(end - start)))
    return FAIL(stream->error,
                "%s is not .npy, IDX or safetensors, and not a table either: it has zero bytes in it; "
                "if it is UTF-16 with no byte-order mark, add encoding=utf-16le to the selector",
                stream->path);
  return is_converted(text, status);
}

bool refill_text(Text *text) {
  if (!text->is_kept)
    text->next = text->end = 0;
  char raw[RAW_BYTES];
  size_t count;
  text->has_failed =
      text->has_failed || !read_some(text->stream, raw, sizeof raw, &count) || !append_block(text, raw, count);
  if (text->has_failed)
    text->end = text->next;
  return text->next < text->end;
}

// Nothing is guessed: a table has too few words to tell code pages apart, so two files of one writer could spell a
// class differently.
bool open_text(Text *text, Stream *stream, const char *encoding) {
  *text = (Text){.stream = stream, .is_kept = true};
  char raw[RAW_BYTES];
  size_t count;
  if (!read_some(stream, raw, sizeof raw, &count))
    return false;
  UErrorCode status = U_ZERO_ERROR;
  const char *marked = ucnv_detectUnicodeSignature(raw, (int32_t)count, NULL, &status);
  text->from = ucnv_open(marked ? marked : encoding, &status);
  if (status == U_FILE_ACCESS_ERROR)
    return FAIL(stream->error, "%s: there is no encoding %s; give a name such as windows-1252", stream->path,
                quoted(encoding).text);
  text->to = ucnv_open("UTF-8", &status);
  return is_converted(text, status) && append_block(text, raw, count);
}

void close_text(Text *text) {
  ucnv_close(text->from);
  ucnv_close(text->to);
  free(text->bytes);
}

void rewind_text(Text *text) {
  size_t mark = strlen(BYTE_ORDER_MARK);
  text->next = text->end >= mark && memcmp(text->bytes, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
}
