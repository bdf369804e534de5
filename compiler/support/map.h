// A hash table that numbers strings of bytes from 0, in the order of their first use. A zeroed map is empty.
#ifndef NNCC_SUPPORT_MAP_H
#define NNCC_SUPPORT_MAP_H

#include "support/arena.h"

enum { ABSENT = -1 };

typedef struct {
  struct MapEntry *entries;
  int count;
  size_t capacity;
} Map;

// The key's number, or ABSENT.
int map_find(const Map *map, const void *key, size_t bytes);

// The same, but a key that was absent is copied into the map, and gets the next number.
int map_number(Arena *arena, Map *map, const void *key, size_t bytes);

#endif
