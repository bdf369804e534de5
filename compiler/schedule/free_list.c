#include "schedule/free_list.h"

#include <string.h>

enum { MAX_CANDIDATES = 256 }; // only the last so many holes are searched, which bounds the time

static void remove_hole(FreeList *holes, int at) {
  memmove(holes->list.items + at, holes->list.items + at + 1, (size_t)(--holes->list.count - at) * sizeof(Hole));
}

static void insert_hole(FreeList *holes, int at, Hole hole) {
  PUSH(holes->arena, holes->list, hole);
  memmove(holes->list.items + at + 1, holes->list.items + at, (size_t)(holes->list.count - 1 - at) * sizeof(Hole));
  holes->list.items[at] = hole;
}

int64_t take_hole(FreeList *holes, int64_t bytes) {
  Hole *list = holes->list.items;
  int count = holes->list.count, best = count;
  for (int at = count - 1; at >= 0 && at >= count - MAX_CANDIDATES; at--)
    if (list[at].bytes >= bytes && (best == count || list[at].bytes <= list[best].bytes))
      best = at;
  if (best == count) {
    if (count && list[count - 1].offset + list[count - 1].bytes == holes->end)
      holes->end = list[--holes->list.count].offset;
    holes->end += bytes;
    return holes->end - bytes;
  }
  Hole taken = list[best];
  list[best] = (Hole){taken.offset + bytes, taken.bytes - bytes};
  if (taken.bytes == bytes)
    remove_hole(holes, best);
  return taken.offset;
}

static int count_holes_before(const FreeList *holes, int64_t offset) {
  int low = 0;
  for (int high = holes->list.count; low < high;) {
    int middle = low + (high - low) / 2;
    if (holes->list.items[middle].offset < offset)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void join_with_next(FreeList *holes, int at) {
  Hole *list = holes->list.items;
  if (at >= 0 && at + 1 < holes->list.count && list[at].offset + list[at].bytes == list[at + 1].offset) {
    list[at].bytes += list[at + 1].bytes;
    remove_hole(holes, at + 1);
  }
}

void leave_hole(FreeList *holes, int64_t offset, int64_t bytes) {
  int at = count_holes_before(holes, offset);
  insert_hole(holes, at, (Hole){offset, bytes});
  join_with_next(holes, at);
  join_with_next(holes, at - 1);
}
