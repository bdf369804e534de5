#include "message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unicode/utf8.h>

enum { MAX_QUOTED_BYTES = 48, MAX_LISTED = 12 };

int32_t next_character(const char *text, int32_t *next) {
  UChar32 character;
  U8_NEXT((const uint8_t *)text, *next, -1, character); // NOLINT(bugprone-inc-dec-in-conditions): within ICU's macro
  return character;
}

// Paths, keys and cells all come from outside, and a terminal would obey control characters among them.
static void make_printable(char *text) {
  size_t kept = 0;
  for (int32_t next = 0; text[next];) {
    int32_t start = next, character = next_character(text, &next);
    if (character < ' ' || (character >= 0x7f && character <= 0x9f))
      text[kept++] = '?';
    else
      while (start < next)
        text[kept++] = text[start++];
  }
  text[kept] = '\0';
}

void set_message(DataMessage *message, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message->text, sizeof message->text, format, arguments);
  va_end(arguments);
  make_printable(message->text);
}

void extend_message(DataMessage *message, const char *format, ...) {
  size_t length = strlen(message->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message->text + length, sizeof message->text - length, format, arguments);
  va_end(arguments);
  make_printable(message->text + length);
}

void list_name(DataMessage *message, size_t index, size_t count, const char *name) {
  if (index < MAX_LISTED)
    extend_message(message, "%s%s", index ? ", " : "", quoted(name).text);
  if (index == MAX_LISTED)
    extend_message(message, " and %zu more", count - MAX_LISTED);
}

Phrase quoted(const char *text) {
  size_t length = strnlen(text, MAX_QUOTED_BYTES);
  while (length > 0 && U8_IS_TRAIL(text[length]))
    length--;
  Phrase phrase;
  snprintf(phrase.text, sizeof phrase.text, "\"%.*s%s\"", (int)length, text, text[length] ? "..." : "");
  return phrase;
}

Phrase bracketed(int count, const int64_t *numbers) {
  DataMessage list = {""};
  for (int k = 0; k < count; k++)
    extend_message(&list, "%s%" PRId64, k ? ", " : "", numbers[k]);
  Phrase phrase;
  snprintf(phrase.text, sizeof phrase.text, "[%.*s]", (int)sizeof phrase.text - 3, list.text);
  return phrase;
}
