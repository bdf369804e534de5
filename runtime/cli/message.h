// Messages on standard error. Each first wipes the progress bar, if there is one.
#ifndef NNCC_RUNTIME_CLI_MESSAGE_H
#define NNCC_RUNTIME_CLI_MESSAGE_H

#include <nncc/runtime.h>

#include <stdbool.h>

enum { EXIT_USAGE = 2 };

__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
#define FAIL(...) (complain(__VA_ARGS__), false)

// Complains of something that the command line names or lacks, and makes failure_status() EXIT_USAGE.
__attribute__((format(printf, 1, 2))) void complain_of_usage(const char *format, ...);
#define REFUSE(...) (complain_of_usage(__VA_ARGS__), false)
void report_only_errors(int rank); // for a rank other than 0
int failure_status(void);

// Prints the runtime's message unless the status is NNCC_OK.
bool succeeds(nncc_status status);

void make_printable(char *text); // puts ? for each control character

// A line on the terminal that the next one replaces.
void show_status_line(const char *line);
void wipe_status_line(void);

// Words for a message, cut short if they do not fit.
typedef struct {
  char text[1024];
} Words;

__attribute__((format(printf, 2, 3))) void append(Words *words, const char *format, ...);
void append_item(Words *list, const char *item); // after a comma, unless it is the first
const char *plural(int64_t count);

// Both exit if memory runs out, so neither is for use once training has begun.
void *allocate(size_t count, size_t size); // zeroed
__attribute__((format(printf, 1, 2))) char *allocate_text(const char *format, ...);

#endif
