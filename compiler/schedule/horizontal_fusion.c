#include "schedule/horizontal_fusion.h"

#include "schedule/exchange.h"

// For one buffer: how many groups run until its last write so far is done, and until its last read is.
typedef struct {
  int until_written, until_read;
} Hazards;

// Only the pieces of a concatenation write a buffer that was written before, and they do not overlap. A scatter reads
// what it adds to.
static int earliest_group(Step step, const Hazards *hazards) {
  int64_t group = 0;
  FOR_EACH (access, *step_reads(step))
    group = max_of(group, hazards[access->buffer->id].until_written);
  FOR_EACH (access, *step_writes(step)) {
    Hazards buffer = hazards[access->buffer->id];
    group = max_of(group, max_of(buffer.until_read, step.kernel->form == FORM_SCATTER ? buffer.until_written : 0));
  }
  return (int)group;
}

static void note_accesses(Step step, int group, Hazards *hazards) {
  FOR_EACH (access, *step_reads(step)) {
    int *until = &hazards[access->buffer->id].until_read;
    *until = (int)max_of(*until, group + 1);
  }
  FOR_EACH (access, *step_writes(step)) {
    int *until = &hazards[access->buffer->id].until_written;
    *until = (int)max_of(*until, group + 1);
  }
}

void fuse_horizontally(const Schedule *schedule, Routine *routine) {
  Arena *arena = arena_create();
  Hazards *hazards = NEW_ARRAY(arena, Hazards, schedule->buffers.count);
  StepList *groups = NEW_ARRAY(arena, StepList, routine->steps.count + 1);
  int count = 0, first_open = 0; // no step moves past the start or the end of a loop
  const Node *loop = NULL;
  FOR_EACH (step, routine->steps) {
    first_open = step.kernel->loop == loop ? first_open : count;
    loop = step.kernel->loop;
    int group = (int)max_of(earliest_group(step, hazards), first_open);
    if (is_await(step.kernel)) // or it would hold up the steps that can run meanwhile
      group = (int)max_of(group, count - 1);
    count = (int)max_of(count, group + 1);
    first_open = schedule->saves_memory ? group : first_open;
    note_accesses(step, group, hazards);
    step.fused_with_previous = groups[group].count > 0;
    PUSH(arena, groups[group], step);
  }
  for (int group = 0, placed = 0; group < count; group++)
    FOR_EACH (step, groups[group])
      routine->steps.items[placed++] = step;
  arena_destroy(arena);
}

HorizontalGroup horizontal_group_at(const Routine *routine, int first) {
  if (first == routine->steps.count)
    return (HorizontalGroup){.first = first};
  HorizontalGroup group = {.items = routine->steps.items + first, .count = 1, .first = first};
  while (first + group.count < routine->steps.count && group.items[group.count].fused_with_previous)
    group.count++;
  return group;
}
