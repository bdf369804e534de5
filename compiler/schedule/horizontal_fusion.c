#include "schedule/horizontal_fusion.h"

// The number of waves that must pass before the buffer may be read, and before it may be written.
typedef struct {
  int until_written, until_read;
} Hazards;

// Only the pieces of a concatenation write a buffer that was written before, and they do not overlap. A scatter reads
// what it adds to.
static int earliest_wave(Step step, const Hazards *hazards) {
  int64_t wave = 0;
  FOR_EACH (access, *step_reads(step))
    wave = max_of(wave, hazards[access->buffer->id].until_written);
  FOR_EACH (access, *step_writes(step)) {
    Hazards buffer = hazards[access->buffer->id];
    wave = max_of(wave, max_of(buffer.until_read, step.kernel->form == FORM_SCATTER ? buffer.until_written : 0));
  }
  return (int)wave;
}

static void note_accesses(Step step, int wave, Hazards *hazards) {
  FOR_EACH (access, *step_reads(step)) {
    int *until = &hazards[access->buffer->id].until_read;
    *until = (int)max_of(*until, wave + 1);
  }
  FOR_EACH (access, *step_writes(step)) {
    int *until = &hazards[access->buffer->id].until_written;
    *until = (int)max_of(*until, wave + 1);
  }
}

int fuse_horizontally(const Schedule *schedule, Routine *routine) {
  Arena *arena = arena_create();
  Hazards *hazards = NEW_ARRAY(arena, Hazards, schedule->buffers.count);
  StepList *waves = NEW_ARRAY(arena, StepList, routine->steps.count + 1);
  FOR_EACH (step, routine->steps) {
    int wave = earliest_wave(step, hazards);
    note_accesses(step, wave, hazards);
    step.fused_with_previous = waves[wave].count > 0;
    PUSH(arena, waves[wave], step);
  }
  int count = 0;
  for (int placed = 0; waves[count].count; count++)
    FOR_EACH (step, waves[count])
      routine->steps.items[placed++] = step;
  arena_destroy(arena);
  return count;
}

HorizontalGroup horizontal_group_at(const Routine *routine, int first) {
  if (first == routine->steps.count)
    return (HorizontalGroup){.first = first};
  HorizontalGroup wave = {.items = routine->steps.items + first, .count = 1, .first = first};
  while (first + wave.count < routine->steps.count && wave.items[wave.count].fused_with_previous)
    wave.count++;
  return wave;
}
