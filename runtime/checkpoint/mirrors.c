// Version 1 did not say which keys are nn_ema copies. They show as a scope that mirrors another, name for name and
// shape for shape. So do the layers of a deeper network, but those are numbered, or both have moments.
#include "loading.h"

#include <string.h>

// The start of a key's name, up to a dot; or nothing, for the top.
typedef struct {
  const char *name;
  int length;
} Scope;

static bool is_in(Scope scope, const Key *key) { return strncmp(key->stored_name, scope.name, scope.length) == 0; }

// One scope may lie within the other.
static bool is_member(Scope scope, Scope other, const Key *key) {
  return key->kind == KEY_WEIGHT && is_in(scope, key) && !(other.length > scope.length && is_in(other, key));
}

static bool differ_only_in_digits(Scope a, Scope b) {
  for (const char *x = a.name, *y = b.name;; x++, y++) {
    x += strspn(x, "0123456789");
    y += strspn(y, "0123456789");
    bool has_ended[] = {x >= a.name + a.length, y >= b.name + b.length};
    if (has_ended[0] || has_ended[1] || *x != *y)
      return has_ended[0] && has_ended[1];
  }
}

static bool has_moments(const Key *weight) {
  FOR_EACH_KEY (key, weight->source)
    if (key->parameter && strcmp(key->parameter, weight->name) == 0)
      return true;
  return false;
}

static bool may_be_copies(const Key *a, const Key *b) {
  const StoredTensor *x = a->tensor, *y = b->tensor;
  return x->rank == y->rank && memcmp(x->shape, y->shape, x->rank * sizeof *x->shape) == 0 &&
         !(has_moments(a) && has_moments(b));
}

static Key *next_member(const Source *source, Scope scope, Scope other, Key *key) {
  for (; key < source->keys + source->key_count; key++)
    if (is_member(scope, other, key))
      return key;
  return NULL;
}

// Keys are sorted by name, so the members of mirrors come in the same order.
static bool pair_up(const Source *source, Scope copy, Scope original, bool joins) {
  Key *a = next_member(source, copy, original, source->keys), *b = next_member(source, original, copy, source->keys);
  while (a && b && strcmp(a->stored_name + copy.length, b->stored_name + original.length) == 0 && may_be_copies(a, b)) {
    if (joins && !a->family->is_family_used)
      a->family = b->family;
    a = next_member(source, copy, original, a + 1);
    b = next_member(source, original, copy, b + 1);
  }
  return !a && !b;
}

static bool join_mirror_of(const Source *source, Scope copy) {
  const char *member = copy.name + copy.length;
  FOR_EACH_KEY (key, source) {
    Scope original = {key->stored_name, (int)strlen(key->stored_name) - (int)strlen(member)};
    if (key->family->is_family_used && original.length >= 0 && strcmp(original.name + original.length, member) == 0 &&
        (original.length == 0 || original.name[original.length - 1] == '.') && !differ_only_in_digits(copy, original) &&
        pair_up(source, copy, original, false))
      return pair_up(source, copy, original, true);
  }
  return false;
}

static bool join_widest_mirror(const Key *key) {
  const char *name = key->stored_name;
  for (int length = 0; name[length]; length++)
    if ((length == 0 || name[length - 1] == '.') && join_mirror_of(key->source, (Scope){name, length}))
      return true;
  return false;
}

// One key that is no copy makes the file a misfit, so the search ends there, and stays short.
void join_mirrors(const Load *load, const Source *source) {
  const char *version = find_metadata(&source->file, VERSION_KEY);
  if (!version || strcmp(version, "1") != 0)
    return;
  FOR_EACH_KEY (key, source)
    if (is_unused(load, key) && !join_widest_mirror(key))
      return;
}
