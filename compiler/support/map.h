// A hash table from strings of bytes to integers, such as places in a list. A zeroed map is empty.
#ifndef NNCC_SUPPORT_MAP_H
#define NNCC_SUPPORT_MAP_H

#include "support/arena.h"

enum { ABSENT = -1 };

typedef struct {
  struct MapEntry *entries;
  size_t count, capacity;
} Map;

// The key's value, or ABSENT.
int map_find(const Map *map, const void *key, size_t bytes);

// The same, but a key that was absent is copied into the map, with `value`.
int map_add(Arena *arena, Map *map, const void *key, size_t bytes, int value);

#endif
