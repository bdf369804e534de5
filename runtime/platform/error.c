// Keeps one message for each thread, in a fixed buffer so that running out of memory can be reported too.
#include "error.h"

#include "system.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *nncc_error(void) { return message_buffer(); }

// In UTF-8, the C1 controls are 0xc2 and one of 0x80 to 0x9f.
void replace_control_characters(char *text) {
  for (unsigned char *at = (unsigned char *)text; *at; at++)
    if (*at < ' ' || *at == 0x7f)
      *at = *at == '\n' || *at == '\t' ? ' ' : '?';
    else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
      at[0] = at[1] = '?';
}

void set_error(const char *format, ...) {
  char *message = message_buffer();
  va_list values;
  va_start(values, format);
  vsnprintf(message, MAX_MESSAGE_BYTES, format, values);
  va_end(values);
  replace_control_characters(message);
}

void extend_error(const char *format, ...) {
  char *message = message_buffer();
  size_t used = strlen(message);
  va_list values;
  va_start(values, format);
  vsnprintf(message + used, MAX_MESSAGE_BYTES - used, format, values);
  va_end(values);
  replace_control_characters(message + used);
}

void extend_error_with_shape(int rank, const int64_t *shape) {
  extend_error(" [");
  for (int d = 0; d < rank; d++)
    extend_error("%s%" PRId64, d == 0 ? "" : ", ", shape[d]);
  extend_error("]");
}
