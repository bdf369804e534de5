// Memory that grows with what a file really holds, whatever its header claims.
#ifndef NNCC_RUNTIME_CLI_DATA_BUFFER_H
#define NNCC_RUNTIME_CLI_DATA_BUFFER_H

#include <stdbool.h>
#include <stdlib.h>

// Makes room for `count` items in all, or gives false and leaves the array as it was. Large blocks grow by remapping
// their pages, so nothing is copied, and spare room costs nothing until it is written.
#define RESERVE(items, capacity, count)                                                                                \
  ((size_t)(count) <= (capacity) || grow_buffer(&(items), &(capacity), (size_t)(count), sizeof *(items)))

bool grow_buffer(void *address_of_items, size_t *capacity, size_t count, size_t item_bytes);

#endif
