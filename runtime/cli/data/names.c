#include "names.h"

#include <jansson.h>
#include <string.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

enum { MAX_UNITS = sizeof(NameBuffer) / 4 };

// Gives false for a name that is too long or not UTF-8, which is then only like itself.
static bool normalize(const UNormalizer2 *get_form(UErrorCode *), const char *name, NameBuffer *buffer) {
  UChar before[MAX_UNITS], after[MAX_UNITS];
  UErrorCode status = U_ZERO_ERROR;
  const UNormalizer2 *form = get_form(&status);
  int32_t length = 0;
  u_strFromUTF8(before, MAX_UNITS, &length, name, -1, &status);
  length = unorm2_normalize(form, before, length, after, MAX_UNITS, &status);
  u_strToUTF8(buffer->text, sizeof buffer->text, NULL, after, length, &status);
  return U_SUCCESS(status);
}

const char *composed(const char *name, NameBuffer *buffer) {
  return normalize(unorm2_getNFCInstance, name, buffer) ? buffer->text : name;
}

// The form folds letter case, and makes every kind of space a plain one.
static const char *key_of(const Names *names, const char *name, NameBuffer *key) {
  if (!names->ignored || !normalize(unorm2_getNFKCCasefoldInstance, name, key))
    return name;
  char *end = key->text;
  for (const char *byte = key->text; *byte; byte++)
    if (*byte != ' ' && *byte != '\t' && !strchr(names->ignored, *byte))
      *end++ = *byte;
  *end = '\0';
  return key->text;
}

bool set_name(Names *names, const char *name, int64_t number) {
  NameBuffer key;
  if (!names->numbers)
    names->numbers = json_object();
  return json_object_set_new_nocheck(names->numbers, key_of(names, name, &key), json_integer(number)) == 0;
}

int64_t find_name(const Names *names, const char *name) {
  NameBuffer key;
  json_t *number = names->numbers ? json_object_get(names->numbers, key_of(names, name, &key)) : NULL;
  return number ? json_integer_value(number) : NO_NAME;
}

void free_names(Names *names) { json_decref(names->numbers); }
