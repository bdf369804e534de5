// The formats whose header is followed by a block of elements.
#ifndef NNCC_RUNTIME_CLI_DATA_DENSE_H
#define NNCC_RUNTIME_CLI_DATA_DENSE_H

#include "element.h"
#include "origin.h"
#include "stream.h"

typedef struct Block Block;

// Stores `count` elements of a piece of the block in the input, from `first` on.
typedef bool Converter(const unsigned char *piece, const Block *block, int64_t first, int64_t count, DataInput *input,
                       DataMessage *error);
Converter classify_strings;

struct Block {
  Encoding encoding;
  int string_length; // 0 for numbers. Otherwise an element is so many characters, each in that encoding
  Shape shape;
  bool is_fortran;
  bool may_be_mapped;
  Converter *convert; // NULL for numbers
};

enum { MAX_STRING_LENGTH = 1 << 14 };

// Reads the block at the stream's position into the input.
bool read_block(Stream *stream, const Block *block, DataInput *input);

bool is_npy(const Stream *stream);
bool is_idx(const Stream *stream);
bool is_zip(const Stream *stream);

bool read_npy(Stream *stream, DataInput *input);
bool read_idx(Stream *stream, DataInput *input);
bool read_safetensors(Stream *stream, DataInput *input);

// Fills every input, so that the archive may come from a pipe.
bool read_npz(Stream *stream, DataInput *const *inputs, int count);

#endif
