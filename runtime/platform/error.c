// Keeps one message for each thread, in a fixed buffer so that running out of memory can be reported too.
#include "error.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_OPTIONS_BYTES = 1024 }; // a larger size was never initialised

static _Thread_local char message[PATH_MAX + 512];

const char *nncc_error(void) { return message; }

// In UTF-8, the C1 controls are 0xc2 and one of 0x80 to 0x9f.
void blot_out_controls(char *text) {
  for (unsigned char *at = (unsigned char *)text; *at; at++)
    if (*at < ' ' || *at == 0x7f)
      *at = *at == '\n' || *at == '\t' ? ' ' : '?';
    else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
      at[0] = at[1] = '?';
}

void set_error(const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  blot_out_controls(message);
}

void extend_error(const char *format, ...) {
  size_t used = strlen(message);
  va_list values;
  va_start(values, format);
  vsnprintf(message + used, sizeof message - used, format, values);
  va_end(values);
  blot_out_controls(message + used);
}

void extend_error_with_shape(int rank, const int64_t *shape) {
  extend_error(" [");
  for (int d = 0; d < rank; d++)
    extend_error("%s%" PRId64, d == 0 ? "" : ", ", shape[d]);
  extend_error("]");
}

nncc_status read_options(void *options, size_t size, size_t least_size, const void *given, const char *initializer) {
  if (!given)
    return NNCC_OK;
  size_t given_size = *(const size_t *)given;
  if (given_size < least_size || given_size > MAX_OPTIONS_BYTES)
    return FAIL(NNCC_ERROR_ARGUMENT, "options.size is %zu, not %zu; start from %s", given_size, size, initializer);
  for (size_t at = size; at < given_size; at++)
    if (((const char *)given)[at] != 0)
      return FAIL(NNCC_ERROR_UNSUPPORTED, "the options set a field at byte %zu, which takes a newer runtime", at);
  memcpy(options, given, given_size < size ? given_size : size);
  return NNCC_OK;
}
