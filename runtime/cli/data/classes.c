// Classes are numbered as they turn up, and again when all are there. Text that may be a slip, rather than a class, is
// refused: nothing later would show that it had become one.
#include "classes.h"

#include "buffer.h"
#include "names.h"
#include "origin.h"
#include "table/cell.h"

#include <string.h>

enum { MAX_CLASSES = 1 << 20 };

typedef struct Classifier {
  Names exact, alike;
  size_t capacity; // of the input's list
} Classifier;

bool takes_classes(const DataInput *input) {
  Kind kind = encoding_of(input->array.type).kind;
  return kind == KIND_SIGNED || kind == KIND_UNSIGNED;
}

bool is_known_class(const DataInput *input, const char *text) {
  for (size_t k = 0; input->known_classes && k < input->known_classes->count; k++)
    if (strcmp(input->known_classes->names[k], text) == 0)
      return true;
  return false;
}

bool are_numbers_classes(const DataInput *input) {
  for (size_t k = 0; input->known_classes && k < input->known_classes->count; k++)
    if (parse_cell(input->known_classes->names[k]).kind == CELL_NUMBER)
      return true;
  return input->origin->are_all_classes;
}

static bool add_class(DataInput *input, const char *name) {
  Classifier *classifier = input->origin->classifier;
  DataClasses *classes = &input->classes;
  if (!RESERVE(classes->names, classifier->capacity, classes->count + 1))
    return false;
  int64_t number = (int64_t)classes->count++;
  classes->names[number] = strdup(name);
  return classes->names[number] && set_name(&classifier->exact, name, number) &&
         set_name(&classifier->alike, name, number);
}

static bool start_classes(DataInput *input) {
  Classifier *classifier = input->origin->classifier = calloc(1, sizeof *classifier);
  if (!classifier)
    return false;
  classifier->alike.ignored = ".";
  for (size_t k = 0; input->known_classes && k < input->known_classes->count; k++)
    if (!add_class(input, input->known_classes->names[k]))
      return false;
  return true;
}

static bool is_unknown(const DataInput *input, const char *text, DataMessage *problem) {
  const DataClasses *known = input->known_classes;
  if (known->count == 0)
    return FAIL(problem, "%s is not a number, and %s has no known classes", quoted(text).text, input->array.name);
  set_message(problem, "%s is not a class of %s; its classes are ", quoted(text).text, input->array.name);
  for (size_t k = 0; k < known->count; k++)
    list_name(problem, k, known->count, known->names[k]);
  return false;
}

// Two names that lost a character each could become one.
static bool is_intact(const char *text) {
  for (int32_t next = 0; text[next];)
    if (next_character(text, &next) < 0)
      return false;
  return !strstr(text, "\ufffd");
}

static bool check_new_class(const DataInput *input, const char *text, const char *heading, DataMessage *problem) {
  if (!*text)
    return FAIL(problem, "the string is empty; give it a class");
  if (!is_intact(text))
    return FAIL(problem, "%s has a damaged character; save the text as UTF-8", quoted(text).text);
  if (input->classes.count == MAX_CLASSES)
    return FAIL(problem, "the limit is %d classes", MAX_CLASSES);
  if (input->origin->are_all_classes)
    return true;
  CellKind kind = parse_cell(text).kind;
  int64_t duplicate = find_name(&input->origin->classifier->alike, text);
  set_message(problem, "%s ", quoted(text).text);
  if (kind == CELL_NUMBER)
    extend_message(problem, "is a number where %s has classes", input->array.name);
  else if (kind == CELL_MISSING)
    extend_message(problem, "is a missing value");
  else if (starts_like_number(text))
    extend_message(problem, "starts like a number but is none");
  else if (strcmp(text, heading) == 0)
    extend_message(problem, "repeats the header");
  else if (duplicate != NO_NAME)
    extend_message(problem, "differs from %s only in letter case, spaces or full stops",
                   quoted(input->classes.names[duplicate]).text);
  else
    return true;
  return FAIL_FURTHER(problem, "; correct it, or add classes=yes to the selector if it is a class");
}

bool store_class(DataInput *input, int64_t element, const char *text, const char *heading, DataMessage *problem) {
  if (!input->origin->classifier && !start_classes(input))
    return OUT_OF_MEMORY(problem, "the classes");
  int64_t number = find_name(&input->origin->classifier->exact, text);
  NameBuffer buffer;
  if (number == NO_NAME) {
    text = composed(text, &buffer);
    number = find_name(&input->origin->classifier->exact, text);
  }
  if (number == NO_NAME) {
    if (input->known_classes)
      return is_unknown(input, text, problem);
    if (!check_new_class(input, text, heading, problem))
      return false;
    number = (int64_t)input->classes.count;
    if (!add_class(input, text))
      return OUT_OF_MEMORY(problem, "the classes");
  }
  if (store_number(integer_number(number), input->array.type, input->array.elements, element))
    return true;
  set_message(problem, "%s, as class %" PRId64 ",", quoted(text).text, number);
  explain_misfit(problem, &input->array);
  return false;
}

static int compare_names(const void *left, const void *right) {
  return strcmp(*(char *const *)left, *(char *const *)right);
}

bool settle_classes(DataInput *input, DataMessage *error) {
  DataClasses *classes = &input->classes;
  if (classes->count == 0 || input->known_classes)
    return true;
  int64_t *sorted_numbers = calloc(classes->count, sizeof *sorted_numbers);
  if (!sorted_numbers)
    return OUT_OF_MEMORY(error, input->path);
  qsort(classes->names, classes->count, sizeof *classes->names, compare_names);
  for (size_t k = 0; k < classes->count; k++)
    sorted_numbers[find_name(&input->origin->classifier->exact, classes->names[k])] = (int64_t)k;
  DataArray *array = &input->array;
  for (int64_t k = 0, count = element_count(array->rank, array->shape); k < count; k++) {
    int64_t number = sorted_numbers[(size_t)data_element(array->type, array->elements, k)];
    store_number(integer_number(number), array->type, array->elements, k);
  }
  free(sorted_numbers);
  return true;
}

void end_classes(DataInput *input) {
  Classifier *classifier = input->origin->classifier;
  input->origin->classifier = NULL;
  if (classifier) {
    free_names(&classifier->exact);
    free_names(&classifier->alike);
    free(classifier);
  }
}
