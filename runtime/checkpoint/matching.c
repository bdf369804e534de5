// Chooses the key that gives each variable its value.
#include "core/selection.h"
#include "core/variables.h"
#include "loading.h"
#include "optimizers.h"
#include "renaming.h"

#include <string.h>

// A moment is renamed along with its parameter, and goes by the parameter's own name.
static nncc_status rename_moment(Load *load, Key *key) {
  const char *start = key->stored_name + key->optimizer_length + 1, *end = strrchr(start, '.');
  TRY(print_text(load, &key->parameter, "%.*s", (int)(end - start), start));
  TRY(rename_weight(load, &key->parameter, &key->is_renamed));
  int parameter = look_up_variable(load->model, key->parameter);
  const char *own_name = parameter == NO_VARIABLE ? key->parameter : load->model->info.variables[parameter]->name;
  return print_text(load, &key->name, "%.*s%s%s", (int)(start - key->stored_name), key->stored_name, own_name, end);
}

static nncc_status resolve(Load *load, Key *key) {
  key->name = key->stored_name;
  if (key->kind == KEY_WEIGHT)
    TRY(rename_weight(load, &key->name, &key->is_renamed));
  else if (key->kind == KEY_MOMENT)
    TRY(rename_moment(load, key));
  key->variable = look_up_variable(load->model, key->name);
  key->is_passed_over = is_skipped(load, key->name) || (key->parameter && is_skipped(load, key->parameter)) ||
                        (key->kind != KEY_WEIGHT && load->options.flags & NNCC_LOAD_WEIGHTS);
  key->is_family_used |= key->is_passed_over; // the copies of a skipped weight are not reported as unused
  return NNCC_OK;
}

static bool matches_key(const Load *load, GlobTerm term) {
  FOR_EACH_SOURCE (source, load)
    FOR_EACH_KEY (key, source)
      if (term_matches(term, key->name))
        return true;
  return false;
}

static nncc_status check_skip(const Load *load) {
  for (const char *rest = load->options.skip; rest;) {
    GlobTerm term = next_glob_term(&rest);
    if (!term_matches_variable(term, &load->model->info) && !matches_key(load, term))
      return FAIL(NNCC_ERROR_NAME, "\"%.*s\" in skip matches no variable of %s and, after renaming, no key of %s",
                  term.length, term.pattern, load->model->info.name, load->origin);
  }
  return NNCC_OK;
}

// A later path overrides an earlier one. Within one path, a key is chosen for each of the variable's names, and a
// renamed key overrides one that is not.
static nncc_status offer(const Load *load, Key *key) {
  Key **place = &load->chosen[key->variable];
  if (*place && (*place)->source->order < key->source->order)
    *place = NULL;
  while (*place && strcmp((*place)->name, key->name) != 0)
    place = &(*place)->tied;
  const Key *rival = *place;
  if (rival && rival->is_renamed == key->is_renamed && rival->tensor != key->tensor)
    return FAIL(NNCC_ERROR_FORMAT, "%s of %s and %s of %s could each be the variable %s; rename can tell them apart",
                rival->stored_name, rival->source->name, key->stored_name, key->source->name, key->name);
  if (!rival || key->is_renamed > rival->is_renamed) {
    key->tied = rival ? rival->tied : NULL;
    *place = key;
  }
  key->family->is_family_used = true;
  return NNCC_OK;
}

// An nn_ema copy takes its own key if that is in the same path as its source's, or in a later one. Otherwise it takes
// its source's.
static Key *follow_leader(const Load *load, int variable) {
  int leader = ema_source_of(load->model, variable);
  Key *own = load->chosen[variable], *leaders = leader == NO_VARIABLE ? NULL : follow_leader(load, leader);
  return leaders && (!own || own->source->order < leaders->source->order) ? leaders : own;
}

nncc_status match_keys(Load *load) {
  TRY(check_rules(load));
  FOR_EACH_SOURCE (source, load) {
    FOR_EACH_KEY (key, source)
      TRY(resolve(load, key));
    TRY(compare_optimizers(load, source));
  }
  TRY(check_skip(load));

  int count = load->model->info.variable_count;
  ALLOCATE(load, load->chosen, count * sizeof *load->chosen);
  FOR_EACH_SOURCE (source, load)
    FOR_EACH_KEY (key, source)
      if (key->variable != NO_VARIABLE && !key->is_passed_over)
        TRY(offer(load, key));
  for (int v = 0; v < count; v++)
    load->chosen[v] = follow_leader(load, v);
  FOR_EACH_SOURCE (source, load)
    join_mirrors(load, source);
  return NNCC_OK;
}
