#include "schedule/replay.h"

#include "schedule/rebinding.h"

typedef struct {
  Schedule *schedule;
  const Dataflow *flow;
  Routine routine;
  // By the original's id.
  Buffer **current;
  int *versions;
  BufferList renewed; // the originals that the repeat under way has written
} Replay;

static bool is_renewed(const Replay *r, const Buffer *original) {
  FOR_EACH (buffer, r->renewed)
    if (buffer == original)
      return true;
  return false;
}

static void add_version(Replay *r, Buffer *original) {
  Arena *arena = r->schedule->arena;
  Buffer *version = r->current[original->id] = arena_copy(arena, original, sizeof(Buffer));
  version->id = r->schedule->buffers.count;
  version->name = arena_format(arena, "%s#%d", original->name, ++r->versions[original->id] + 1);
  version->reason = "recomputed";
  PUSH(arena, r->schedule->buffers, version);
  PUSH(arena, r->routine.scratch, version);
  PUSH(arena, r->renewed, original);
}

static void bind_outputs(Replay *r, Step step, Execution execution) {
  FOR_EACH (access, *step_writes(step)) {
    Buffer *original = access->buffer;
    if (original->space != SPACE_SCRATCH)
      continue;
    if (execution.overwrite && original == execution.overwrite->output->buffer) {
      r->current[original->id] = r->current[execution.overwrite->input->buffer->id];
      r->current[original->id]->written_in_parts = true;
    } else if (execution.is_repeat && !is_renewed(r, original)) {
      add_version(r, original);
    } else if (!r->current[original->id]) {
      r->current[original->id] = original;
      PUSH(r->schedule->arena, r->routine.scratch, original);
    }
  }
}

// Small buffers are never dropped, so their first versions serve on.
static void end_repeat(Replay *r) {
  FOR_EACH (original, r->renewed)
    if (!r->flow->by_buffer[original->id])
      r->current[original->id] = original;
  r->renewed.count = 0;
}

static void add_execution(Replay *r, Execution execution) {
  Arena *arena = r->schedule->arena;
  const Task *task = &r->flow->tasks.items[execution.task];
  for (int k = task->first; k < task->first + task->count; k++) {
    Step step = r->flow->steps.items[k];
    bind_outputs(r, step, execution);
    step.fused_with_previous &= k > task->first;
    PUSH(arena, r->routine.steps, rebind_step(arena, step, r->current, execution.is_repeat));
  }
  if (execution.task == task->producer->tasks.items[task->producer->tasks.count - 1])
    end_repeat(r);
}

// Horizontal fusion. All the buffers of a group are live together, so a step joins one only if that leaves the peak as
// it is. The steps of a loop keep the groups that they have.

// For a buffer: the last steps so far that read and wrote it, counted from 1.
typedef struct {
  int read, written;
} Latest;

static bool depends_on_group(Step step, const Latest *latest, int first) {
  FOR_EACH (access, *step_reads(step))
    if (latest[access->buffer->id].written > first)
      return true;
  FOR_EACH (access, *step_writes(step))
    if (latest[access->buffer->id].written > first || latest[access->buffer->id].read > first)
      return true;
  return false;
}

static void group_neighbours(Replay *r) {
  Arena *arena = r->schedule->arena;
  Routine *routine = &r->routine;
  find_lifetimes(routine);
  int64_t *taken = NEW_ARRAY(arena, int64_t, routine->steps.count + 1);
  int64_t *freed = NEW_ARRAY(arena, int64_t, routine->steps.count + 1);
  FOR_EACH (buffer, routine->scratch) {
    taken[buffer->first_step] += footprint(buffer);
    freed[buffer->last_step] += footprint(buffer);
  }
  Latest *latest = NEW_ARRAY(arena, Latest, r->schedule->buffers.count);
  int64_t peak = peak_live_bytes(arena, routine), live = 0, in_group = 0;
  for (int k = 0, first = 0; k < routine->steps.count; live -= freed[k++]) {
    Step *step = &routine->steps.items[k];
    live += taken[k];
    in_group += taken[k];
    if (k > 0 && !step[-1].kernel->loop && !step->kernel->loop && in_group <= peak &&
        !depends_on_group(*step, latest, first))
      step->fused_with_previous = true;
    else
      first = k, in_group = live;
    FOR_EACH (access, *step_reads(*step))
      latest[access->buffer->id].read = k + 1;
    FOR_EACH (access, *step_writes(*step))
      latest[access->buffer->id].written = k + 1;
  }
}

Routine replay_trace(Schedule *schedule, const Routine *routine, const Dataflow *flow, const Trace *trace) {
  Replay r = {.schedule = schedule,
              .flow = flow,
              .routine = *routine,
              .current = NEW_ARRAY(schedule->arena, Buffer *, schedule->buffers.count),
              .versions = NEW_ARRAY(schedule->arena, int, schedule->buffers.count)};
  r.routine.steps = (StepList){0};
  r.routine.scratch = (BufferList){0};
  FOR_EACH (execution, trace->executions)
    add_execution(&r, execution);
  bool has_groups = false;
  FOR_EACH (step, routine->steps)
    has_groups |= step.fused_with_previous;
  if (has_groups)
    group_neighbours(&r);
  return r.routine;
}
