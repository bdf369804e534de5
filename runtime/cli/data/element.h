// Single values, on their way from the type that a file has to the type that is wanted.
#ifndef NNCC_RUNTIME_CLI_DATA_ELEMENT_H
#define NNCC_RUNTIME_CLI_DATA_ELEMENT_H

#include "data.h"

typedef struct {
  double real;     // the nearest
  bool is_integer; // exactly, and within 64 bits
  int64_t integer;
} Number;

Number integer_number(int64_t value);
Number real_number(double value);

typedef enum { KIND_BOOL, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT, KIND_BRAIN_FLOAT } Kind;

typedef struct {
  Kind kind;
  int bytes; // 1, 2, 4 or 8
  bool is_big_endian;
} Encoding;

Encoding encoding_of(nncc_type type);
Number decode_number(Encoding encoding, const void *bytes);

// Gives false if more would be lost than a float's precision.
bool store_number(Number number, nncc_type type, void *elements, int64_t index);

// Follows a value that store_number refused, in a message.
void explain_misfit(DataMessage *error, const DataArray *array);

#endif
