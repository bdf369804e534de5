// CSV and TSV, as people save them.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_TABLE_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_TABLE_H

#include "data/stream.h"

// Fills every input in one pass.
bool read_table(Stream *stream, DataInput *const *inputs, int count);

#endif
