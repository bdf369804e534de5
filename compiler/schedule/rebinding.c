#include "schedule/rebinding.h"

static AccessList rebind_accesses(Arena *arena, const AccessList *accesses, Buffer *const *actual, bool *differs) {
  AccessList rebound = {0};
  FOR_EACH (access, *accesses) {
    Buffer *buffer = actual[access->buffer->id];
    if (buffer && buffer != access->buffer) {
      access = arena_copy(arena, access, sizeof(Access));
      access->buffer = buffer;
      *differs = true;
    }
    PUSH(arena, rebound, access);
  }
  return rebound;
}

Step rebind_step(Arena *arena, Step step, Buffer *const *actual, bool is_repeat) {
  bool differs = is_repeat;
  Rebinding rebinding = {.is_repeat = is_repeat};
  rebinding.reads = rebind_accesses(arena, &step.kernel->reads, actual, &differs);
  rebinding.writes = rebind_accesses(arena, &step.kernel->writes, actual, &differs);
  if (differs) {
    step.kernel = arena_copy(arena, step.kernel, sizeof(Kernel));
    step.kernel->rebinding = arena_copy(arena, &rebinding, sizeof(rebinding));
  }
  return step;
}

Buffer *actual_buffer(const Kernel *kernel, const Buffer *formal) {
  for (int i = 0; kernel->rebinding && i < kernel->reads.count; i++)
    if (kernel->reads.items[i]->buffer == formal)
      return kernel->rebinding->reads.items[i]->buffer;
  for (int i = 0; kernel->rebinding && i < kernel->writes.count; i++)
    if (kernel->writes.items[i]->buffer == formal)
      return kernel->rebinding->writes.items[i]->buffer;
  return (Buffer *)formal;
}
