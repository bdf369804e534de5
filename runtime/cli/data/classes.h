// Text as the values of an input of integers. Either all of an input's elements are classes, or none is.
#ifndef NNCC_RUNTIME_CLI_DATA_CLASSES_H
#define NNCC_RUNTIME_CLI_DATA_CLASSES_H

#include "data.h"

bool takes_classes(const DataInput *input);
bool is_known_class(const DataInput *input, const char *text);

// Whether even a number is the name of a class: the selector says so, or a known class is one.
bool are_numbers_classes(const DataInput *input);

// The number holds until settle_classes. `heading` is the column's name, or "". The problem follows a place.
bool store_class(DataInput *input, int64_t element, const char *text, const char *heading, DataMessage *problem);

// Once all is read, puts the classes into sorted order, unless they were known.
bool settle_classes(DataInput *input, DataMessage *error);

// Frees all but the list itself.
void end_classes(DataInput *input);

#endif
