#include "renaming.h"

#include "common/globs.h"

#include <string.h>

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
      end = mempcpy(end, part, length);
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
  Term from, to;
} Rule;

// Without an equals sign, `to` starts after its end.
static Rule next_rule(const char **rest) {
  Term term = next_term(rest);
  const char *equals = memchr(term.start, '=', term.end - term.start);
  equals = equals ? equals : term.end;
  return (Rule){{term.start, equals, term.excludes}, {.start = equals + 1, .end = term.end}};
}

static int count_of(char wanted, Term term) {
  int count = 0;
  for (const char *at = term.start; at < term.end; at++)
    count += *at == wanted;
  return count;
}

static bool is_well_formed(Rule rule) {
  int stars = count_of('*', rule.from);
  return !rule.from.excludes && rule.from.start < rule.from.end && rule.to.start < rule.to.end &&
         count_of('=', rule.to) == 0 && count_of('*', rule.to) == stars && stars <= MAX_STARS;
}

// A rule may be written with the wrappers or without them.
static bool fits(Rule rule, const char *name, const char *bare_name, Term *stars) {
  return term_matches(rule.from, name, stars) || term_matches(rule.from, bare_name, stars);
}

static nncc_status check_rule(Load *load, Rule rule) {
  int length = (int)(rule.to.end - rule.from.start);
  if (!is_well_formed(rule))
    return FAIL(NNCC_ERROR_ARGUMENT, "\"%.*s\" in rename is not OLD=NEW, with as many * on each side and at most %d",
                length, rule.from.start, MAX_STARS);
  FOR_EACH_SOURCE (source, load)
    FOR_EACH_KEY (key, source) {
      const char *bare_name = key->stored_name;
      TRY(drop_all_wrappers(load, &bare_name));
      if (key->kind == KEY_WEIGHT && fits(rule, key->stored_name, bare_name, NULL))
        return NNCC_OK;
    }
  return FAIL(NNCC_ERROR_NAME, "\"%.*s\" in rename fits no weight of %s; %s", length, rule.from.start, load->origin,
              summarize_keys(&load->sources->file).text);
}

nncc_status check_rules(Load *load) {
  for (const char *rest = load->options.rename; rest;)
    TRY(check_rule(load, next_rule(&rest)));
  return NNCC_OK;
}

static nncc_status substitute(Load *load, Term pattern, const Term *stars, const char **name) {
  char *end = NULL;
  ALLOCATE(load, end, strlen(*name) + (pattern.end - pattern.start) + 1);
  *name = end;
  for (const char *at = pattern.start; at < pattern.end; at++) {
    Term part = *at == '*' ? *stars++ : (Term){.start = at, .end = at + 1};
    end = mempcpy(end, part.start, part.end - part.start);
  }
  return NNCC_OK;
}

nncc_status rename_weight(Load *load, const char **name, bool *is_renamed) {
  const char *bare_name = *name;
  TRY(drop_all_wrappers(load, &bare_name));
  *is_renamed = false;
  for (const char *rest = load->options.rename; rest && !*is_renamed;) {
    Rule rule = next_rule(&rest);
    Term stars[MAX_STARS];
    *is_renamed = fits(rule, *name, bare_name, stars);
    if (*is_renamed)
      TRY(substitute(load, rule.to, stars, name));
  }
  return unwrap(load, name);
}
