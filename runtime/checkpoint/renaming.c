#include "renaming.h"

#include "common/globs.h"

#include <string.h>

// Gives the new end.
static char *append(char *end, const char *text, size_t length) { return (char *)memcpy(end, text, length) + length; }

// Wrappers

// DataParallel and its kin keep what they wrap as `module`, and torch.compile does as `_orig_mod`.
static size_t wrapper_length(const char *part) {
  return glob_matches("module.*,_orig_mod.*", part) ? strcspn(part, ".") + 1 : 0;
}

// A part of a network may be wrapped, too.
static nncc_status drop_all_wrappers(Load *load, const char **name) {
  if (!strstr(*name, "module.") && !strstr(*name, "_orig_mod."))
    return NNCC_OK;
  char *end = NULL;
  const char *part = *name;
  ALLOCATE(load, end, strlen(part) + 1);
  for (*name = end; *part;) {
    size_t length = strcspn(part, ".");
    length += part[length] == '.';
    if (wrapper_length(part) == 0)
      end = append(end, part, length);
    part += length;
  }
  return NNCC_OK;
}

// No more than it takes, since the program may have a layer of such a name.
static nncc_status unwrap(Load *load, const char **name) {
  for (; look_up_variable(load->model, *name) == NO_VARIABLE; *name += wrapper_length(*name))
    if (wrapper_length(*name) == 0)
      return drop_all_wrappers(load, name);
  return NNCC_OK;
}

// Rules

enum { MAX_STARS = 8 };

typedef struct {
  GlobTerm from, to;
} Rule;

// Without an equals sign, the length of `to` is -1.
static Rule next_rule(const char **rest) {
  GlobTerm term = next_glob_term(rest);
  const char *equals = memchr(term.pattern, '=', term.length);
  int before = equals ? (int)(equals - term.pattern) : term.length;
  return (Rule){{term.pattern, before, term.excludes}, {term.pattern + before + 1, term.length - before - 1, false}};
}

static int count_of(char wanted, GlobTerm term) {
  int count = 0;
  for (int at = 0; at < term.length; at++)
    count += term.pattern[at] == wanted;
  return count;
}

static bool is_well_formed(Rule rule) {
  int stars = count_of('*', rule.from);
  return !rule.from.excludes && rule.from.length > 0 && rule.to.length > 0 && count_of('=', rule.to) == 0 &&
         count_of('*', rule.to) == stars && stars <= MAX_STARS;
}

// A rule may be written with the wrappers or without them.
static bool fits(Rule rule, const char *name, const char *bare_name, GlobTerm *stars) {
  return term_captures(rule.from, name, stars) || term_captures(rule.from, bare_name, stars);
}

static nncc_status check_rule(Load *load, Rule rule) {
  int length = rule.from.length + 1 + rule.to.length;
  if (!is_well_formed(rule))
    return FAIL(NNCC_ERROR_ARGUMENT, "\"%.*s\" in rename is not OLD=NEW, with as many * on each side and at most %d",
                length, rule.from.pattern, MAX_STARS);
  FOR_EACH_SOURCE (source, load)
    FOR_EACH_KEY (key, source) {
      const char *bare_name = key->stored_name;
      TRY(drop_all_wrappers(load, &bare_name));
      if (key->kind == KEY_WEIGHT && fits(rule, key->stored_name, bare_name, NULL))
        return NNCC_OK;
    }
  return FAIL(NNCC_ERROR_NAME, "\"%.*s\" in rename fits no weight of %s; %s", length, rule.from.pattern, load->origin,
              summarize_keys(&load->sources->file).text);
}

nncc_status check_rules(Load *load) {
  for (const char *rest = load->options.rename; rest;)
    TRY(check_rule(load, next_rule(&rest)));
  return NNCC_OK;
}

static nncc_status substitute(Load *load, GlobTerm to, const GlobTerm *stars, const char **name) {
  char *end = NULL;
  ALLOCATE(load, end, strlen(*name) + to.length + 1);
  *name = end;
  for (const char *at = to.pattern; at < to.pattern + to.length; at++) {
    GlobTerm part = *at == '*' ? *stars++ : (GlobTerm){.pattern = at, .length = 1};
    end = append(end, part.pattern, part.length);
  }
  return NNCC_OK;
}

nncc_status rename_weight(Load *load, const char **name, bool *is_renamed) {
  const char *bare_name = *name;
  TRY(drop_all_wrappers(load, &bare_name));
  *is_renamed = false;
  for (const char *rest = load->options.rename; rest && !*is_renamed;) {
    Rule rule = next_rule(&rest);
    GlobTerm stars[MAX_STARS];
    *is_renamed = fits(rule, *name, bare_name, stars);
    if (*is_renamed)
      TRY(substitute(load, rule.to, stars, name));
  }
  return unwrap(load, name);
}
