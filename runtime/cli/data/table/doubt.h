// A row that is no sure header may still be one: with numbers for names, above nothing but text, or as a second level.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_DOUBT_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_DOUBT_H

#include "sample.h"

// As ,0,1 is: the index has no name, and the columns have their numbers.
bool is_headed_by_pandas(const Sample *sample, const Row *row);

// Why the first row of a table with no header might not be data, or NULL.
const char *doubt_about_first(const Sample *sample, const Row *first);

// The same for the row below a header.
const char *doubt_about_second(const Sample *sample, const Row *header);

#endif
