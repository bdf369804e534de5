// NumPy's arrays of strings, as classes.
#include "classes.h"
#include "dense.h"

#include <unicode/utf8.h>

// NumPy pads a string with zeros. Its characters are code points, or the bytes of any text.
static void decode_string(const unsigned char *string, const Block *block, char *text) {
  int32_t length = 0;
  for (int64_t k = 0; k < block->string_length; k++) {
    int64_t character = decode_number(block->encoding, string + k * block->encoding.bytes).integer;
    if (block->encoding.bytes == 1)
      text[length++] = (char)character;
    else
      U8_APPEND_UNSAFE(text, length, character > 0x10ffff ? 0xfffd : character);
  }
  text[length] = '\0';
}

bool classify_strings(const unsigned char *piece, const Block *block, int64_t first, int64_t count, DataInput *input,
                      DataMessage *error) {
  if (!takes_classes(input))
    return FAIL(error, "%s holds strings, which can be classes only for an input of integers; %s is %s", input->source,
                input->array.name, data_type_name(input->array.type));
  char text[MAX_STRING_LENGTH * U8_MAX_LENGTH + 1];
  for (int64_t k = 0; k < count; k++) {
    decode_string(piece + k * block->string_length * block->encoding.bytes, block, text);
    DataMessage problem;
    if (!store_class(input, first + k, text, "", &problem)) {
      set_index_place(error, input, first + k, block->is_fortran);
      return FAIL_FURTHER(error, ": %s", problem.text);
    }
  }
  return true;
}
