// A mistake in a call of the language reaches the C compiler inside the header's macros, and gets pages of notes. This
// reads gcc's or clang's first error, and says it in one line, as the recorder does:
//
//   m.c:5: error: nn_mean: .dim must be a number, but is a tensor
//
// The calls that explain end the process with that line, or return if they do not understand the messages. Those must
// be in English.
#ifndef NNCC_DRIVER_C_ERRORS_H
#define NNCC_DRIVER_C_ERRORS_H

#include "driver/c_tokens.h"

#include <stdio.h>

// A mistake in plain C is left to the C compiler's own words.
bool concerns_language(Arena *arena, const char *messages);

// For the preprocessor's messages, and the text of <nncc/model.h>.
void explain_macro_error(Arena *arena, const char *messages, const char *header);

// A preprocessed model with about one token on each line, so that an error's line tells its token.
typedef struct {
  Tokens tokens;
  LIST(int) first_tokens; // of each line, from line 1
} Spread;

Spread write_spread(Arena *arena, const char *preprocessed, FILE *out);

// For the messages from compiling that.
void explain_c_error(Arena *arena, const char *messages, const Spread *spread);

#endif
