// Questions about names: globs, near misses, and what a C header can declare.
#ifndef NNCC_DSL_TEXT_H
#define NNCC_DSL_TEXT_H

#include "common/globs.h"

#include <stdbool.h>

// The fewest insertions, deletions and replacements that turn one into the other, or a large number if either is long.
int edit_distance(const char *a, const char *b);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);

bool is_identifier(const char *name);

// True if C, C++ or the headers that a generated header includes give this identifier a meaning.
bool is_taken_in_headers(const char *name);

#endif
