#include "platform/memory.h"

#include "platform/error.h"
#include "win32.h"

// Large pages take a privilege that few users have.
void prefer_huge_pages(void *memory, size_t bytes) { (void)memory, (void)bytes; }

static DWORD slot = FLS_OUT_OF_INDEXES;

static void WINAPI free_message(void *message) { free(message); }

__attribute__((constructor(101))) static void take_slot(void) { slot = FlsAlloc(free_message); }
__attribute__((destructor(101))) static void leave_slot(void) { FlsFree(slot); }

// Not _Thread_local, for which MinGW makes the application depend on two more libraries. Threads that are out of memory
// share a buffer.
char *message_buffer(void) {
  static char shared[MAX_MESSAGE_BYTES];
  char *message = FlsGetValue(slot);
  if (message)
    return message;
  message = calloc(1, MAX_MESSAGE_BYTES);
  if (message && FlsSetValue(slot, message))
    return message;
  free(message);
  return shared;
}
