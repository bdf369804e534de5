#include "buffer.h"

#include <string.h>

bool grow_buffer(void *address_of_items, size_t *capacity, size_t count, size_t item_bytes) {
  void *items;
  memcpy(&items, address_of_items, sizeof items);
  size_t room = count + count / 4 + 16;
  items = reallocarray(items, room, item_bytes);
  if (!items)
    return false;
  memcpy(address_of_items, &items, sizeof items);
  *capacity = room;
  return true;
}
