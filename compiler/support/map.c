#include "support/map.h"

#include "support/numbers.h"

#include <string.h>

enum { FIRST_CAPACITY = 16 };

typedef struct MapEntry {
  const void *key; // NULL if the entry is free
  size_t bytes;
  uint32_t hash;
  int number;
} Entry;

// Takes a word at a time, as keys may be long.
static uint32_t hash_key(const char *key, size_t bytes) {
  uint64_t hash = HASH_START, word;
  for (; bytes >= sizeof(word); key += sizeof(word), bytes -= sizeof(word)) {
    memcpy(&word, key, sizeof(word));
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15); // 2^64 over the golden ratio
    hash ^= hash >> 32;
  }
  hash = hash_bytes(hash, key, bytes);
  return (uint32_t)(hash ^ hash >> 32);
}

static bool same_key(const Entry *a, const Entry *b) {
  return a->hash == b->hash && a->bytes == b->bytes && memcmp(a->key, b->key, a->bytes) == 0;
}

// The entry that has this key, or the free one that would.
static Entry *place_of(const Map *map, const Entry *wanted) {
  size_t at = wanted->hash & (map->capacity - 1);
  while (map->entries[at].key && !same_key(&map->entries[at], wanted))
    at = (at + 1) & (map->capacity - 1);
  return &map->entries[at];
}

static void grow(Arena *arena, Map *map) {
  Map old = *map;
  map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
  map->entries = NEW_ARRAY(arena, Entry, map->capacity);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].key)
      *place_of(map, &old.entries[i]) = old.entries[i];
}

int map_find(const Map *map, const void *key, size_t bytes) {
  const Entry *entry = map->count ? place_of(map, &(Entry){key, bytes, hash_key(key, bytes), ABSENT}) : NULL;
  return entry && entry->key ? entry->number : ABSENT;
}

int map_number(Arena *arena, Map *map, const void *key, size_t bytes) {
  if (2 * (size_t)map->count >= map->capacity)
    grow(arena, map);
  Entry wanted = {key, bytes, hash_key(key, bytes), ABSENT}, *entry = place_of(map, &wanted);
  if (!entry->key)
    *entry = (Entry){arena_copy(arena, key, bytes), bytes, wanted.hash, map->count++};
  return entry->number;
}
