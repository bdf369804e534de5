// What every part of a load asks of it.
#include "loading.h"

#include "common/globs.h"
#include "core/selection.h"

#include <stdarg.h>
#include <stdio.h>

nncc_status print_text(Load *load, const char **text, const char *format, ...) {
  va_list values, again;
  va_start(values, format);
  va_copy(again, values);
  size_t bytes = vsnprintf(NULL, 0, format, values) + 1;
  char *memory = heap_allocate(&load->heap, bytes);
  if (memory)
    vsnprintf(memory, bytes, format, again);
  va_end(again);
  va_end(values);
  if (!memory)
    return lack_memory_to_load(load);
  *text = memory;
  return NNCC_OK;
}

bool is_skipped(const Load *load, const char *name) {
  return load->options.skip && glob_matches(load->options.skip, name);
}

bool has_skipped_name(const Load *load, const nncc_tensor_info *variable) {
  return load->options.skip && is_selected(load->options.skip, variable);
}

static bool is_ignored(const nncc_program *program, const char *name) {
  for (int g = 0; g < program->ignored_key_count; g++)
    if (glob_matches(program->ignored_keys[g], name))
      return true;
  return false;
}

// An alias is no tensor of its own.
bool is_unused(const Load *load, const Key *key) {
  return key->kind == KEY_WEIGHT && key->stored_name == key->tensor->name && !key->is_passed_over &&
         !key->family->is_family_used && !is_ignored(load->model->program, key->name);
}
