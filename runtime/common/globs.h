// Globs as the model language has them: `*` crosses dots, commas separate, and `!` excludes.
#ifndef NNCC_RUNTIME_COMMON_GLOBS_H
#define NNCC_RUNTIME_COMMON_GLOBS_H

#include <nncc/runtime.h>
#include <stdbool.h>

// A NULL glob matches every name.
bool glob_matches(const char *glob, const char *name);

// Each term must match some variable, so that a misspelling is noticed; and so must the whole.
nncc_status check_glob(const nncc_model_info *info, const char *glob);

typedef struct {
  const char *start, *end;
  bool excludes;
} Term;

// After the last term, *rest is NULL.
Term next_term(const char **rest);

// Unless `stars` is NULL, it gets the part of the name that each `*` took. Earlier ones take as little as they can.
bool term_matches(Term term, const char *name, Term *stars);

bool term_matches_variable(Term term, const nncc_model_info *info);

#endif
