// Buffer assignment: gives each buffer of state and scratch an offset. Buffers whose live ranges do not overlap may
// share memory.
//
//   before:  a is live in steps 0 to 1, b in 1 to 2, c in 2 to 3; each has 64 bytes
//   after:   a at 0, b at 64, c at 0: 128 bytes, not 192
//
// The largest buffers are placed first, each in the tightest gap (greedy by size). If there are very many, the rest are
// placed above those by a linear scan.
#include "schedule/free_list.h"
#include "schedule/horizontal_fusion.h"
#include "schedule/step_loops.h"

#include <stdlib.h>

// Greedy by size takes quadratic time, so only this many buffers get it.
enum { MAX_GREEDY_BUFFERS = 4096 };

static void extend_lifetimes(const AccessList *accesses, HorizontalGroup group) {
  FOR_EACH (access, *accesses) {
    access->buffer->first_step = (int)min_of(access->buffer->first_step, group.first);
    access->buffer->last_step = group.first + group.count - 1;
  }
}

// What a loop finds in memory, or fills bit by bit, must last through all its iterations.
static void extend_over_loop(const AccessList *accesses, StepSpan span) {
  FOR_EACH (access, *accesses) {
    Buffer *buffer = access->buffer;
    if (buffer->first_step < span.first || access->loop == span.loop) {
      buffer->first_step = (int)min_of(buffer->first_step, span.first);
      buffer->last_step = (int)max_of(buffer->last_step, span.end - 1);
    }
  }
}

static void extend_over_loops(const StepList *steps, int start, const Node *outer) {
  FOR_EACH_SPAN (span, steps, start, outer) {
    if (!span.loop)
      continue;
    for (int k = span.first; k < span.end; k++) {
      extend_over_loop(step_reads(steps->items[k]), span);
      extend_over_loop(step_writes(steps->items[k]), span);
    }
    extend_over_loops(steps, span.first, span.loop);
  }
}

void find_lifetimes(const Routine *routine) {
  FOR_EACH (buffer, routine->scratch)
    buffer->first_step = routine->steps.count;
  FOR_EACH_HORIZONTAL_GROUP (group, routine)
    FOR_EACH (step, group) {
      extend_lifetimes(step_reads(step), group);
      extend_lifetimes(step_writes(step), group);
    }
  extend_over_loops(&routine->steps, 0, NULL);
}

int64_t peak_live_bytes(Arena *arena, const Routine *routine) {
  int64_t *change = NEW_ARRAY(arena, int64_t, routine->steps.count + 1);
  FOR_EACH (buffer, routine->scratch) {
    change[buffer->first_step] += footprint(buffer);
    change[buffer->last_step + 1] -= footprint(buffer);
  }
  int64_t alive = 0, most = 0;
  for (int k = 0; k < routine->steps.count; k++) {
    alive += change[k];
    most = max_of(most, alive);
  }
  return most;
}

static int64_t place_consecutively(Buffer *const *buffers, int count) {
  int64_t end = 0;
  for (int i = 0; i < count; i++) {
    if (buffers[i]->table)
      continue;
    buffers[i]->offset = end;
    end += footprint(buffers[i]);
  }
  return end;
}

static int larger_first(const void *a, const void *b) {
  const Buffer *x = *(Buffer *const *)a, *y = *(Buffer *const *)b;
  return x->bytes != y->bytes ? (x->bytes > y->bytes ? -1 : 1) : x->id - y->id;
}

// The tightest gap among the placed buffers, which are sorted by offset, that are alive with this one; or their end.
static int64_t find_gap(Buffer *const *placed, int count, const Buffer *buffer) {
  int64_t end = 0, best = NONE, best_size = INT64_MAX;
  for (int i = 0; i < count; i++) {
    if (placed[i]->last_step < buffer->first_step || buffer->last_step < placed[i]->first_step)
      continue;
    int64_t size = placed[i]->offset - end;
    if (size >= footprint(buffer) && size < best_size) {
      best = end;
      best_size = size;
    }
    end = max_of(end, placed[i]->offset + footprint(placed[i]));
  }
  return best == NONE ? end : best;
}

// Reorders the buffers.
static int64_t place_greedily(Buffer **buffers, int count) {
  int64_t end = 0;
  for (int placed = 0; placed < count; placed++) {
    Buffer *buffer = buffers[placed];
    buffer->offset = find_gap(buffers, placed, buffer);
    end = max_of(end, buffer->offset + footprint(buffer));
    int at = placed;
    for (; at > 0 && buffers[at - 1]->offset > buffer->offset; at--)
      buffers[at] = buffers[at - 1];
    buffers[at] = buffer;
  }
  return end;
}

// From the offset `start` on, each buffer is allocated at its first step and freed after its last.
static int64_t place_by_linear_scan(const Routine *routine, Buffer *const *buffers, int count, int64_t start) {
  Arena *arena = arena_create();
  BufferList *starting = NEW_ARRAY(arena, BufferList, routine->steps.count + 1);
  BufferList *ending = NEW_ARRAY(arena, BufferList, routine->steps.count + 1);
  for (int i = 0; i < count; i++) {
    PUSH(arena, starting[buffers[i]->first_step], buffers[i]);
    PUSH(arena, ending[buffers[i]->last_step], buffers[i]);
  }
  FreeList holes = {.arena = arena, .end = start};
  for (int k = 0; k < routine->steps.count; k++) {
    FOR_EACH (buffer, starting[k])
      buffer->offset = take_hole(&holes, footprint(buffer));
    FOR_EACH (buffer, ending[k])
      leave_hole(&holes, buffer->offset, footprint(buffer));
  }
  arena_destroy(arena);
  return holes.end;
}

static int64_t place_by_lifetime(Arena *arena, const Routine *routine) {
  int count = routine->scratch.count, greedy = (int)min_of(count, MAX_GREEDY_BUFFERS);
  Buffer **buffers = (Buffer **)arena_copy(arena, (void *)routine->scratch.items, (size_t)count * sizeof(Buffer *));
  qsort((void *)buffers, (size_t)count, sizeof(Buffer *), larger_first);
  return place_by_linear_scan(routine, buffers + greedy, count - greedy, place_greedily(buffers, greedy));
}

void plan_scratch(Arena *arena, Routine *routine, bool optimize) {
  find_lifetimes(routine);
  routine->scratch_bound = peak_live_bytes(arena, routine);
  routine->scratch_bytes = optimize ? place_by_lifetime(arena, routine)
                                    : place_consecutively(routine->scratch.items, routine->scratch.count);
}

void plan_memory(Schedule *schedule, bool optimize) {
  schedule->state_bytes = place_consecutively(schedule->variables, schedule->program->variables.count) + OVERREAD_BYTES;
  schedule->scratch_bytes = 0;
  FOR_EACH (routine, schedule->routines) { // one runs at a time, so they share the scratch
    plan_scratch(schedule->arena, routine, optimize);
    schedule->scratch_bytes = max_of(schedule->scratch_bytes, routine->scratch_bytes + OVERREAD_BYTES);
  }
  schedule->planned = true;
}
