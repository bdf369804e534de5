#include "classes.h"

#include "state.h"
#include "tensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Notes

static Words name_note(const char *input) {
  Words name = {0};
  append(&name, "nncc-run.classes.%s", input);
  return name;
}

bool recall_classes(const nncc_model *model, const char *input, DataClasses *classes) {
  *classes = (DataClasses){0};
  const char *text = nncc_note(model, name_note(input).text);
  if (!text)
    return true;
  json_t *list = json_loads(text, 0, NULL);
  classes->names = allocate(json_array_size(list), sizeof *classes->names);
  for (const char *name = NULL; (name = json_string_value(json_array_get(list, classes->count)));)
    classes->names[classes->count++] = allocate_text("%s", name);
  bool is_whole = json_is_array(list) && classes->count == json_array_size(list);
  json_decref(list);
  return is_whole || FAIL("the checkpoint's note %s is not a list of classes", name_note(input).text);
}

void free_classes(DataClasses *classes) {
  for (size_t k = 0; k < classes->count; k++)
    free(classes->names[k]);
  free(classes->names);
}

static bool write_note(nncc_model *model, const char *input, const DataClasses *classes) {
  json_t *list = json_array();
  for (size_t k = 0; k < classes->count; k++)
    json_array_append_new(list, json_string(classes->names[k]));
  char *text = json_array_size(list) == classes->count ? json_dumps(list, JSON_COMPACT) : NULL;
  json_decref(list);
  bool is_written = text ? succeeds(nncc_set_note(model, name_note(input).text, text)) : FAIL("out of memory");
  free(text);
  return is_written;
}

// Checking

static bool are_classes_new(const Options *options, const char *input) {
  for (int n = 0; n < options->new_classes.count; n++)
    if (strcmp(options->new_classes.items[n], input) == 0)
      return true;
  return false;
}

static bool refuse_surplus(const DataInput *file) {
  const nncc_tensor_info *input = file->tensor;
  if (file->known_classes)
    return FAIL("the checkpoint has %zu classes for input %s, but the model takes %" PRId64
                "; --new-classes %s numbers those of %s anew",
                file->classes.count, input->name, input->index_limit, input->name, file->path);
  Words list = {0};
  for (size_t k = 0; k < file->classes.count && strlen(list.text) < sizeof list.text - 1; k++)
    append_item(&list, file->classes.names[k]);
  return FAIL("%s has %zu classes for input %s, but the model takes %" PRId64 ": %s", file->path, file->classes.count,
              input->name, input->index_limit, list.text);
}

// Trained weights have numbers of their own. Sorted order may be theirs, but not if a class is absent from the file.
static bool is_numbering_doubtful(const DataInput *file, const Options *options) {
  return options->command == CALL && options->loads.count > 0 && !file->known_classes &&
         (int64_t)file->classes.count != file->tensor->index_limit && !are_classes_new(options, file->tensor->name);
}

bool keep_classes(nncc_model *model, const DataInput *file, const Options *options) {
  const nncc_tensor_info *input = file->tensor;
  if (file->classes.count == 0)
    return true;
  if (input->index_limit && (int64_t)file->classes.count > input->index_limit)
    return refuse_surplus(file);
  if (is_numbering_doubtful(file, options))
    return FAIL("the checkpoint lists no classes for input %s, and the %zu in %s may not be all that it learnt; give "
                "their numbers, or have --new-classes %s number them in sorted order",
                input->name, file->classes.count, file->path, input->name);
  return write_note(model, input->name, &file->classes);
}

// Forgetting

uint32_t *hash_indexed_layers(nncc_model *model, const nncc_function_info *function) {
  uint32_t *hashes = allocate(function->input_count, sizeof *hashes);
  for (int i = 0; i < function->input_count; i++)
    hashes[i] = hash_tables(model, function->inputs[i]->index_limit);
  return hashes;
}

void forget_replaced_classes(nncc_model *model, const nncc_function_info *function, uint32_t *hashes) {
  for (int i = 0; i < function->input_count; i++)
    if (hashes[i] && hashes[i] == hash_tables(model, function->inputs[i]->index_limit))
      nncc_set_note(model, name_note(function->inputs[i]->name).text, NULL);
  free(hashes);
}

bool forget_named_classes(nncc_model *model, const nncc_function_info *function, const Options *options) {
  for (int n = 0; n < options->new_classes.count; n++) {
    const char *input = options->new_classes.items[n];
    if (find_tensor(function->inputs, function->input_count, input) < 0)
      return REFUSE("--new-classes: %s has no input '%s'; its inputs are: %s", function->name, input,
                    list_names(function->inputs, function->input_count).text);
    nncc_set_note(model, name_note(input).text, NULL);
  }
  return true;
}

// Showing

void print_classes(const char *input, const DataClasses *classes, size_t most) {
  if (classes->count == 0)
    return;
  printf("classes of %s:", input);
  for (size_t k = 0; k < classes->count && k < most; k++) {
    char *name = allocate_text("%s", classes->names[k]);
    make_printable(name);
    printf("%s %zu \"%s\"", k ? "," : "", k, name);
    free(name);
  }
  if (classes->count > most)
    printf(" and %zu more", classes->count - most);
  putchar('\n');
}
