// A first row that is no sure header may still be one, with numbers for names or above nothing but text.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_DOUBT_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_DOUBT_H

#include "sample.h"

// As ,0,1 is: the index has no name, and the columns have their numbers.
bool is_headed_by_pandas(const Sample *sample, const Row *row);

// Why the row might not be data, or NULL.
const char *doubt_about(const Sample *sample, const Row *first);

#endif
