// Matches names against globs. Only `*` is special within a term, as names such as "layers[0].weight" hold brackets.
#include "globs.h"

#include <string.h>

GlobTerm next_glob_term(const char **rest) {
  const char *start = *rest + strspn(*rest, " "), *end = start + strcspn(start, ",");
  *rest = *end ? end + 1 : NULL;
  bool excludes = *start == '!';
  start += excludes;
  while (end > start && end[-1] == ' ')
    end--;
  return (GlobTerm){start, (int)(end - start), excludes};
}

// On a mismatch, the last star takes one more character. No earlier star needs to.
bool term_captures(GlobTerm term, const char *name, GlobTerm *stars) {
  const char *at = term.pattern, *end = at + term.length, *after_star = NULL;
  GlobTerm taken = {0};
  for (int count = 0; *name || at < end;) {
    if (at < end && *at == '*')
      after_star = ++at, taken = (GlobTerm){.pattern = name}, count++;
    else if (at < end && *at == *name)
      at++, name++;
    else if (after_star && taken.pattern[taken.length])
      at = after_star, name = taken.pattern + ++taken.length;
    else
      return false;
    if (stars && count > 0)
      stars[count - 1] = taken;
  }
  return true;
}

bool term_matches(GlobTerm term, const char *name) { return term_captures(term, name, NULL); }

bool glob_matches(const char *glob, const char *name) {
  bool only_excludes = true, is_included = false;
  while (glob) {
    GlobTerm term = next_glob_term(&glob);
    if (term.excludes && term_matches(term, name))
      return false;
    only_excludes &= term.excludes;
    is_included |= term_matches(term, name);
  }
  return is_included || only_excludes;
}
