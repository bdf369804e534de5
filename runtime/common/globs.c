// Matches names against globs. Only `*` is special within a term, as names such as "layers[0].weight" hold brackets.
#include "globs.h"

#include "platform/error.h"

#include <string.h>

Term next_term(const char **rest) {
  const char *start = *rest + strspn(*rest, " "), *end = strchrnul(start, ',');
  *rest = *end ? end + 1 : NULL;
  bool excludes = *start == '!';
  start += excludes;
  while (end > start && end[-1] == ' ')
    end--;
  return (Term){start, end, excludes};
}

// On a mismatch, the last star takes one more character. No earlier star needs to.
bool term_matches(Term term, const char *name, Term *stars) {
  const char *at = term.start, *after_star = NULL;
  Term taken = {0};
  for (int count = 0; *name || at < term.end;) {
    if (at < term.end && *at == '*')
      after_star = ++at, taken = (Term){.start = name, .end = name}, count++;
    else if (at < term.end && *at == *name)
      at++, name++;
    else if (after_star && *taken.end)
      at = after_star, name = ++taken.end;
    else
      return false;
    if (stars && count > 0)
      stars[count - 1] = taken;
  }
  return true;
}

bool glob_matches(const char *glob, const char *name) {
  bool only_excludes = true, is_included = false;
  while (glob) {
    Term term = next_term(&glob);
    if (term.excludes && term_matches(term, name, NULL))
      return false;
    only_excludes &= term.excludes;
    is_included |= term_matches(term, name, NULL);
  }
  return is_included || only_excludes;
}

bool term_matches_variable(Term term, const nncc_model_info *info) {
  for (int v = 0; v < info->variable_count; v++)
    if (term_matches(term, info->variables[v]->name, NULL))
      return true;
  return false;
}

nncc_status check_glob(const nncc_model_info *info, const char *glob) {
  for (const char *rest = glob; rest;) {
    Term term = next_term(&rest);
    if (!term_matches_variable(term, info))
      return FAIL(NNCC_ERROR_NAME, "\"%.*s\" in the glob \"%s\" matches no variable of %s",
                  (int)(term.end - term.start), term.start, glob, info->name);
  }
  for (int v = 0; v < info->variable_count; v++)
    if (glob_matches(glob, info->variables[v]->name))
      return NNCC_OK;
  return FAIL(NNCC_ERROR_NAME, "the glob \"%s\" matches no variable of %s", glob, info->name);
}
