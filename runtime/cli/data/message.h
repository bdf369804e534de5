// Building the words of errors and places.
#ifndef NNCC_RUNTIME_CLI_DATA_MESSAGE_H
#define NNCC_RUNTIME_CLI_DATA_MESSAGE_H

#include "data.h"

#include <inttypes.h>

// What does not fit is cut off. Control characters, and bytes that are not UTF-8, become question marks.
__attribute__((format(printf, 2, 3))) void set_message(DataMessage *message, const char *format, ...);
__attribute__((format(printf, 2, 3))) void extend_message(DataMessage *message, const char *format, ...);

// Adds one of `count` names, of which only the first few are shown.
void list_name(DataMessage *message, size_t index, size_t count, const char *name);

#define FAIL(error, ...) (set_message(error, __VA_ARGS__), false)
#define FAIL_FURTHER(error, ...) (extend_message(error, __VA_ARGS__), false)
#define OUT_OF_MEMORY(error, path) FAIL(error, "not enough memory for %s", path)

typedef struct {
  char text[160];
} Phrase;

// A file's text in double quotes, cut short if it is long.
Phrase quoted(const char *text);

// Steps over one character. Negative for bytes that are not UTF-8.
int32_t next_character(const char *text, int32_t *next);

// Such as [3, 4].
Phrase bracketed(int count, const int64_t *numbers);

#endif
