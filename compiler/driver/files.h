// Paths and files. Results live in the arena.
#ifndef NNCC_DRIVER_FILES_H
#define NNCC_DRIVER_FILES_H

#include "support/arena.h"

#include <stdbool.h>
#include <stdio.h>

// Of "models/gan.c": "models", "gan.c", ".c" and "models/gan".
const char *folder_of(Arena *arena, const char *path);
const char *file_name_of(const char *path);
const char *extension_of(const char *path);
const char *without_extension(Arena *arena, const char *path);

const char *path_in(Arena *arena, const char *folder, const char *name);

const char *absolute_path(Arena *arena, const char *path);

// The absolute path of a new private folder, or NULL with errno set.
const char *create_folder_in(Arena *arena, const char *parent);
void remove_folder(const char *path);

// These end the process with a message if anything could not be written.
FILE *create_file(const char *path);
void close_file(FILE *file, const char *name);

// What is printed between these calls becomes a string, which the caller frees.
typedef struct {
  FILE *file;
  char *string;
  size_t bytes;
} Text;

FILE *begin_text(Text *text);
char *end_text(Text *text);

bool file_contains(const char *path, const void *part, size_t bytes);

#endif
