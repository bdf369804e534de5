// Gives each buffer of state and scratch an offset. Buffers that are alive together never overlap.
#include "schedule/free_list.h"
#include "schedule/horizontal_fusion.h"

#include <stdlib.h>

// The best gaps take quadratic time to find, so only the largest buffers get them.
enum { MAX_FITTED_BUFFERS = 4096 };

static void extend_lifetimes(const AccessList *accesses, HorizontalGroup wave) {
  FOR_EACH (access, *accesses) {
    access->buffer->first_step = (int)min_of(access->buffer->first_step, wave.first);
    access->buffer->last_step = wave.first + wave.count - 1;
  }
}

static void find_lifetimes(const Routine *routine) {
  FOR_EACH (buffer, routine->scratch)
    buffer->first_step = routine->steps.count;
  FOR_EACH_HORIZONTAL_GROUP (wave, routine)
    FOR_EACH (step, wave) {
      extend_lifetimes(step_reads(step), wave);
      extend_lifetimes(step_writes(step), wave);
    }
}

static int64_t most_alive_at_once(Arena *arena, const Routine *routine) {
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

static int64_t place_in_turn(Buffer *const *buffers, int count) {
  int64_t end = 0;
  for (int i = 0; i < count; i++) {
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
static int64_t place_in_best_gaps(Buffer **buffers, int count) {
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

// As a heap would, from `start` on: each buffer takes a hole when it is born, and leaves one when it dies.
static int64_t place_as_they_come(const Routine *routine, Buffer *const *buffers, int count, int64_t start) {
  Arena *arena = arena_create();
  BufferList *born = NEW_ARRAY(arena, BufferList, routine->steps.count + 1);
  BufferList *dying = NEW_ARRAY(arena, BufferList, routine->steps.count + 1);
  for (int i = 0; i < count; i++) {
    PUSH(arena, born[buffers[i]->first_step], buffers[i]);
    PUSH(arena, dying[buffers[i]->last_step], buffers[i]);
  }
  Holes holes = {.arena = arena, .end = start};
  for (int k = 0; k < routine->steps.count; k++) {
    FOR_EACH (buffer, born[k])
      buffer->offset = take_hole(&holes, footprint(buffer));
    FOR_EACH (buffer, dying[k])
      leave_hole(&holes, buffer->offset, footprint(buffer));
  }
  arena_destroy(arena);
  return holes.end;
}

static int64_t place_by_lifetime(Arena *arena, const Routine *routine) {
  int count = routine->scratch.count, fitted = (int)min_of(count, MAX_FITTED_BUFFERS);
  Buffer **buffers = (Buffer **)arena_copy(arena, (void *)routine->scratch.items, (size_t)count * sizeof(Buffer *));
  qsort((void *)buffers, (size_t)count, sizeof(Buffer *), larger_first);
  return place_as_they_come(routine, buffers + fitted, count - fitted, place_in_best_gaps(buffers, fitted));
}

void plan_memory(Schedule *schedule, bool optimize) {
  schedule->state_bytes = place_in_turn(schedule->variables, schedule->program->variables.count) + OVERREAD_BYTES;
  FOR_EACH (routine, schedule->routines) { // one runs at a time, so they share the scratch
    find_lifetimes(routine);
    routine->scratch_bound = most_alive_at_once(schedule->arena, routine);
    routine->scratch_bytes = optimize ? place_by_lifetime(schedule->arena, routine)
                                      : place_in_turn(routine->scratch.items, routine->scratch.count);
    schedule->scratch_bytes = max_of(schedule->scratch_bytes, routine->scratch_bytes + OVERREAD_BYTES);
  }
  schedule->planned = true;
}
