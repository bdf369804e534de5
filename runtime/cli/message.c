#include "message.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ERASE_TO_END "\033[K"

static bool has_status_line, was_misused;
static int quiet_rank;

void report_only_errors(int rank) { quiet_rank = rank; }

void show_status_line(const char *line) {
  if (quiet_rank)
    return;
  fprintf(stderr, "\r%s" ERASE_TO_END, line);
  has_status_line = true;
}

void wipe_status_line(void) {
  if (has_status_line)
    fputs("\r" ERASE_TO_END, stderr);
  has_status_line = false;
}

// UTF-8 has a second set of control characters, from U+0080 to U+009F.
void make_printable(char *text) {
  for (unsigned char *byte = (unsigned char *)text; *byte; byte++) {
    if (byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] <= 0x9f)
      byte[0] = byte[1] = '?';
    if (*byte < ' ' || *byte == 0x7f)
      *byte = '?';
  }
}

// A message may quote a file, whose control characters must not reach the terminal.
static void print_message(const char *kind, const char *format, va_list arguments) {
  char text[4 * PATH_MAX];
  vsnprintf(text, sizeof text, format, arguments);
  make_printable(text);
  wipe_status_line();
  fflush(stdout);
  if (quiet_rank)
    fprintf(stderr, "nncc-run, rank %d: %s: %s\n", quiet_rank, kind, text);
  else
    fprintf(stderr, "nncc-run: %s: %s\n", kind, text);
}

void note(const char *format, ...) {
  if (quiet_rank)
    return;
  va_list arguments;
  va_start(arguments, format);
  print_message("note", format, arguments);
  va_end(arguments);
}

void complain(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_message("error", format, arguments);
  va_end(arguments);
}

void complain_of_usage(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_message("error", format, arguments);
  va_end(arguments);
  was_misused = true;
}

int failure_status(void) { return was_misused ? EXIT_USAGE : EXIT_FAILURE; }

bool succeeds(nncc_status status) { return status == NNCC_OK || FAIL("%s", nncc_error()); }

void append(Words *words, const char *format, ...) {
  size_t length = strlen(words->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(words->text + length, sizeof words->text - length, format, arguments);
  va_end(arguments);
}

void append_item(Words *list, const char *item) { append(list, "%s%s", *list->text ? ", " : "", item); }

const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

_Noreturn static void run_out_of_memory(void) {
  complain("out of memory");
  exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size ? size : 1);
  if (!memory)
    run_out_of_memory();
  return memory;
}

char *allocate_text(const char *format, ...) {
  char *text = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0)
    run_out_of_memory();
  return text;
}
