#include "options.h"

#include "platform/error.h"

#include <string.h>

enum { MAX_OPTIONS_BYTES = 1024 }; // a larger size was never initialised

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
