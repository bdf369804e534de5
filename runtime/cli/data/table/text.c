#include "text.h"

#include "data/buffer.h"

#include <string.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>

#define BYTE_ORDER_MARK "\ufeff"
enum {
  RAW_BYTES = 1 << 16,
  PIVOT_UNITS = 1024,
  MAX_GROWTH = 3,   // from one byte of a code page to UTF-8
  NO_EVIDENCE = 10, // the confidence that ICU has in UTF-16 for any bytes at all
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

// Of ICU's matches only Unicode's are taken. A table has too few words to tell code pages apart, so two files of one
// writer would spell a class differently. UTF-16 comes first, for its lines of one digit are good UTF-32 too.
static const char *choose_encoding(const UCharsetMatch **matches, int32_t count, UErrorCode *status) {
  static const char *const forms[] = {"UTF-16", "UTF-32", "UTF-8"};
  for (size_t form = 0; form < sizeof forms / sizeof *forms; form++)
    for (int32_t k = 0; k < count && ucsdet_getConfidence(matches[k], status) > NO_EVIDENCE; k++)
      if (strncmp(ucsdet_getName(matches[k], status), forms[form], strlen(forms[form])) == 0)
        return ucsdet_getName(matches[k], status);
  return "windows-1252";
}

static UConverter *open_decoder(const char *bytes, size_t count, UErrorCode *status) {
  UCharsetDetector *detector = ucsdet_open(status);
  ucsdet_setText(detector, bytes, (int32_t)count, status);
  int32_t match_count = 0;
  const UCharsetMatch **matches = ucsdet_detectAll(detector, &match_count, status);
  UConverter *decoder = ucnv_open(choose_encoding(matches, match_count, status), status);
  ucsdet_close(detector);
  return decoder;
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
    return FAIL(stream->error, "%s is not .npy, IDX or safetensors, and not a table either: it has zero bytes in it",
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

bool open_text(Text *text, Stream *stream) {
  *text = (Text){.stream = stream, .is_kept = true};
  char raw[RAW_BYTES];
  size_t count;
  if (!read_some(stream, raw, sizeof raw, &count))
    return false;
  UErrorCode status = U_ZERO_ERROR;
  text->from = open_decoder(raw, count, &status);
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
