// Globs over names, such as "encoder.*,!*.bias". Commas separate terms, and `*` stands for any text, dots included.
// A name matches if it fits no term that starts with `!` and, if there are other terms, one of those.
#ifndef NNCC_RUNTIME_COMMON_GLOBS_H
#define NNCC_RUNTIME_COMMON_GLOBS_H

#include <stdbool.h>

// A NULL glob matches every name.
bool glob_matches(const char *glob, const char *name);

typedef struct {
  const char *pattern; // not terminated
  int length;
  bool excludes;
} GlobTerm;

// Reads the term at *rest and moves past it, to NULL after the last.
GlobTerm next_glob_term(const char **rest);
bool term_matches(GlobTerm term, const char *name);

// The same, and `stars` gets the part of the name that each `*` took. Earlier ones take as little as they can.
bool term_captures(GlobTerm term, const char *name, GlobTerm *stars);

#endif
