// Which reader a file gets.
#ifndef NNCC_RUNTIME_CLI_DATA_FORMATS_H
#define NNCC_RUNTIME_CLI_DATA_FORMATS_H

#include "stream.h"

// Reads the first of these inputs of one file; or all of them, if it is a table or an archive.
// A library has one of two definitions: that of formats.c, or of idx_only.c.
bool read_stream(Stream *stream, DataInput *const *inputs, int count);

// Gives false, and advice, if the file is empty or has the mark of a format that is not read.
bool refuse_other_formats(const Stream *stream);

#endif
