// Finds the columns that a selector asks for.
#ifndef NNCC_RUNTIME_CLI_DATA_TABLE_COLUMNS_H
#define NNCC_RUNTIME_CLI_DATA_TABLE_COLUMNS_H

#include "layout.h"

// Lists them in the input's origin: at least one, and as many as a row of the input takes.
bool choose_columns(const Layout *layout, const Selector *selector, DataInput *input, DataMessage *error);

#endif
