// Finds a number by a name, in constant time. A zeroed one is empty.
#ifndef NNCC_RUNTIME_CLI_DATA_NAMES_H
#define NNCC_RUNTIME_CLI_DATA_NAMES_H

#include <stdbool.h>
#include <stdint.h>

enum { NO_NAME = -1 };

typedef struct {
  struct json_t *numbers;
  // NULL if names must be exact. Otherwise neither letter case nor spaces count, nor these ASCII characters.
  const char *ignored;
} Names;

typedef struct {
  char text[4096];
} NameBuffer;

// With its accents joined to their letters, as macOS may not have them.
const char *composed(const char *name, NameBuffer *buffer);

// Gives false if memory runs out.
bool set_name(Names *names, const char *name, int64_t number);
int64_t find_name(const Names *names, const char *name); // or NO_NAME
void free_names(Names *names);

#endif
