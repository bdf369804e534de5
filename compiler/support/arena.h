// Memory that is freed all at once, and growable lists that live in it.
#ifndef NNCC_SUPPORT_ARENA_H
#define NNCC_SUPPORT_ARENA_H

#include <stddef.h>

typedef struct Arena Arena;

Arena *arena_create(void);
void arena_destroy(Arena *arena);

// Zeroed memory. Ends the process with a message if there is none.
void *arena_allocate(Arena *arena, size_t bytes);
void *arena_copy(Arena *arena, const void *data, size_t bytes);
char *arena_format(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define NEW(arena, Element) ((Element *)arena_allocate(arena, sizeof(Element)))
#define NEW_ARRAY(arena, Element, count) ((Element *)arena_allocate(arena, sizeof(Element) * (size_t)(count)))
#define TEXT_OF(macro) QUOTED(macro)
#define QUOTED(text) #text
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

// A zeroed list is empty. Pushing may move the items, so pointers into a list do not outlive a push.
#define LIST(Element)                                                                                                  \
  struct {                                                                                                             \
    Element *items;                                                                                                    \
    int count, capacity;                                                                                               \
  }

void *list_make_room(Arena *arena, void *items, int count, int *capacity, size_t item_bytes);

#define PUSH(arena, list, ...)                                                                                         \
  do {                                                                                                                 \
    __typeof__(*(list).items) pushed_ = __VA_ARGS__;                                                                   \
    (list).items = (__typeof__((list).items))list_make_room(arena, (void *)(list).items, (list).count,                 \
                                                            &(list).capacity, sizeof(pushed_));                        \
    (list).items[(list).count++] = pushed_;                                                                            \
  } while (0)

// Binds `item` to a copy of each element in turn, including those pushed meanwhile.
#define FOR_EACH(item, list)                                                                                           \
  for (__typeof__(*(list).items) item, *item##_once = &item; item##_once; item##_once = NULL)                          \
    for (int item##_at = 0; item##_at < (list).count && (item = (list).items[item##_at], 1); item##_at++)

#endif
