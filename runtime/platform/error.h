// The message behind nncc_error(), and the checks that every public function shares.
#ifndef NNCC_RUNTIME_PLATFORM_ERROR_H
#define NNCC_RUNTIME_PLATFORM_ERROR_H

#include "linkage.h"

#include <nncc/runtime.h>
#include <stdbool.h>

// This thread's, of MAX_MESSAGE_BYTES. Each system defines it, for error.c alone.
char *message_buffer(void);

void set_error(const char *format, ...) PRIVATE_SYMBOL(set_error) __attribute__((format(printf, 1, 2), cold));
void extend_error(const char *format, ...) PRIVATE_SYMBOL(extend_error) __attribute__((format(printf, 1, 2), cold));

// Text from a file may end up on a terminal. The two above do this to all that they write.
void replace_control_characters(char *text) PRIVATE_SYMBOL(replace_control_characters);

// Appends a shape such as " [3, 5]".
void extend_error_with_shape(int rank, const int64_t *shape) PRIVATE_SYMBOL(extend_error_with_shape);

// Sets the message and gives the status.
#define FAIL(status, ...) (set_error(__VA_ARGS__), (status))

// Passes a failure on to the caller.
#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    nncc_status status_ = (call);                                                                                      \
    if (status_ != NNCC_OK)                                                                                            \
      return status_;                                                                                                  \
  } while (0)

// For the parameters of a public function, whose names the message repeats.
#define PRESENT(pointer) ((pointer) || FAIL(false, "%s: %s is NULL", __func__, #pointer))
#define REQUIRE(pointer) TRY(PRESENT(pointer) ? NNCC_OK : NNCC_ERROR_ARGUMENT)

#endif
